"""What is left when only the detections from some score up are kept, under VOC's matching."""

from dataclasses import dataclass

import numpy as np

from yolov1_cli.metrics.matching import Matching
from yolov1_cli.metrics.overlaps import MIN_IOU


@dataclass(frozen=True, slots=True, eq=False)
class Outcome:
    """Indices of detections and objects at one threshold. Those that VOC ignores are in none."""

    right: np.ndarray  # true positives
    wrong: np.ndarray  # false positives
    found: np.ndarray  # the object of each true positive
    missed: np.ndarray  # the other objects


def outcome_at(matching: Matching, threshold: float) -> Outcome:
    kept = matching.ranking.scores >= threshold
    right, wrong = np.flatnonzero(kept & matching.voc.hit), np.flatnonzero(kept & matching.voc.miss)
    found, missed = matching.overlaps.nearest[right], matching.objects.counted
    missed[found] = False
    return Outcome(right, wrong, found, np.flatnonzero(missed))


def confusions(matching: Matching, outcome: Outcome) -> tuple[np.ndarray, np.ndarray]:
    """The true and the predicted label of every entry in the confusion matrix, where C stands for none.

    False positives, best first, each take a missed object of another class that they overlap by MIN_IOU.
    """
    truth, predicted, none = matching.objects.labels, matching.ranking.labels, len(matching.classes)
    pairs = matching.pairs(outcome.wrong, MIN_IOU)
    pairs = pairs[np.isin(pairs.objects, outcome.missed) & (truth[pairs.objects] != predicted[pairs.detections])]
    mixed = pairs.claims(matching.ranking.scores)
    unseen = np.setdiff1d(outcome.missed, mixed.objects, assume_unique=True)
    invented = np.setdiff1d(outcome.wrong, mixed.detections, assume_unique=True)
    rows = [truth[outcome.found], truth[mixed.objects], truth[unseen], np.full(len(invented), none)]
    columns = [predicted[outcome.right], predicted[mixed.detections], np.full(len(unseen), none), predicted[invented]]
    return np.concatenate(rows), np.concatenate(columns)


def sweep(matching: Matching, thresholds: np.ndarray) -> dict[str, np.ndarray]:
    """(T,) "F1", "precision" and "recall" at rising thresholds, as means over the classes with objects.

    Precision leaves out the classes with nothing kept, and is NaN where that is all of them.
    """
    voc, ranking, width = matching.voc, matching.ranking, len(thresholds) + 1
    slots = ranking.labels * width + thresholds.searchsorted(ranking.scores, "right")
    present = voc.objects > 0

    def kept(flags: np.ndarray) -> np.ndarray:
        counts = np.bincount(slots[flags], minlength=len(present) * width).reshape(-1, width)[present]
        return counts[:, :0:-1].cumsum(axis=1)[:, ::-1]

    hits, judged, totals = kept(voc.hit), kept(voc.hit | voc.miss), voc.objects[present, None]
    speaking = (judged > 0).sum(axis=0)
    return {
        "F1": (2 * hits / (judged + totals)).mean(axis=0),
        "precision": (hits / judged.clip(min=1)).sum(axis=0) / np.where(speaking, speaking, np.nan),
        "recall": (hits / totals).mean(axis=0),
    }
