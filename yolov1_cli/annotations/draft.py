"""A dataset as its files state it, before sizes are checked and boxes repaired. Each reader fills one in."""

from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from yolov1_cli.annotations.folders import Disk, File
from yolov1_cli.annotations.records import CocoSource, DataWarning, Details
from yolov1_cli.errors import Progress

_ROTATION = "rotations of boxes"
_FLAGS = {"0": False, "0.0": False, "false": False, "no": False, "": False, "none": False, "unspecified": False}
_FLAGS |= {"1": True, "1.0": True, "true": True, "yes": True}


class Row(NamedTuple):
    """One object. Its four numbers are in the file's own form."""

    name: str
    numbers: tuple[float, float, float, float]
    difficult: bool = False
    crowd: bool = False
    details: Details | None = None
    area: float = float("nan")
    id: int | str = ""


class Content(NamedTuple):
    """One label file. `extras` describes each thing in it that is not read, such as "polygons"."""

    rows: list[Row]
    extras: list[str]
    size: tuple[int, int] | None = None
    filename: str = ""


@dataclass(slots=True, eq=False)
class Entry:
    """One image. `origin` is its label file, or None if it has none."""

    image: Path
    origin: File | None
    id: int | str
    size: tuple[int, int] | None = None  # as declared
    rows: list[Row] = field(default_factory=list)


@dataclass(slots=True)
class Draft:
    """The fields mean what they do in `Dataset`."""

    progress: Progress
    disk: Disk = field(default_factory=Disk)
    classes: list[str] = field(default_factory=list)
    splits: dict[str, list[Entry]] = field(default_factory=dict)
    subsets: dict[str, list[Entry]] = field(default_factory=dict)
    coco: dict[str, CocoSource] = field(default_factory=dict)
    unread: Counter[str] = field(default_factory=Counter)
    warnings: list[DataWarning] = field(default_factory=list)

    def warn(self, kind: str, path: Path | File, message: str) -> None:
        self.warnings.append(DataWarning(kind, path.path if isinstance(path, File) else path, message))

    def add_classes(self, names: list[str]) -> None:
        """Files merge their classes by name."""
        self.classes = list(dict.fromkeys([*self.classes, *names]))

    def entry(self, image: File, label: File | None, content: Content | None) -> Entry:
        """The entry of an image with one label file, or with none."""
        if label is None or content is None:
            return Entry(image.path, None, image.stem)
        self.note(label, content.extras)
        return Entry(image.path, label, image.stem, content.size, content.rows)

    def note(self, path: Path | File, extras: list[str]) -> None:
        """Count what a file holds beyond upright boxes."""
        for extra in extras:
            self.unread[extra] += 1
            if extra == _ROTATION:
                self.warn("rotated box", path, "has rotated boxes, which are read as if they were not turned")

    def entries(self) -> list[Entry]:
        """Every entry once, though it may be in several splits."""
        return list(dict.fromkeys(entry for split in self.splits.values() for entry in split))


def sort_attributes(attributes: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """An object's CVAT attributes, as the flags that we read and the extras that we do not."""
    flags = {key: value for key, value in attributes.items() if key in ("difficult", "truncated", "occluded", "pose")}
    extras = ["attributes of objects"] * len(attributes.keys() - flags.keys() - {"rotation"})
    return flags, extras if str(attributes.get("rotation", 0)) in ("0", "0.0") else [*extras, _ROTATION]


def flag(value: Any) -> bool:
    """A yes or no as the tools write it. Raises ValueError for anything else."""
    if value in ("0", 0):
        return False
    if (answer := _FLAGS.get(str(value).strip().lower())) is None:
        raise ValueError(f"the flag {value!r:.40} is neither 0 nor 1")
    return answer


@lru_cache(maxsize=256)
def object_details(pose: str | None, truncated: str | None, occluded: str | None) -> Details | None:
    """Those of the three that differ from their defaults. Objects share the result, so it must not be changed."""
    marks = {"truncated": truncated, "occluded": occluded}
    details: Details = {key: 1 for key, value in marks.items() if _FLAGS.get(str(value).strip().lower())}
    if pose and pose.strip() not in ("", "Unspecified"):
        details["pose"] = pose.strip()
    return details or None


def declared_size(width: Any, height: Any) -> tuple[int, int] | None:
    """None unless both are positive numbers: tools write 0, null or nothing when they do not know."""
    try:
        size = round(float(width)), round(float(height))
    except (TypeError, ValueError, OverflowError):
        return None
    return size if min(size) > 0 and max(size) < 2**31 else None
