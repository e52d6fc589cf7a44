import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision import ops

from yolov1_cli.boxes import nms
from yolov1_cli.selection import survivors


@given(st.integers(0, 999), st.integers(0, 40), st.sampled_from([0, 0.3, 0.5, 1]), st.booleans())
def test_survivors_match_torchvision_class_by_class(seed, count, threshold, every_class):
    random = np.random.default_rng(seed)
    boxes = np.sort(random.uniform(-0.5, 1.5, (count, 2, 2)), axis=1).reshape(count, 4)
    scores, expected = random.random((count, 3)), []
    for label, column in enumerate(scores.T):
        rows = np.flatnonzero((column > 0.4) & (every_class | (scores.argmax(axis=1) == label)))
        kept = ops.nms(torch.from_numpy(boxes[rows]), torch.from_numpy(column[rows]), threshold).numpy()
        expected += [(column[row], label, boxes[row].tolist()) for row in rows[kept]]
    found = survivors(boxes, scores, 0.4, threshold, every_class)
    assert list(zip(found.scores, found.labels, found.boxes.tolist())) == sorted(expected, reverse=True)


def test_nms_keeps_an_overlap_equal_to_the_threshold():
    assert nms(np.array([[0.0, 0, 2, 1], [0, 0, 1, 1]]), np.zeros(2, int), 0.5).tolist() == [0, 1]


def test_only_the_best_3000_candidates_go_into_nms():
    scores = np.random.default_rng(0).random((2, 2000))
    found = survivors(np.array([[0.0, 0, 1, 1], [2, 2, 3, 3]]), scores, 0, 0.5, True)
    assert found.scores.tolist() == sorted(scores.ravel(), reverse=True)[:3000]
