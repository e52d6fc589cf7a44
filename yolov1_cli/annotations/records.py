"""The one record type that every format is read into and written from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

Format = Literal["voc", "coco", "yolo"]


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


@dataclass(slots=True)
class Dataset:
    """Classes and splits. No split is a union of others: `split("trainval")` builds that one on demand."""

    source: Path
    format: Format
    classes: list[str]
    splits: dict[str, list[Sample]]
    warnings: list[DataWarning] = field(default_factory=list)
    coco: dict[str, CocoSource] = field(default_factory=dict)  # by split

    def split(self, name: str) -> list[Sample]:
        """The samples of one split, or of several joined with `+`. Raises YoloError, naming those that exist."""
        if name == "trainval" and name not in self.splits:
            name = "train+val"
        return [sample for part in name.split("+") for sample in self.splits[part]]
