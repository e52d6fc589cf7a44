"""YOLO text with scores: a file an image, with a line a detection."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from yolov1_cli.annotations.coordinates import from_yolo, to_yolo
from yolov1_cli.errors import YoloError, log
from yolov1_cli.files import atomic_file, read_text
from yolov1_cli.metrics.saved.lookup import Lookup, Unmatched, resolve
from yolov1_cli.metrics.saved.output import SOURCES_FILE, Add, Prediction, begin, note_source
from yolov1_cli.metrics.saved.rows import MAX_BYTES, Rows, read_fields, read_sources, settled, to_numbers

CLASSES_FILE = "classes.txt"
_FRACTION_DECIMALS = 12  # fine enough that `settled` finds the very pixels that the other formats hold


def writer(folder: Path, classes: Sequence[str]) -> Add:
    begin(folder / CLASSES_FILE, "".join(f"{_one_line(name)}\n" for name in classes))
    begin(folder / SOURCES_FILE)

    def add(image: Prediction) -> None:
        found = image.detections
        name = f"%{image.name}" if f"{image.name.lower()}.txt" == CLASSES_FILE else image.name
        note_source(folder, name, image.source)
        boxes = to_yolo(found.boxes, (image.width, image.height)).round(_FRACTION_DECIMALS).tolist()
        rows = zip(found.labels.tolist(), boxes, found.scores.tolist())
        text = "".join("{} {} {} {} {} {}\n".format(label, *box, score) for label, box, score in rows)
        with atomic_file(folder / f"{name}.txt", durable=False) as scratch:
            scratch.write_bytes(text.encode())

    return add


def read(folder: Path, paths: list[Path], lookup: Lookup) -> Rows:
    """`paths` are the text files in and under `folder`, less its list of classes."""
    values: list[str] = []
    lines: list[int] = []
    files: list[Path] = []
    names: list[str] = []
    depth = len(folder.parts)
    for path in paths:
        fields, numbered = read_fields(path, "class cx cy w h score")
        values += fields
        lines += numbered
        files += [path] * len(numbered)
        names += ["/".join((*path.parts[depth:-1], path.stem))] * len(numbered)

    def place(row: int) -> str:
        return f"{files[row]}, line {lines[row]}"

    numbers = to_numbers(values, 6, place)
    if (far := np.abs(numbers[:, 1:3]).max(axis=1) > 2).any():
        raise YoloError(f"{place(int(far.argmax()))}: the box is in pixels. Divide by the image's width and height.")
    sources = read_sources(folder)
    images = resolve(names, lambda name: lookup.by_name(name, sources), place)
    sizes = np.array([(sample.width, sample.height) for sample in lookup.samples]).reshape(-1, 2)
    boxes = settled(from_yolo(numbers[:, 1:5], sizes[images]))
    classes = _class_names(folder, lookup)

    def label(index: float) -> int:
        if index not in range(len(classes)):
            raise Unmatched(
                f"class {index:g} is not an index of the {len(classes)} classes. "
                f"Correct it, or list the detector's classes in {folder / CLASSES_FILE}."
            )
        return lookup.by_class(classes[int(index)])

    return Rows(images, resolve(numbers[:, 0].tolist(), label, place), boxes, numbers[:, 5])


def _class_names(folder: Path, lookup: Lookup) -> list[str]:
    """The name that each index stands for."""
    path, classes = folder / CLASSES_FILE, lookup.dataset.classes
    if not path.exists():
        if lookup.dataset.format != "yolo" and len(classes) > 1:
            log.warning(
                f"{path} is absent, so class indices follow the data's order: 0 is {classes[0]}, 1 is {classes[1]}."
            )
        return classes
    spelled = {_one_line(name): name for name in classes} | {name: name for name in classes}
    return [spelled.get(line.strip(), line.strip()) for line in read_text(path, MAX_BYTES).rstrip().split("\n")]


def _one_line(name: str) -> str:
    return " ".join(name.splitlines()).strip()
