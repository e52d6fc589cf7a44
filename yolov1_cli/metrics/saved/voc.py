"""The VOC devkit's result files: one a class, with a line a detection."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from yolov1_cli.annotations.coordinates import from_voc, to_voc
from yolov1_cli.errors import YoloError
from yolov1_cli.metrics.saved.lookup import Lookup, resolve
from yolov1_cli.metrics.saved.output import (
    BOX_DECIMALS,
    SOURCES_FILE,
    Add,
    Prediction,
    append,
    begin,
    escape,
    note_source,
)
from yolov1_cli.metrics.saved.rows import Rows, read_fields, read_sources, settled, to_numbers

_STEM = re.compile(r"(?:.*?_)??det_([^_]+_.+)")  # captures <set>_<class>


def writer(folder: Path, classes: Sequence[str]) -> Add:
    paths = [begin(folder / f"comp4_det_test_{name}.txt") for name in _file_names(classes)]
    begin(folder / SOURCES_FILE)

    def add(image: Prediction) -> None:
        found, name = image.detections, escape(image.name)
        note_source(folder, name, image.source)
        lines = defaultdict(list)
        boxes = to_voc(found.boxes).round(BOX_DECIMALS).tolist()
        for label, score, box in zip(found.labels.tolist(), found.scores.tolist(), boxes):
            lines[label].append("{} {} {} {} {} {}\n".format(name, score, *box))
        for label, text in lines.items():
            append(paths[label], "".join(text))

    return add


def _file_names(classes: Sequence[str]) -> list[str]:
    """Names that differ only in case would share a file on macOS and Windows, so those are encoded whole."""
    counts = Counter(name.casefold() for name in classes)
    return [escape(name) if counts[name.casefold()] == 1 else "%" + name.encode().hex("%") for name in classes]


def is_result_file(path: Path, lookup: Lookup) -> bool:
    """Whether a text file is named as the devkit names them, rather than after an image."""
    return bool(_STEM.fullmatch(path.stem)) and not lookup.has_stem(path.stem)


def read(paths: list[Path], lookup: Lookup) -> Iterator[Rows]:
    """`paths` are result files in one folder. Where it holds several sets, that of the split is read."""
    sources = read_sources(paths[0].parent)
    find = cache(lambda name: lookup.by_name(name, sources))
    own = f"{lookup.split_name}_"
    endings = {path: _STEM.sub(r"\1", path.stem) for path in paths}
    names = {path: ending.removeprefix(own) for path, ending in endings.items() if ending.startswith(own)}
    seen: dict[str, Path] = {}
    for path, name in (names or {path: ending.split("_", 1)[1] for path, ending in endings.items()}).items():
        if seen.setdefault(name, path) != path:
            raise YoloError(f"{path}: is for the same class as {seen[name].name}. Keep one set of results in a folder.")
        yield _read_file(path, name if name in lookup.dataset.classes else unquote(name), find, lookup)


def _read_file(path: Path, name: str, find: Callable[[str], int], lookup: Lookup) -> Rows:
    fields, lines = read_fields(path, "image score xmin ymin xmax ymax", spaced=True)

    def place(row: int) -> str:
        return f"{path}, line {lines[row]}"

    names = fields[::6]
    del fields[::6]
    numbers = to_numbers(fields, 5, place)
    labels = resolve([name] * len(lines), lookup.by_class, place)
    return Rows(resolve(names, find, place), labels, settled(from_voc(numbers[:, 1:])), numbers[:, 0])
