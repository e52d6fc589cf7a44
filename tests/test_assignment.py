import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from yolov1_cli.assignment import assign


def by_cell(claims):
    return {tuple(cell): rest for cell, *rest in zip(claims.cells.tolist(), *claims[1:])}


def bell(box, size, column, row):
    x0, y0, x1, y1 = box * size
    reach = math.hypot((2 * column + 1 - x0 - x1) / (x1 - x0), (2 * row + 1 - y0 - y1) / (y1 - y0))
    return math.exp(-2 * reach**2) if reach < 1 else 0


@given(st.integers(1, 24), st.integers(0, 6), st.integers(0, 999))
def test_all_is_eight_neighbours_and_then_the_strongest_bell(size, count, seed):
    boxes = np.sort(np.random.default_rng(seed).random((count, 2, 2)), axis=1).reshape(count, 4)
    core, claims = (by_cell(assign(boxes, size, neighbours)) for neighbours in (8, "all"))
    placed = {index for index, *_ in core.values()}
    for cell in np.ndindex(size, size):
        presence, index = max(((bell(boxes[index], size, *cell), index) for index in placed), default=(0, 0))
        expected = core[cell][:2] if cell in core else [index, presence] if presence else []
        assert claims.get(cell, [])[:2] == pytest.approx(expected)


def test_an_object_of_sixteen_times_the_area_weighs_twice_as_much():
    small, large = (assign(np.array([[0, 0, side, side]]), 200, "all").weights.sum() for side in (0.25, 1))
    assert large / small == pytest.approx(2, rel=0.01)


@pytest.mark.parametrize("box", [[0.51, 0.51, 0.52, 0.52], [0.5, 0.5, 0.5, 0.5], [0.55, 0, 0.55, 1]])
def test_an_object_that_covers_no_cells_middle_keeps_its_own_in_full(box):
    assert by_cell(assign(np.array([box]), 5, "all")) == {(2, 2): [0, 1, 1]}
