"""The one record type that every format is read into and written from."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from yolov1_cli.annotations.naming import split_name
from yolov1_cli.errors import YoloError

Format = Literal["voc", "coco", "yolo"]
Details = dict[str, str | int]  # VOC's `pose`, `truncated` and `occluded`, where they say something
NOT_TEXT = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")  # what XML cannot hold


@dataclass(slots=True, eq=False)
class Sample:
    """One image and its M objects. Boxes are continuous 0-based pixel corners in the upright image."""

    path: Path
    width: int
    height: int
    boxes: np.ndarray  # (M, 4) float64: x_min, y_min, x_max, y_max
    labels: np.ndarray  # (M,) int64 indices into Dataset.classes
    difficult: np.ndarray  # (M,) bool
    crowd: np.ndarray  # (M,) bool
    id: int | str = ""  # a COCO file's own image id; otherwise the name in the split list, or the file's stem
    labelled: bool = True  # False when the image has no label file
    areas: np.ndarray | None = None  # (M,) float64: a COCO file's own areas
    annotation_ids: list[int | str] | None = None  # a COCO file's own
    details: list[Details] | None = None  # carried through conversion, and otherwise unused
    readable: bool = True  # False when the image file was absent or its header did not decode
    sized: bool = True  # False when, besides, no size was declared: width and height are then stand-ins

    @property
    def trainable(self) -> np.ndarray:
        """(M,) bool: the objects that become training targets."""
        return ~(self.difficult | self.crowd)


@dataclass(frozen=True, slots=True)
class DataWarning:
    """Something that was repaired, left out or looks wrong."""

    kind: str  # a short phrase shared by all warnings of this kind, such as "empty box"
    path: Path
    message: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message}"


@dataclass(slots=True)
class CocoSource:
    """The COCO file that a split was read from."""

    path: Path
    category_ids: dict[str, int | str]  # class name to the file's own id
    supercategories: dict[str, str] = field(default_factory=dict)  # by class name


@dataclass(slots=True)
class Dataset:
    """Classes and splits. No split is a union of others: `split("trainval")` builds that one on demand."""

    source: Path
    format: Format
    classes: list[str]
    splits: dict[str, list[Sample]]
    warnings: list[DataWarning] = field(default_factory=list)
    coco: dict[str, CocoSource] = field(default_factory=dict)  # by split
    subsets: dict[str, list[Sample]] = field(default_factory=dict)  # VOC's own lists: "trainval", "2007/test"
    unread: Counter[str] = field(default_factory=Counter)  # what the files hold beyond boxes, such as masks

    def split(self, name: str) -> list[Sample]:
        """The samples of one split, or of several joined with `+`. Raises YoloError, naming those that exist.

        `valid` means `val`, and `2007/test` picks one year of a VOCdevkit. An image in several parts comes once.
        """
        samples: list[Sample] = []
        for part in name.split("+"):
            seen = {sample.path for sample in samples}
            samples += [sample for sample in self._part(part.strip()) if not seen or sample.path not in seen]
        return samples

    def _part(self, asked: str) -> list[Sample]:
        known = self.splits | self.subsets
        year, _, name = asked.rpartition("/")
        if year == "2007" and not any("/" in key for key in known):
            year = ""
        prefix = f"{year}/" if year else ""
        for key in (prefix + name, prefix + split_name(name)):
            if key in known:
                return known[key]
        if split_name(name) == "trainval" and f"{prefix}train" in known:
            return self.split("+".join(key for key in (f"{prefix}train", f"{prefix}val") if key in known))
        raise YoloError(f"{self.source}: has no split {asked!r}. Choose from: {', '.join(known)}.")
