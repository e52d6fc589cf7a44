"""Our CSV: one row a detection."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any

from yolov1_cli.errors import YoloError
from yolov1_cli.files import read_text
from yolov1_cli.metrics.saved.jsonl import named_rows
from yolov1_cli.metrics.saved.lookup import Lookup
from yolov1_cli.metrics.saved.output import Add, Prediction, append, begin
from yolov1_cli.metrics.saved.rows import MAX_BYTES, Rows

FILE = "predictions.csv"
_COLUMNS = ("source", "frame", "width", "height", "class", "label", "score", "x_min", "y_min", "x_max", "y_max")
_NEEDED = ("source", "class", "x_min", "y_min", "x_max", "y_max", "score")
# A spreadsheet would run such text. Text that already looks guarded is guarded again, so that reading is exact.
_FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")


def writer(folder: Path, classes: Sequence[str]) -> Add:
    path = begin(folder / FILE, _text([_COLUMNS]))
    names = [_guard(name) for name in classes]

    def add(image: Prediction) -> None:
        found, start = image.detections, (_guard(image.source), image.frame, image.width, image.height)
        rows = zip(found.labels.tolist(), found.scores.tolist(), found.boxes.tolist())
        append(path, _text((*start, names[label], label, score, *box) for label, score, box in rows))

    return add


def read(path: Path, lookup: Lookup) -> Rows:
    reader = csv.reader(io.StringIO(read_text(path, MAX_BYTES), newline=""), strict=True)
    sources, names, values, lines = [], [], [], []
    try:
        header = next(reader, [])
        if missing := [column for column in _NEEDED if column not in header]:
            raise YoloError(
                f"{path}, line 1: has no column {missing[0]!r}. Name {', '.join(_NEEDED)} there, separated by commas."
            )
        pick = itemgetter(*map(header.index, _NEEDED))
        for row in filter(any, reader):
            if len(row) != len(header):
                raise csv.Error(f"has {len(row)} values for {len(header)} columns")
            source, name, *numbers = pick(row)
            sources.append(_unguard(source))
            names.append(_unguard(name))
            values += numbers
            lines.append(reader.line_num)
    except csv.Error as error:
        raise YoloError(f"{path}, line {reader.line_num}: {error}. Correct or remove the row.") from error
    return named_rows(sources, names, values, lambda row: f"{path}, line {lines[row]}", lookup)


def _text(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def _guard(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def _unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
