import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision import ops

from yolov1_cli.boxes import giou, iou


def random_boxes(seed, count):
    corners = np.random.default_rng(seed).uniform(-50, 50, (count, 2, 2))
    return torch.from_numpy(np.sort(corners, axis=1).reshape(count, 4))


@given(st.integers(0, 999))
def test_overlaps_match_torchvision_on_arrays_and_tensors(seed):
    a, b = random_boxes(seed, 5), random_boxes(seed + 1, 7)
    for ours, theirs in (iou, ops.box_iou), (giou, ops.generalized_box_iou):
        np.testing.assert_allclose(ours(a[:, None], b[None]), theirs(a, b), atol=1e-12)
        np.testing.assert_allclose(ours(a.numpy()[:, None], b.numpy()[None]), theirs(a, b), atol=1e-12)


def test_empty_boxes_do_not_overlap():
    assert iou(np.zeros(4), np.zeros(4)) == 0
