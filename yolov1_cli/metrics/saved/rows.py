"""What the readers share: checked numbers and JSON, with the place of any fault."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from yolov1_cli.annotations.coordinates import from_coco, to_coco
from yolov1_cli.errors import YoloError
from yolov1_cli.files import read_bytes, read_text
from yolov1_cli.metrics.saved.output import SOURCES_FILE

MAX_BYTES = 2**30
_LARGEST = 1e15  # areas of such boxes are still finite

Place = Callable[[int], str]
"""From the index of a row to its file and line, for a message."""


@dataclass(frozen=True, slots=True, eq=False)
class Rows:
    """K detections as read."""

    images: np.ndarray  # (K,) indices into the samples
    labels: np.ndarray  # (K,) indices into the data's classes
    boxes: np.ndarray  # (K, 4) pixel corners
    scores: np.ndarray  # (K,)


def to_numbers(values: Sequence[Any], columns: int, place: Place) -> np.ndarray:
    """(K, columns) finite numbers from K rows laid end to end."""
    with suppress(TypeError, ValueError, OverflowError):
        numbers = np.fromiter(map(float, values), np.float64, len(values))
        if (np.abs(numbers) <= _LARGEST).all() and bool not in set(map(type, values)):
            return numbers.reshape(-1, columns)
    index = next(index for index, value in enumerate(values) if not _is_number(value))
    raise YoloError(f"{place(index // columns)}: {values[index]!r:.60} is not a usable number. Correct or remove it.")


def _is_number(value: Any) -> bool:
    try:
        return abs(float(value)) <= _LARGEST and not isinstance(value, bool)
    except (TypeError, ValueError, OverflowError):
        return False


def settled(boxes: np.ndarray) -> np.ndarray:
    """Corners rid of their format's rounding noise: to the last bit what the same boxes give as COCO results.

    Otherwise a box of exactly 32 x 32 could be small in one format and medium in another.
    """
    return from_coco(to_coco(boxes).round(7))


def id_text(value: Any) -> str:
    """Ids compare as text, so 7, 7.0 and "7" are one id."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def json_box(value: Any) -> list[Any]:
    """`value` if it is a list of four; otherwise ValueError."""
    if not isinstance(value, list) or len(value) != 4:
        raise ValueError("not a box")
    return value


def read_fields(path: Path, layout: str, spaced: bool = False) -> tuple[list[str], list[int]]:
    """The fields of rows like `layout`, end to end, and each row's line. `spaced` allows spaces in the first field."""
    columns = len(layout.split())
    fields: list[str] = []
    lines = []
    for number, line in enumerate(read_text(path, MAX_BYTES).split("\n"), 1):
        row = line.strip().rsplit(None, columns - 1 if spaced else -1)
        if len(row) == columns:
            fields += row
            lines.append(number)
        elif row:
            raise YoloError(
                f"{path}, line {number}: has {len(row)} values, not {columns}. Write each row as: {layout}."
            )
    return fields, lines


def read_json_text(path: Path) -> str:
    """The text of a JSON file, decoded as `json.loads` decodes bytes."""
    data = read_bytes(path, MAX_BYTES)
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise YoloError(f"{path}: byte {error.start} is not JSON text. Save the file as UTF-8.") from error


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    """One JSON value that starts on `first_line` of `path`."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"{path}, line {first_line + error.lineno - 1}, column {error.colno}"
        raise YoloError(f"{place}: not valid JSON ({error.msg}). If it is cut off, save it again.") from error
    except (RecursionError, ValueError) as error:
        raise YoloError(f"{path}: is nested too deeply or holds an overlong number. Save plain detections.") from error


def json_lines(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    """The number and the value of each line that is not blank."""
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            yield number, parse_json(line, path, number)


def read_sources(folder: Path) -> dict[str, str]:
    """Name to image path, where `predict` left that record in `folder`."""
    path = folder / SOURCES_FILE
    sources = {}
    for number, value in json_lines(read_json_text(path) if path.exists() else "", path):
        match value:
            case {"name": str(name), "source": str(source)}:
                sources[name] = source
            case _:
                raise YoloError(f'{path}, line {number}: needs a "name" and a "source". Correct or delete the file.')
    return sources
