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
_NO_PAIRS = np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0)


@dataclass(frozen=True, slots=True, eq=False)
class Overlaps:
    """VOC needs each detection's nearest object. COCO allows a second choice, so it needs all P pairs."""

    nearest: np.ndarray  # (K,) the first object of the highest IoU, or -1 where that is under MIN_IOU
    detections: np.ndarray  # (P,)
    objects: np.ndarray  # (P,)
    values: np.ndarray  # (P,) from MIN_IOU: IoU, or for a crowd the share of the detection that it covers


@dataclass(frozen=True, slots=True, eq=False)
class Pairs:
    """P overlapping pairs, by rising detection and then by falling IoU."""

    detections: np.ndarray  # (P,)
    objects: np.ndarray  # (P,)

    def __getitem__(self, index: np.ndarray) -> "Pairs":
        return Pairs(self.detections[index], self.objects[index])

    def claims(self, scores: np.ndarray | None = None) -> "Pairs":
        """The pairs made when detections, in order or by falling (K,) `scores`, each take their best free object."""
        count = len(self.detections)
        left = np.arange(count) if scores is None else np.argsort(-scores[self.detections], kind="stable")
        won = np.zeros(count, bool)
        # A pair that comes first for both its detection and its object wins, whatever the others do.
        while len(left):
            found, truth = self.detections[left], self.objects[left]
            firsts = np.unique(truth, return_index=True)[1]
            winners = firsts[run_starts(found)[firsts]]
            won[left[winners]] = True
            left = left[~(np.isin(found, found[winners]) | np.isin(truth, truth[winners]))]
        return self[won]


def find_overlaps(objects: Objects, ranking: Ranking) -> Overlaps:
    """Compare detections with the objects of their own class and image."""
    nearest = np.full(len(ranking.scores), -1)
    highest = np.zeros(len(ranking.scores))
    pairs = [_NO_PAIRS]
    for found, truth in _nearby_pairs(ranking.boxes, ranking.groups, objects.boxes, objects.groups, MIN_IOU):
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


def find_pairs(objects: Objects, ranking: Ranking, detections: np.ndarray, least: float) -> Pairs:
    """Compare some detections with all objects of their image, and keep the pairs with an IoU of `least` or more."""
    boxes, images = ranking.boxes[detections], ranking.images[detections]
    pairs = [_NO_PAIRS]
    for chosen, truth in _nearby_pairs(boxes, images, objects.boxes, objects.images, least):
        found = detections[chosen]
        areas = ranking.box_areas[found] + objects.box_areas[truth]
        values = iou(boxes.take(chosen, axis=0), objects.boxes.take(truth, axis=0), areas)
        kept = np.flatnonzero(values >= least)
        pairs.append((found[kept], truth[kept], values[kept]))
    found, truth, values = map(np.concatenate, zip(*pairs))
    return Pairs(found, truth)[np.lexsort((-values, found))]


def _nearby_pairs(
    boxes: np.ndarray, groups: np.ndarray, true_boxes: np.ndarray, true_groups: np.ndarray, least: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Chunks of (detection, object) indices, objects rising, that include every pair in a group able to reach `least`.

    An object that covers half of a detection also covers its centre, and one that covers a tenth is within four of its
    own widths of it. With the detections of a group sorted by centre, each object meets one slice of them, which spares
    a dense image most of its pairs.
    """
    centres = _position(groups, (boxes[:, 0] + boxes[:, 2]) / 2)
    order = np.argsort(centres)
    centres = centres[order]
    left, right = true_boxes[:, 0], true_boxes[:, 2]
    reach = 1 + (0.5 / least - 1) * (right - left)
    first = centres.searchsorted(_position(true_groups, left - reach), "left")
    counts = centres.searchsorted(_position(true_groups, right + reach), "right") - first
    before = counts.cumsum() - counts
    for start, stop in pairwise([*np.flatnonzero(run_starts(before // _CHUNK)), len(counts)]):
        truth = np.repeat(np.arange(start, stop), counts[start:stop])
        steps = np.arange(len(truth)) + before[start] - before[truth]
        yield order[first[truth] + steps], truth


def _position(groups: np.ndarray, x: np.ndarray) -> np.ndarray:
    """One number that rises with the group and, within a group, with x however large."""
    return groups + np.arctan(x / 1000) / 4
