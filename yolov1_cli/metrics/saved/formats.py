"""Choosing the format: by name when writing, by looking when reading."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Protocol

import numpy as np

from yolov1_cli.annotations.records import Dataset, Sample
from yolov1_cli.annotations.troubles import require_sizes
from yolov1_cli.boxes import Detections
from yolov1_cli.errors import YoloError, log
from yolov1_cli.files import writing
from yolov1_cli.metrics.saved import coco, jsonl, table, voc, yolo
from yolov1_cli.metrics.saved.lookup import Lookup
from yolov1_cli.metrics.saved.output import SOURCES_FILE, Prediction, rounded
from yolov1_cli.metrics.saved.rows import Rows, parse_json, read_json_text
from yolov1_cli.metrics.tables import stable_order

_WRITERS = {"json": jsonl.writer, "csv": table.writer, "coco": coco.writer, "voc": voc.writer, "yolo": yolo.writer}
_REMEDY = "Give COCO results JSON, a folder of VOC devkit files or of YOLO text with scores, or what predict saved."


class Write(Protocol):
    def __call__(
        self, source: str, name: str, width: int, height: int, detections: Detections, frame: int | None = None
    ) -> None:
        """Save one image or frame. `name` is a file-safe stem that no other call has."""


@contextmanager
def detection_writer(format: str, folder: Path, classes: Sequence[str]) -> Iterator[Write]:
    """Save detections in `folder` as json, csv, coco, voc or yolo. The files are whole after every call."""
    if format not in _WRITERS:
        raise YoloError(f"{format!r} is not a format for detections. Choose from {', '.join(_WRITERS)}.")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    add = _WRITERS[format](folder, classes)

    def write(
        source: str, name: str, width: int, height: int, detections: Detections, frame: int | None = None
    ) -> None:
        add(Prediction(source, name, width, height, rounded(detections), frame))

    yield write


def read_detections(path: Path | str, dataset: Dataset, split_name: str, samples: Sequence[Sample]) -> list[Detections]:
    """One Detections for each of `samples`, in file order, with labels that index `dataset.classes`.

    Nothing is repaired. An unknown image or class, or a bad row, is a YoloError. So is an image of unknown size,
    where either side holds YOLO's fractions.
    """
    if dataset.format == "yolo":
        require_sizes(samples)
    path, lookup = Path(path), Lookup(dataset, split_name, samples)
    parts = _read_folder(path, lookup) if path.is_dir() else _read_file(path, lookup)
    images = np.concatenate([part.images for part in parts])
    found = Detections(
        np.concatenate([part.boxes for part in parts]),
        np.concatenate([part.scores for part in parts]),
        np.concatenate([part.labels for part in parts]),
    )[stable_order(images)]
    if inverted := int((found.boxes[:, 2:] < found.boxes[:, :2]).any(axis=1).sum()):
        log.warning(f"{path}: {inverted:,} of the boxes have a negative width or height, and can match nothing.")
    ends = np.bincount(images, minlength=len(samples)).cumsum().tolist()
    return [found[start:stop] for start, stop in pairwise([0, *ends])]


def _read_file(path: Path, lookup: Lookup) -> list[Rows]:
    if path.suffix.lower() == ".csv":
        return [table.read(path, lookup)]
    if path.suffix.lower() == ".txt" and voc.is_result_file(path, lookup):
        return list(voc.read([path], lookup))
    text = read_json_text(path)
    if re.match(r"\s*\[", text):
        return [coco.read(parse_json(text, path), path, lookup)]
    # A first line that closes its own brace tells JSON lines from one indented document, such as an annotation file.
    if re.match(r"\s*\{.*\}", text):
        return [jsonl.read(text, path, lookup)]
    raise YoloError(f"{path}, line 1: does not start a list of detections. {_REMEDY}")


def _read_folder(folder: Path, lookup: Lookup) -> list[Rows]:
    saved = [path for name in (jsonl.FILE, table.FILE, coco.FILE) if (path := folder / name).is_file()]
    texts = sorted(
        (path for path in folder.rglob("*.txt") if not path.name.startswith(".") and path.name != yolo.CLASSES_FILE),
        key=str,
    )
    results = [path for path in texts if voc.is_result_file(path, lookup)]
    if len(kinds := saved + (results or texts)[:1]) > 1:
        raise YoloError(f"{folder}: holds both {kinds[0]} and {kinds[1]}. Name one file, or a folder of one format.")
    if saved:
        return _read_file(saved[0], lookup)
    if results:
        return list(voc.read(results, lookup))
    if not texts and any(path.name not in (yolo.CLASSES_FILE, SOURCES_FILE) for path in folder.iterdir()):
        raise YoloError(f"{folder}: holds no detections. {_REMEDY}")
    require_sizes(lookup.samples)
    return [yolo.read(folder, texts, lookup)]
