"""Which detections overlap which objects: found once, for both protocols, in bounded memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from yolov1_cli.boxes import intersection, iou
from yolov1_cli.metrics.tables import Objects, Ranking, run_starts

MIN_IOU = 0.5
MAX_DETECTIONS = 100  # COCO's limit for one class in one image
_CHUNK = 2**15  # pairs at a time


@dataclass(frozen=True, slots=True, eq=False)
class Overlaps:
    """VOC needs each detection's nearest object. COCO allows a second choice, so it needs all P pairs."""

    nearest: np.ndarray  # (K,) the first object of the highest IoU, or -1 where that is under MIN_IOU
    detections: np.ndarray  # (P,)
    objects: np.ndarray  # (P,)
    values: np.ndarray  # (P,) from MIN_IOU: IoU, or for a crowd the share of the detection that it covers


def find_overlaps(objects: Objects, ranking: Ranking) -> Overlaps:
    """Compare detections with the objects of their own class and image."""
    nearest = np.full(len(ranking.scores), -1)
    highest = np.zeros(len(ranking.scores))
    pairs = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
    for found, truth in _nearby_pairs(objects, ranking):
        a, b = ranking.boxes.take(found, axis=0), objects.boxes.take(truth, axis=0)
        areas = ranking.box_areas[found]
        values = iou(a, b, areas + objects.box_areas[truth])

        better = np.flatnonzero((values >= MIN_IOU) & (values > highest[found]))
        np.maximum.at(highest, found[better], values[better])
        best = better[values[better] == highest[found[better]]]
        nearest[found[best]] = len(objects.labels)
        np.minimum.at(nearest, found[best], truth[best])

        crowd = np.flatnonzero(objects.crowd[truth] & (areas > 0))
        values[crowd] = intersection(a[crowd], b[crowd]) / areas[crowd]
        kept = np.flatnonzero((values >= MIN_IOU) & (ranking.places[found] < MAX_DETECTIONS))
        pairs.append((found[kept], truth[kept], values[kept]))
    return Overlaps(nearest, *map(np.concatenate, zip(*pairs)))


def _nearby_pairs(objects: Objects, ranking: Ranking) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Chunks of (detection, object) indices, objects rising, that include every pair able to reach MIN_IOU.

    An object that covers half of a detection also covers its centre. With the detections of a group sorted by centre,
    each object meets one slice of them, which spares a dense image most of its pairs.
    """
    centres = _position(ranking.groups, (ranking.boxes[:, 0] + ranking.boxes[:, 2]) / 2)
    order = np.argsort(centres)
    centres = centres[order]
    first = centres.searchsorted(_position(objects.groups, objects.boxes[:, 0] - 1), "left")
    counts = centres.searchsorted(_position(objects.groups, objects.boxes[:, 2] + 1), "right") - first
    before = counts.cumsum() - counts
    for start, stop in pairwise([*np.flatnonzero(run_starts(before // _CHUNK)), len(counts)]):
        truth = np.repeat(np.arange(start, stop), counts[start:stop])
        steps = np.arange(len(truth)) + before[start] - before[truth]
        yield order[first[truth] + steps], truth


def _position(groups: np.ndarray, x: np.ndarray) -> np.ndarray:
    """One number that rises with the group and, within a group, with x however large."""
    return groups + np.arctan(x / 1000) / 4
