"""Our JSON lines: one record an image or frame."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from yolov1_cli.boxes import Detections
from yolov1_cli.errors import YoloError
from yolov1_cli.metrics.saved.lookup import Lookup, resolve
from yolov1_cli.metrics.saved.output import Add, Prediction, append, begin, rounded
from yolov1_cli.metrics.saved.rows import Place, Rows, json_box, json_lines, settled, to_numbers

FILE = "predictions.jsonl"


def detection_record(
    source: str, width: int, height: int, detections: Detections, classes: Sequence[str], frame: int | None = None
) -> dict[str, Any]:
    """What `predict --json` prints for one image or frame. Boxes are pixel corners."""
    found = rounded(detections)
    return {
        "source": source,
        **({} if frame is None else {"frame": frame}),
        "width": int(width),
        "height": int(height),
        "detections": [
            {"class": classes[label], "label": label, "score": score, "box": box}
            for label, score, box in zip(found.labels.tolist(), found.scores.tolist(), found.boxes.tolist())
        ],
    }


def writer(folder: Path, classes: Sequence[str]) -> Add:
    path = begin(folder / FILE)

    def add(image: Prediction) -> None:
        record = detection_record(image.source, image.width, image.height, image.detections, classes, image.frame)
        append(path, json.dumps(record) + "\n")

    return add


def read(text: str, path: Path, lookup: Lookup) -> Rows:
    sources, names, values, lines = [], [], [], []
    for number, record in json_lines(text, path):
        try:
            for found in record["detections"]:
                values += [*json_box(found["box"]), found["score"]]
                sources.append(str(record["source"]))
                names.append(str(found["class"]))
                lines.append(number)
        except (KeyError, TypeError, ValueError) as error:
            raise YoloError(
                f'{path}, line {number}: needs a "source" and "detections", each with a "class", a "score" and a "box" '
                "of four numbers. Give the JSON lines that predict writes, or COCO results, which are a list."
            ) from error
    return named_rows(sources, names, values, lambda row: f"{path}, line {lines[row]}", lookup)


def named_rows(sources: list[str], names: list[str], values: list[Any], place: Place, lookup: Lookup) -> Rows:
    """Rows from image paths, class names and, end to end, the corners and the score of each."""
    numbers = to_numbers(values, 5, place)
    images, labels = resolve(sources, lookup.by_path, place), resolve(names, lookup.by_class, place)
    return Rows(images, labels, settled(numbers[:, :4]), numbers[:, 4])
