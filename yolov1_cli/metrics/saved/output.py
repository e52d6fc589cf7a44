"""What the writers share: rounding, safe names and appending."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import numpy as np

from yolov1_cli.boxes import Detections
from yolov1_cli.files import writing

BOX_DECIMALS = 3
SCORE_DECIMALS = 8  # keeps float32 scores apart where they crowd, near 1
SOURCES_FILE = "sources.jsonl"
_UNSAFE = re.compile(r'[\x00-\x1f/\\:*?"<>|%\ud800-\udfff]|^\s|\s$')


@dataclass(frozen=True, slots=True)
class Prediction:
    """One image or frame, ready to be written."""

    source: str
    name: str  # a file-safe stem that no other has
    width: int
    height: int
    detections: Detections  # rounded
    frame: int | None


Add = Callable[[Prediction], None]


def rounded(detections: Detections) -> Detections:
    """The numbers that are saved. They are the same in every format, so that every format scores the same."""
    return Detections(
        detections.boxes.astype(np.float64).round(BOX_DECIMALS),
        detections.scores.astype(np.float64).round(SCORE_DECIMALS),
        detections.labels,
    )


def escape(text: str) -> str:
    """Percent-encode what a file name or a line of text cannot hold."""
    return _UNSAFE.sub(lambda match: quote(match[0], safe="", errors="surrogatepass"), text)


def append(path: Path, text: str) -> None:
    """Add to a file in one write and close it, so that it is whole whenever the run stops."""
    data = text.encode(errors="backslashreplace")
    with writing(path), path.open("ab") as file:
        file.write(data)


def begin(path: Path, text: str = "") -> Path:
    """Start a file afresh."""
    with writing(path):
        path.unlink(missing_ok=True)
    append(path, text)
    return path


def note_source(folder: Path, name: str, source: str) -> None:
    """Record which image a name stands for: VOC and YOLO text have no room for a path, and stems can repeat."""
    append(folder / SOURCES_FILE, json.dumps({"name": name, "source": source}) + "\n")
