"""What the library has to tell a user: errors, notices and progress. Only the command line prints them."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

log = logging.getLogger("yolov1")
"""Choices made on the user's behalf (info) and things that deserve a look (warning)."""


class YoloError(Exception):
    """A fault in the user's files or settings. The message names the file, the place and the remedy."""


@dataclass(frozen=True, slots=True)
class Tick:
    """How far a long job has come. A new `stage` starts a new count."""

    stage: str
    done: float
    total: float | None
    unit: str = "image"
    note: str = ""


Progress = Callable[[Tick], None]


def no_progress(tick: Tick) -> None:
    """The default `progress` callable."""


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """Such as `1 image` or `4,952 images`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
