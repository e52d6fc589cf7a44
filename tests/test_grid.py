import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from yolov1_cli.grid import Grid


def perfect_output(grid, target):
    """Box 0 of each owning cell says the target with confidence 1."""
    output = np.zeros((grid.size, grid.size, grid.channels), np.float32)
    for row, column in np.argwhere(target[..., 4] >= 0):
        output[row, column, :5] = [*target[row, column, :4], 1]
        output[row, column, 5 * grid.boxes + int(target[row, column, 4])] = 1
    return torch.from_numpy(output)[None]


NEIGHBOURS = st.sampled_from([0, 3, 8, 24, "all"])


@given(st.integers(1, 20), st.integers(1, 4), st.integers(1, 30), NEIGHBOURS, st.integers(0, 999))
def test_encoding_then_decoding_returns_the_boxes(size, per_cell, classes, neighbours, seed):
    grid, random = Grid(size, per_cell, classes), np.random.default_rng(seed)
    boxes = np.sort(random.random((6, 2, 2)), axis=1).reshape(6, 4)
    labels = random.integers(classes, size=6)
    first_in_cell = {}
    for index, (x0, y0, x1, y1) in enumerate(boxes):
        first_in_cell.setdefault((int((x0 + x1) / 2 * size), int((y0 + y1) / 2 * size)), index)

    corners, confidence, values = grid.decode(perfect_output(grid, grid.encode(boxes, labels, neighbours)))
    found, found_labels = corners[confidence > 0].numpy(), values[confidence > 0].argmax(1).numpy()
    same = (np.abs(found[:, None] - boxes).max(2) < 1e-5) & (found_labels[:, None] == labels)
    assert same.any(axis=1).all()
    assert same[:, list(first_in_cell.values())].any(axis=0).all()
    assert neighbours or len(found) == len(first_in_cell)


def test_the_target_of_the_paper():
    target = Grid(7, 2, 20).encode(np.array([[0.1, 0.5, 0.35, 0.99]]), np.array([11]))
    assert np.argwhere(target[..., 4] >= 0).tolist() == [[5, 1]]
    np.testing.assert_allclose(target[5, 1], [0.575, 0.215, 0.5, 0.7, 11, 1, 1], atol=1e-6)


def test_a_centre_on_the_far_edge_stays_in_the_grid():
    assert Grid(4, 1, 1).encode(np.ones((1, 4)), np.array([0]))[3, 3, 4] == 0


def test_neighbours_lie_inside_their_object_and_never_take_an_owners_cell():
    boxes = np.array([[0.0, 0.4, 1.0, 0.6], [0.62, 0.42, 0.78, 0.58]])
    labels = Grid(5, 1, 2).encode(boxes, np.array([0, 1]), neighbours=8)[..., 4]
    assert labels[2].tolist() == [-1, 0, 0, 1, -1]
    assert (np.delete(labels, 2, axis=0) == -1).all()
