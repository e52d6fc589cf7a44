"""The PASCAL VOC devkit's protocol: IoU 0.5, no second choice, difficult and crowd objects ignored."""

from dataclasses import dataclass

import numpy as np

from yolov1_cli.metrics.curves import Curves, count_in_class
from yolov1_cli.metrics.overlaps import Overlaps
from yolov1_cli.metrics.tables import Objects, Ranking, places_in_runs, run_starts

_LEVELS = np.arange(11) / 10  # a step of 0.1 would put 0.3, 0.6 and 0.7 a hair too high


@dataclass(frozen=True, slots=True, eq=False)
class VocScores:
    """AP is NaN for a class with no objects."""

    voc07: np.ndarray  # (C,)
    voc12: np.ndarray  # (C,)
    objects: np.ndarray  # (C,)
    best_threshold: float | None
    hit: np.ndarray  # (K,) bool: true positives
    miss: np.ndarray  # (K,) bool: false positives
    envelope: np.ndarray  # the precision-recall curves, laid out as in `Curves`


def score_voc(objects: Objects, ranking: Ranking, overlaps: Overlaps, classes: int) -> VocScores:
    """11-point and area AP of each class."""
    counted = objects.counted
    totals = np.bincount(objects.labels[counted], minlength=classes)
    hit, miss = _match(overlaps.nearest, counted)
    hits = np.flatnonzero(hit)
    curves = Curves(totals, _LEVELS)
    envelope = curves.envelope(ranking.labels[hits], count_in_class(miss, ranking.labels, hits))
    threshold = _best_threshold(ranking, hit, miss, totals) if len(hits) else None
    return VocScores(curves.sampled(envelope), curves.area(envelope), totals, threshold, hit, miss, envelope)


def _match(nearest: np.ndarray, counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(K,) bool true positives and false positives. An object goes to the best detection that is nearest to it."""
    miss = nearest < 0
    near = np.flatnonzero(~miss)
    claims = near[counted[nearest[near]]]
    winners = np.full(len(counted), len(nearest))
    np.minimum.at(winners, nearest[claims], claims)
    hit = np.zeros_like(miss)
    hit[claims] = winners[nearest[claims]] == claims
    miss[claims] = ~hit[claims]
    return hit, miss


def _best_threshold(ranking: Ranking, hit: np.ndarray, miss: np.ndarray, totals: np.ndarray) -> float:
    """The threshold with the best mean F1, midway between the last score that it keeps and the first that it drops."""
    judged = np.flatnonzero(hit | miss)
    labels, scores = ranking.labels[judged], ranking.scores[judged]
    places = places_in_runs(labels)
    f1 = 2 * count_in_class(hit, ranking.labels, judged) / (places + 1 + totals[labels])
    # Lowering the threshold past a detection changes the F1 of its class alone.
    changes = np.where(places == 0, f1, np.diff(f1, prepend=0))
    order = np.argsort(-scores)
    scores, sums = scores[order], changes[order].cumsum()
    last_of_ties = run_starts(scores[::-1])[::-1]
    lowest_kept = float(scores[last_of_ties][sums[last_of_ties].round(9).argmax()])
    dropped = scores[scores < lowest_kept]
    return (lowest_kept + float(dropped[0])) / 2 if len(dropped) else lowest_kept
