"""A confusion matrix small enough to read."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from yolov1_cli.metrics.matching import Matching
from yolov1_cli.metrics.thresholds import Outcome, confusions

MOST_CLASSES = 24
_MOST_MIXUPS = 5


class Mixup(NamedTuple):
    truth: str
    predicted: str
    times: int


@dataclass(frozen=True, slots=True)
class Confusion:
    """Rows are true classes and columns predicted ones: `names`, then all the others if there are any, then none."""

    names: list[str]
    others: int  # how many classes share a row and a column
    counts: list[list[int]]
    mixups: list[Mixup]  # the commonest, over all classes


def confusion_matrix(matching: Matching, outcome: Outcome) -> Confusion:
    """Of many classes, those that are most often confused, or else most often wrong, get rows of their own."""
    truth, predicted = confusions(matching, outcome)
    classes, none = matching.classes, len(matching.classes)
    wrong = truth != predicted
    mixed = wrong & (truth != none) & (predicted != none)

    def involved(which: np.ndarray) -> np.ndarray:
        return np.bincount(np.concatenate([truth[which], predicted[which]]), minlength=none + 1)[:none]

    shown = np.sort(np.lexsort((-involved(~wrong), -involved(wrong), -involved(mixed)))[:MOST_CLASSES])
    others = none - len(shown)
    size = len(shown) + bool(others) + 1
    places = np.full(none + 1, len(shown))
    places[shown], places[none] = np.arange(len(shown)), size - 1
    counts = np.bincount(places[truth] * size + places[predicted], minlength=size**2).reshape(size, size)

    pairs, times = np.unique(truth[mixed] * none + predicted[mixed], return_counts=True)
    mixups = [
        Mixup(classes[pairs[index] // none], classes[pairs[index] % none], int(times[index]))
        for index in np.argsort(-times, kind="stable")[:_MOST_MIXUPS]
    ]
    return Confusion([classes[label] for label in shown], others, counts.tolist(), mixups)
