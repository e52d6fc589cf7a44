import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision import ops

from yolov1_cli.boxes import giou, iou, nms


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


@given(st.integers(0, 999), st.integers(0, 40))
def test_nms_matches_a_plain_loop_with_negative_corners(seed, count):
    random = np.random.default_rng(seed)
    boxes, scores, labels = random_boxes(seed, count), random.random(count), random.integers(3, size=count)
    overlaps, kept = ops.box_iou(boxes, boxes), []
    for index in np.argsort(-scores):
        if not any(labels[index] == labels[other] and overlaps[index, other] > 0.3 for other in kept):
            kept.append(index)
    assert nms(boxes, torch.from_numpy(scores), torch.from_numpy(labels), 0.3).tolist() == kept


def test_nms_keeps_an_overlap_equal_to_the_threshold():
    boxes = torch.tensor([[0.0, 0, 2, 1], [0, 0, 1, 1]])
    assert nms(boxes, torch.tensor([0.9, 0.8]), torch.zeros(2, dtype=torch.long), 0.5).tolist() == [0, 1]
