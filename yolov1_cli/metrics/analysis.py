"""The paper's error analysis (its section 4.2, after Hoiem et al.), and the objects that were missed."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from yolov1_cli.assignment import keepers, owning_cells
from yolov1_cli.metrics.matching import Matching
from yolov1_cli.metrics.overlaps import MIN_IOU
from yolov1_cli.metrics.tables import run_starts

CATEGORIES = ("correct", "localisation", "similar", "other", "background")
_CORRECT, _LOCALISATION, _SIMILAR, _OTHER, _BACKGROUND = range(len(CATEGORIES))
_TOUCHING = 0.1
_PAPER = {  # on VOC2007 test
    "YOLO": dict(zip(CATEGORIES, (0.655, 0.19, 0.0675, 0.04, 0.0475))),
    "Fast R-CNN": dict(zip(CATEGORIES, (0.716, 0.086, 0.043, 0.019, 0.136))),
}
_SIMILAR_CLASSES = (
    {"bird", "cat", "cow", "dog", "horse", "sheep", "person"},
    {"aeroplane", "bicycle", "boat", "bus", "car", "motorbike", "train"},
    {"chair", "diningtable", "sofa"},
    {"aeroplane", "bird"},
)
_VOC_CLASSES = {"bottle", "pottedplant", "tvmonitor"}.union(*_SIMILAR_CLASSES)


@dataclass(frozen=True, slots=True)
class ErrorAnalysis:
    """What the N best detections of each class are, where N is its number of objects."""

    shares: dict[str, float] | None  # by category, the mean over classes with such detections; None if none has any
    paper: dict[str, dict[str, float]] | None  # its shares by detector, where the classes are VOC's
    misses: dict[str, int | None]  # of "objects", the "missed": "lost_cell" (None with no grid) and the "rest"
    grid: int | None
    classes: dict[str, dict[str, int | None]]  # name to a count for each category, and the keys of `misses`

    @property
    def categories(self) -> list[str]:
        """Those that can occur: "similar" needs two classes that are."""
        similar = any(len(group & self.classes.keys()) > 1 for group in _SIMILAR_CLASSES)
        return [name for name in CATEGORIES if similar or name != "similar"]

    def as_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        return asdict(self)


def analyse_errors(matching: Matching, grid: int | None) -> tuple[ErrorAnalysis, np.ndarray]:
    """The analysis, and (M,) bool: the objects that count and that no correct detection took."""
    ranking, objects, totals = matching.ranking, matching.objects, matching.voc.objects
    bounds = ranking.labels.searchsorted(np.arange(len(totals) + 1))
    taken = np.minimum(totals, np.diff(bounds))
    best = np.repeat(bounds[:-1] - (taken.cumsum() - taken), taken) + np.arange(taken.sum())
    categories, found = _categorise(matching, best)
    counts = np.zeros((len(totals), len(CATEGORIES)), np.int64)
    np.add.at(counts, (ranking.labels[best], categories), 1)
    shares = counts[taken > 0] / taken[taken > 0, None]

    missed = objects.counted & ~found
    lost = _lost_cells(matching, missed, grid) if grid else np.zeros_like(missed)
    table = np.stack([totals, *(np.bincount(objects.labels[some], minlength=len(totals)) for some in (missed, lost))])

    def misses(objects: int, missed: int, lost: int) -> dict[str, int | None]:
        return {"objects": objects, "missed": missed, "lost_cell": lost if grid else None, "rest": missed - lost}

    analysis = ErrorAnalysis(
        shares=dict(zip(CATEGORIES, shares.mean(axis=0).tolist())) if len(shares) else None,
        paper=_PAPER if set(matching.classes) == _VOC_CLASSES else None,
        misses=misses(*table.sum(axis=1).tolist()),
        grid=grid,
        classes={
            name: dict(zip(CATEGORIES, row)) | misses(*column)
            for name, row, column in zip(matching.classes, counts.tolist(), table.T.tolist())
        },
    )
    return analysis, missed


def _categorise(matching: Matching, best: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The category of each of the detections `best`, and (M,) bool: the objects that the correct ones took."""
    labels, true_labels = matching.ranking.labels, matching.objects.labels
    categories = np.full(len(labels), _BACKGROUND, np.int8)

    close = matching.pairs(best[matching.overlaps.nearest[best] >= 0], MIN_IOU)
    correct = close[labels[close.detections] == true_labels[close.objects]].claims()
    categories[correct.detections] = _CORRECT
    found = np.zeros(len(true_labels), bool)
    found[correct.objects] = True

    touching = matching.pairs(best[categories[best] != _CORRECT], _TOUCHING)
    nearest = touching[run_starts(touching.detections)]
    groups = _group_bits(matching.classes)
    alike = groups[labels[nearest.detections]] & groups[true_labels[nearest.objects]]
    categories[nearest.detections] = np.where(alike, _SIMILAR, _OTHER)
    # Any object of the right class outranks a confusion. That makes a duplicate a localisation error too.
    categories[touching.detections[labels[touching.detections] == true_labels[touching.objects]]] = _LOCALISATION
    return categories[best], found


def _group_bits(classes: Sequence[str]) -> np.ndarray:
    """(C,) a bit for each group of similar classes that a class is in."""
    return np.array(
        [sum((name in group) << bit for bit, group in enumerate(_SIMILAR_CLASSES)) for name in classes], int
    )


def _lost_cells(matching: Matching, missed: np.ndarray, size: int) -> np.ndarray:
    """(M,) bool: the misses whose cell holds another object. One that was found keeps the cell, else the first."""
    objects = matching.objects
    rivals = np.flatnonzero(objects.counted)
    rivals = rivals[np.argsort(missed[rivals], kind="stable")]
    cells = owning_cells(matching.unit_boxes()[rivals], size)
    cells[:, 1] += objects.images[rivals] * size  # the images' grids, stacked into one tall one
    lost = missed.copy()
    lost[rivals[keepers(cells, size)]] = False
    return lost
