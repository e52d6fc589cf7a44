"""A dataset as its files state it, before sizes are checked and boxes repaired. Each reader fills one in."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from yolov1_cli.annotations.folders import Disk
from yolov1_cli.annotations.records import CocoSource, DataWarning, Details
from yolov1_cli.errors import Progress, Tick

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


@dataclass(slots=True, eq=False)
class Entry:
    """One image. `origin` is its label file, or None if it has none."""

    image: Path
    origin: Path | None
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

    def warn(self, kind: str, path: Path, message: str) -> None:
        self.warnings.append(DataWarning(kind, path, message))

    def tick(self, stage: str, done: int, total: int) -> None:
        if done % 256 == 0:
            self.progress(Tick(stage, done, total))

    def add_classes(self, names: list[str]) -> None:
        """Files merge their classes by name."""
        self.classes = list(dict.fromkeys([*self.classes, *names]))

    def attributes(self, path: Path, attributes: dict[str, Any]) -> dict[str, Any]:
        """The flags among an object's CVAT attributes. The others are counted, and a rotation is reported."""
        if str(attributes.get("rotation", 0)) not in ("0", "0.0"):
            self.warn("rotated box", path, f"a box turned by {attributes['rotation']} degrees is read as if upright")
        flags = {
            key: value for key, value in attributes.items() if key in ("difficult", "truncated", "occluded", "pose")
        }
        self.unread["attributes of objects"] += len(attributes.keys() - flags.keys() - {"rotation"})
        return flags

    def entries(self) -> list[Entry]:
        """Every entry once, though it may be in several splits."""
        return list(dict.fromkeys(entry for split in self.splits.values() for entry in split))


def flag(value: Any) -> bool:
    """A yes or no as the tools write it. Raises ValueError for anything else."""
    if value == 0:
        return False
    if (answer := _FLAGS.get(str(value).strip().lower())) is None:
        raise ValueError(f"the flag {value!r:.40} is neither 0 nor 1")
    return answer


def object_details(values: dict[str, Any]) -> Details | None:
    """Those of `pose`, `truncated` and `occluded` that differ from their defaults."""
    details: Details = {}
    for key in ("truncated", "occluded"):
        if (value := values.get(key)) and value != "0" and _FLAGS.get(str(value).strip().lower()):
            details[key] = 1
    if isinstance(pose := values.get("pose"), str) and (pose := pose.strip()) not in ("", "Unspecified"):
        details["pose"] = pose
    return details or None


def declared_size(width: Any, height: Any) -> tuple[int, int] | None:
    """None unless both are positive numbers: tools write 0, null or nothing when they do not know."""
    try:
        size = round(float(width)), round(float(height))
    except (TypeError, ValueError, OverflowError):
        return None
    return size if min(size) > 0 and max(size) < 2**31 else None
