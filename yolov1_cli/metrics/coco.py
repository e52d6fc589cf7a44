"""COCO's protocol, to the rules of pycocotools.

It matches forty times over: in four size ranges, at ten IoU thresholds. Here each of the forty is one bit of an
integer, so a single round of bit operations decides them all.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from yolov1_cli.metrics.curves import Curves, class_mean, count_in_class
from yolov1_cli.metrics.overlaps import MAX_DETECTIONS, MIN_IOU, Overlaps
from yolov1_cli.metrics.tables import Objects, Ranking, places_in_runs, run_starts, stable_order

_THRESHOLDS = np.linspace(MIN_IOU, 0.95, 10)
_LEVELS = np.linspace(0, 1, 101)
_SIZES = [(0, 1e10), (0, 32**2), (32**2, 96**2), (96**2, 1e10)]  # all, small, medium, large; both ends belong
_BITS = 1 << np.arange(len(_SIZES) * len(_THRESHOLDS), dtype=np.int64).reshape(len(_SIZES), len(_THRESHOLDS))
_LIMITS = (1, 10, MAX_DETECTIONS)


@dataclass(frozen=True, slots=True, eq=False)
class CocoScores:
    """The twelve figures, in pycocotools' order and with its -1, and each class's AP (NaN with no objects)."""

    figures: dict[str, float]
    classes: np.ndarray  # (C,)


def score_coco(objects: Objects, ranking: Ranking, overlaps: Overlaps, classes: int) -> CocoScores:
    """Crowd objects and those outside a size range are ignored; difficult ones are ordinary."""
    counted = _in_ranges(objects.areas) & ~objects.crowd
    contenders, hit, matched = _match(objects, ranking, overlaps, _BITS.sum(axis=1) @ counted)
    labels, places = ranking.labels[contenders], ranking.places[contenders]
    # An unmatched detection is a false positive only in its own size range.
    liable = _in_ranges(ranking.box_areas) & (ranking.places < MAX_DETECTIONS)
    precision = np.empty((*_BITS.shape, classes))
    recall = np.empty((len(_LIMITS), *_BITS.shape, classes))
    for size, bits in enumerate(_BITS):
        curves = Curves(np.bincount(objects.labels[counted[size]], minlength=classes), _LEVELS)
        liable_above = count_in_class(liable[size], ranking.labels, contenders)
        cleared = matched * liable[size, contenders]
        for threshold, bit in enumerate(bits):
            hits = np.flatnonzero((hit & bit) != 0)
            misses = liable_above[hits] - count_in_class((cleared & bit) != 0, labels, hits)
            hit_labels, hit_places = labels[hits], places[hits]
            precision[size, threshold] = curves.sampled(curves.envelope(hit_labels, misses))
            recall[:, size, threshold] = [curves.recall(hit_labels[hit_places < limit]) for limit in _LIMITS]
    return CocoScores(_figures(precision, recall), precision[0].mean(axis=0))


def _figures(precision: np.ndarray, recall: np.ndarray) -> dict[str, float]:
    """From precision (size, threshold, class) and recall (limit, size, threshold, class)."""
    parts = {
        "AP": precision[0],
        "AP50": precision[0, 0],
        "AP75": precision[0, 5],
        **dict(zip(("APs", "APm", "APl"), precision[1:])),
        **dict(zip(("AR1", "AR10", "AR100"), recall[:, 0])),
        **dict(zip(("ARs", "ARm", "ARl"), recall[-1, 1:])),
    }
    return {name: class_mean(values, empty=-1.0) for name, values in parts.items()}


def _in_ranges(areas: np.ndarray) -> np.ndarray:
    """(4, M) bool."""
    return np.array([~((areas < low) | (areas > high)) for low, high in _SIZES])


def _match(
    objects: Objects, ranking: Ranking, overlaps: Overlaps, counted: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Let detections, best first, take their best free object. `counted` (M,) has the bits where an object counts.

    Returns the D detections that overlap anything, rising; for each, the bits where it took an object that counts;
    and the bits where it took any.
    """
    contenders, found = np.unique(overlaps.detections, return_inverse=True)
    by_group = stable_order(ranking.groups[contenders])
    turns = np.empty_like(by_group)
    turns[by_group] = places_in_runs(ranking.groups[contenders[by_group]])

    # A detection prefers the higher overlap, then the later object.
    order = np.lexsort((-overlaps.objects, -overlaps.values, turns[found] * len(contenders) + found))
    found, truth = found[order], overlaps.objects[order]
    passed = _BITS.sum(axis=0).cumsum()[_THRESHOLDS.searchsorted(overlaps.values[order], "right") - 1]

    claimed = np.zeros_like(counted)
    hit, matched = np.zeros((2, len(contenders)), np.int64)
    # Groups do not compete with each other, so all of them take their n-th turn together.
    for start, stop in pairwise([*np.flatnonzero(run_starts(turns[found])), len(found)]):
        who, what = found[start:stop], truth[start:stop]
        free = passed[start:stop] & ~claimed[what]
        taken = _first_in_run(free & counted[what], who)
        np.add.at(hit, who, taken)
        taken |= _first_in_run(free & ~hit[who], who)  # what is left to take is ignored objects
        np.add.at(matched, who, taken)
        claimed[what] |= taken * ~objects.crowd[what]
    return contenders, hit, matched


def _first_in_run(bits: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Keep each bit only where it first appears in its run of equal keys."""
    seen = np.zeros_like(bits)
    seen[1:] = bits[:-1] * (keys[1:] == keys[:-1])
    step = 1
    while (same := keys[step:] == keys[:-step]).any():
        seen[step:] |= seen[:-step] * same
        step *= 2
    return bits & ~seen
