"""Which cells learn which object, and how much. Places and sizes are measured in cells."""

from typing import NamedTuple

import numpy as np

from yolov1_cli.config import Neighbours

_REACH = np.array([(column, row) for row in range(-2, 3) for column in range(-2, 3) if column or row])
_CORE = 8  # with `all`, the neighbours that learn an object in full
_EVENNESS = 0.75  # at 1 a large object weighs no more than its core does; at 0 it weighs by its area


class Claims(NamedTuple):
    """One entry for each cell that learns an object."""

    cells: np.ndarray  # column and row
    objects: np.ndarray
    presence: np.ndarray  # the paper's Pr(Object): confidence is trained toward this times the IoU
    weights: np.ndarray  # of the box and class terms


def owning_cells(boxes: np.ndarray, size: int) -> np.ndarray:
    """(M, 4) corners in 0..1 to the (M, 2) column and row of the cell that holds each centre."""
    return ((boxes[:, :2] + boxes[:, 2:]) / 2 * size).astype(np.int64).clip(0, size - 1)


def keepers(cells: np.ndarray, size: int) -> np.ndarray:
    """Of several claims on (M, 2) cells, the indices of those that came first to their cell."""
    return np.unique(cells[:, 1] * size + cells[:, 0], return_index=True)[1]


def assign(boxes: np.ndarray, size: int, neighbours: Neighbours) -> Claims:
    """The cell that holds an object's centre learns it, unless an earlier object is there.

    Up to `neighbours` of the nearest other cells learn it too, if they own none and lie inside it. With `all`, eight
    do so in full, and the rest of the ellipse that fits the box less and less toward its edge.
    """
    cells, objects = owning_cells(boxes, size), np.arange(len(boxes))
    centres, radii = (boxes[:, :2] + boxes[:, 2:]) / 2 * size, (boxes[:, 2:] - boxes[:, :2]) / 2 * size
    if neighbours:
        near, claimants = _nearest(cells, centres, radii, size, _CORE if neighbours == "all" else neighbours)
        cells, objects = np.concatenate([cells, near]), np.concatenate([objects, claimants])
    kept = keepers(cells, size)
    core = Claims(cells[kept], objects[kept], np.ones(len(kept)), np.ones(len(kept)))
    return _with_outskirts(core, centres, radii, size) if neighbours == "all" else core


def _nearest(
    own: np.ndarray, centres: np.ndarray, radii: np.ndarray, size: int, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Claims as (cells, objects), nearest first."""
    cells = own[:, None] + _REACH
    gap = np.abs(cells + 0.5 - centres[:, None])
    distance = np.hypot(gap[..., 0], gap[..., 1])
    rank = distance.argsort(axis=1, kind="stable").argsort(axis=1)
    inside = ((gap < radii[:, None]) & (cells >= 0) & (cells < size)).all(axis=2)
    objects, which = np.nonzero(inside & (rank < count))
    order = distance[objects, which].argsort(kind="stable")
    return cells[objects, which][order], objects[order]


def _with_outskirts(core: Claims, centres: np.ndarray, radii: np.ndarray, size: int) -> Claims:
    """Presence falls as a bell, after TTFNet (Liu et al., 2020). A cell goes to the object that is most present."""
    presence, owners, middles = np.zeros((size, size)), np.zeros((size, size), np.int64), np.arange(size) + 0.5
    starts, stops = np.searchsorted(middles, centres - radii, "right"), np.searchsorted(middles, centres + radii)
    for index in np.unique(core.objects):
        columns, rows = map(slice, starts[index], stops[index])
        (x, y), (across, down) = centres[index], radii[index]
        squared = ((middles[columns] - x) / across) ** 2 + ((middles[rows, None] - y) / down) ** 2
        bell = np.exp(-2 * squared) * (squared < 1)
        owners[rows, columns][bell > presence[rows, columns]] = index
        presence[rows, columns] = np.maximum(presence[rows, columns], bell)
    place = core.cells[:, 1], core.cells[:, 0]
    presence[place], owners[place] = 1, core.objects
    claimed = presence > 0
    objects, presence = owners[claimed], presence[claimed]
    core_share = np.bincount(core.objects)[objects] / np.bincount(objects, presence)[objects]
    return Claims(np.argwhere(claimed)[:, ::-1], objects, presence, presence * core_share**_EVENNESS)
