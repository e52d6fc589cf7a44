"""How well a grid of a given size can represent a dataset's objects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from yolov1_cli.annotations import Sample
from yolov1_cli.assignment import keepers, owning_cells
from yolov1_cli.boxes import area

GRID_SIZES = (7, 10, 14, 20, 28, 40, 56, 80)
_MOST_LOST = 0.02
_MOST_LOST_IN_A_CLASS = 0.1
_CELLS_ACROSS = 2.25  # what the median object of each class should span
_FEW_OBJECTS = 10  # a class with fewer has no say, unless all are as rare
_PIXELS_A_CELL = 4  # a finer grid than this sees nothing new


@dataclass(frozen=True, slots=True, eq=False)
class Coverage:
    """Counts by class, each (C,), of the objects that become training targets."""

    size: int
    objects: np.ndarray
    lost: np.ndarray  # an earlier object in the label file has the same cell
    tiny: np.ndarray  # smaller in area than one cell


def unit_boxes(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """A sample's training targets: corners as shares of the image, and labels."""
    keep = sample.trainable
    return sample.boxes[keep] / ((sample.width, sample.height) * 2), sample.labels[keep]


@dataclass(frozen=True, slots=True, eq=False)
class Objects:
    """Every training target of some samples, in flat arrays."""

    boxes: np.ndarray
    labels: np.ndarray
    images: np.ndarray

    @classmethod
    def of(cls, samples: Sequence[Sample]) -> "Objects":
        boxes, labels = zip((np.zeros((0, 4)), np.zeros(0, np.int64)), *map(unit_boxes, samples))
        images = np.repeat(np.arange(len(labels)), [len(some) for some in labels])
        return cls(np.concatenate(boxes), np.concatenate(labels), images)

    @property
    def sides(self) -> np.ndarray:
        """The side of a square of each object's area, as a share of the image."""
        return np.sqrt(area(self.boxes))

    def coverage(self, num_classes: int, size: int) -> Coverage:
        cells = owning_cells(self.boxes, size)
        cells[:, 1] += self.images * size  # the images' grids, stacked into one tall one
        objects, kept, tiny = (
            np.bincount(self.labels[which], minlength=num_classes)
            for which in (slice(None), keepers(cells, size), self.sides * size < 1)
        )
        return Coverage(size, objects, objects - kept, tiny)


def grid_coverage(samples: Sequence[Sample], num_classes: int, size: int) -> Coverage:
    return Objects.of(samples).coverage(num_classes, size)


def recommend_grid(samples: Sequence[Sample], num_classes: int) -> int:
    """The coarsest of GRID_SIZES that loses few objects and on which every class's median object spans a few cells."""
    objects = Objects.of(samples)
    if not len(objects.labels):
        return GRID_SIZES[0]
    counts, sides = np.bincount(objects.labels, minlength=num_classes), objects.sides
    common = np.flatnonzero(counts >= min(_FEW_OBJECTS, counts.max()))
    smallest = min(np.median(sides[objects.labels == label]) for label in common)
    finest = np.median([max(sample.width, sample.height) for sample in samples]) / _PIXELS_A_CELL
    sizes = [size for size in GRID_SIZES if size <= finest] or [GRID_SIZES[0]]
    # Boxes that share a centre on the finest grid, as a box with two labels does, are no reason to refine.
    hopeless = objects.coverage(num_classes, sizes[-1]).lost
    for size in sizes:
        lost = objects.coverage(num_classes, size).lost - hopeless
        roomy = lost.sum() <= _MOST_LOST * counts.sum() and (lost <= _MOST_LOST_IN_A_CLASS * counts)[common].all()
        if roomy and smallest * size >= _CELLS_ACROSS:
            return size
    return sizes[-1]
