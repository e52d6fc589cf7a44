"""Precision-recall curves of all classes at once, and the averages that the protocols take of them."""

import numpy as np

from yolov1_cli.metrics.tables import places_in_runs


class Curves:
    """Precision only peaks at a true positive, so a class of n objects needs n points: recall 1/n, 2/n... 1.

    The points of all classes lie end to end in one array. A mean is NaN for a class with no objects.
    """

    def __init__(self, totals: np.ndarray, levels: np.ndarray) -> None:
        """`totals` (C,) counts each class's objects. `levels` are the recalls that `sampled` reads."""
        self._totals = totals
        self._starts = totals.cumsum() - totals
        self._labels = np.repeat(np.arange(len(totals)), totals)
        places = places_in_runs(self._labels)
        reached = levels.searchsorted((places + 1) / totals[self._labels], "right")
        self._levels_read = np.where(places == 0, reached, np.diff(reached, prepend=0))
        self._level_count = len(levels)

    def envelope(self, labels: np.ndarray, misses: np.ndarray) -> np.ndarray:
        """The best precision at each point's recall or more; 0 where that is never reached.

        `labels` has the class of each true positive, in ranking order; `misses` the false positives above each.
        """
        hits = places_in_runs(labels) + 1
        # Complex numbers compare by their real part first, so the running maximum starts afresh with each class.
        points = (-self._labels).astype(np.complex128)
        points.imag[self._starts[labels] + hits - 1] = hits / (hits + misses)
        return np.maximum.accumulate(points[::-1]).imag[::-1]

    def sampled(self, envelope: np.ndarray) -> np.ndarray:
        """(C,) the mean precision at the recall levels."""
        sums = np.bincount(self._labels, envelope * self._levels_read, len(self._totals))
        return np.where(self._totals > 0, sums / self._level_count, np.nan)

    def area(self, envelope: np.ndarray) -> np.ndarray:
        """(C,) the area under the envelope."""
        return self._per_object(np.bincount(self._labels, envelope, len(self._totals)))

    def recall(self, labels: np.ndarray) -> np.ndarray:
        """(C,) the share of objects found, from the class of each true positive."""
        return self._per_object(np.bincount(labels, minlength=len(self._totals)))

    def _per_object(self, sums: np.ndarray) -> np.ndarray:
        return sums / np.where(self._totals > 0, self._totals, np.nan)


def count_in_class(flags: np.ndarray, labels: np.ndarray, at: np.ndarray) -> np.ndarray:
    """For each index in `at`, how many `flags` are set from the start of its class up to it. `labels` is sorted."""
    counts = np.concatenate([[0], flags.cumsum()])
    starts = labels.searchsorted(np.arange(labels[-1] + 1 if len(labels) else 0))
    return counts[at + 1] - counts[starts][labels[at]]


def class_mean(values: np.ndarray, empty: float) -> float:
    """The mean of the values that are not NaN, or `empty` when there is none."""
    present = values[~np.isnan(values)]
    return float(present.mean()) if len(present) else empty
