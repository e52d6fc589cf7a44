"""The geometry of line charts, for the template to draw as SVG.

Lines lie in a square of SIDE units that is stretched to fit. Text is placed in percent, so it keeps its size.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

SIDE = 1000
_MOST_POINTS = 600
_MOST_DOTS = 25
Series = tuple[Sequence[float] | np.ndarray, Sequence[float] | np.ndarray]


class Tick(NamedTuple):
    place: float  # percent from the left, or from the top
    label: str


class Line(NamedTuple):
    name: str
    points: str  # for a polyline
    dots: list[list[float]]  # percent; none on a line with many points


@dataclass(frozen=True, slots=True)
class Chart:
    lines: list[Line]
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    mark: Tick | None  # an upright rule


def line_chart(series: Mapping[str, Series], mark: float | None = None, whole_x: bool = False) -> Chart:
    """Named (x, y) series on axes that include 0. NaN points are left out. `whole_x` prefers whole numbers as ticks."""
    points = {name: np.column_stack(pair).astype(float) for name, pair in series.items()}
    points = {name: some[np.isfinite(some).all(axis=1)] for name, some in points.items()}
    everything = np.concatenate([np.zeros((1, 2)), *points.values()])
    (left, bottom), (right, top) = everything.min(axis=0).tolist(), everything.max(axis=0).tolist()
    right = right if right > left else 1
    xs = [x for x in _round_numbers(left, right, whole_x and right >= 2) if left <= x <= right]
    ys = _round_numbers(bottom, top if top > bottom else 1, whole=False)
    origin, extent = np.array([left, ys[-1]]), np.array([right - left, ys[0] - ys[-1]])

    def tick(value: float, axis: int) -> Tick:
        return Tick(round(abs(float(100 * (value - origin[axis]) / extent[axis])), 2), f"{value:g}")

    return Chart(
        [_line(name, (some - origin) / extent) for name, some in points.items()],
        [tick(x, 0) for x in xs],
        [tick(y, 1) for y in ys],
        None if mark is None else tick(mark, 0),
    )


def precision_recall(envelope: np.ndarray, steps: int = 100) -> str:
    """A polyline of one class's curve, from its precision at recall 1/n, 2/n... 1. A long one is thinned to `steps`."""
    count = len(envelope)
    reached = int(np.count_nonzero(envelope))
    ends = np.unique(np.linspace(0, reached, min(reached, steps) + 1).round().astype(int))
    recall, precision = np.repeat(ends / count, 2)[1:], np.append(np.repeat(envelope[ends[1:] - 1], 2), 0)
    return _polyline(np.column_stack([recall, 1 - precision]))


def _line(name: str, points: np.ndarray) -> Line:
    """From (P, 2) shares of the width and of the height."""
    if len(points) > _MOST_POINTS:
        points = points[np.linspace(0, len(points) - 1, _MOST_POINTS).astype(int)]
    return Line(name, _polyline(points), (100 * points).round(2).tolist() if len(points) <= _MOST_DOTS else [])


def _polyline(points: np.ndarray) -> str:
    return " ".join(map(str, (SIDE * points).round().astype(int).ravel().tolist()))


def _round_numbers(low: float, high: float, whole: bool) -> list[float]:
    """Up to about six evenly spaced round numbers that enclose a range."""
    rough = (high - low) / 5
    unit = 10.0 ** math.floor(math.log10(rough))
    step = max(next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough * (1 - 1e-9)), whole)
    return [index * step for index in range(math.floor(low / step), math.ceil(high / step - 1e-9) + 1)]
