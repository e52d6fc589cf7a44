"""COCO results: a JSON list with one entry a detection."""

import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from yolov1_cli.annotations.coordinates import from_coco, to_coco
from yolov1_cli.errors import YoloError
from yolov1_cli.files import writing
from yolov1_cli.metrics.saved.lookup import Lookup, Unmatched, coco_source, resolve
from yolov1_cli.metrics.saved.output import BOX_DECIMALS, Add, Prediction, begin
from yolov1_cli.metrics.saved.rows import Rows, id_text, json_box, to_numbers

FILE = "predictions.json"
_START, _END = "[", "\n]\n"


def writer(folder: Path, classes: Sequence[str]) -> Add:
    """The ids are a guess, since no dataset is at hand; `file_name` and `category_name` are not."""
    path = begin(folder / FILE, _START + _END)

    def add(image: Prediction) -> None:
        found = image.detections
        if not len(found):
            return
        start = {
            "image_id": int(image.name) if re.fullmatch(r"[0-9]{1,18}", image.name) else image.name,
            "file_name": image.source,
            **({} if image.frame is None else {"frame": image.frame}),
        }
        rows = zip(found.labels.tolist(), to_coco(found.boxes).round(BOX_DECIMALS).tolist(), found.scores.tolist())
        entries = ",\n".join(
            json.dumps(start | {"category_id": label + 1, "category_name": classes[label], "bbox": box, "score": score})
            for label, box, score in rows
        )
        # Each write replaces the closing bracket and ends with a new one, so the list is whole whenever the run stops.
        with writing(path), path.open("r+b") as file:
            comma = "," if file.seek(-len(_END), os.SEEK_END) > len(_START) else ""
            file.write(f"{comma}\n{entries}{_END}".encode())

    return add


def read(entries: list[Any], path: Path, lookup: Lookup) -> Rows:
    def place(row: int) -> str:
        return f"{path}, entry {row + 1}"

    images, categories, values = [], [], []
    for row, entry in enumerate(entries):
        try:
            values += [*json_box(entry["bbox"]), entry["score"]]
            images.append(_name_or_id(entry, "file_name", "image_id"))
            categories.append(_name_or_id(entry, "category_name", "category_id"))
        except (KeyError, TypeError, ValueError) as error:
            raise YoloError(
                f'{place(row)}: needs an "image_id", a "category_id", a "score" and a "bbox" of four numbers. '
                "Correct or remove it."
            ) from error
    numbers = to_numbers(values, 5, place)
    names = _category_names(lookup)

    def image(key: tuple[bool, str]) -> int:
        return lookup.by_path(key[1]) if key[0] else lookup.by_id(key[1])

    def label(key: tuple[bool, str]) -> int:
        if not key[0] and key[1] not in names:
            listed = ", ".join(f"{id} is {name}" for id, name in list(names.items())[:3]) or "its files differ"
            raise Unmatched(
                f'the data has no category id {key[1]} ({listed}). Use its ids, or add a "category_name" to each entry.'
            )
        return lookup.by_class(key[1] if key[0] else names[key[1]])

    boxes = from_coco(numbers[:, :4])
    return Rows(resolve(images, image, place), resolve(categories, label, place), boxes, numbers[:, 4])


def _name_or_id(entry: dict[str, Any], name: str, id: str) -> tuple[bool, str]:
    """Whether the entry has the name; and that, or else the id, as text."""
    return (True, str(entry[name])) if entry.get(name) else (False, id_text(entry[id]))


def _category_names(lookup: Lookup) -> dict[str, str]:
    """Category id to class name. VOC and YOLO data have no ids, so theirs count from 1, as in a conversion to COCO."""
    dataset = lookup.dataset
    if dataset.format != "coco":
        return {str(id): name for id, name in enumerate(dataset.classes, 1)}
    own = coco_source(dataset, lookup.split_name)
    # A split made of several files has only the ids on which the files agree.
    sources = [own] if own else dataset.coco.values()
    pairs = dict.fromkeys((str(id), name) for source in sources for name, id in source.category_ids.items())
    meanings = Counter(id for id, _ in pairs)
    return {id: name for id, name in pairs if meanings[id] == 1}
