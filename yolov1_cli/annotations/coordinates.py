"""Each format's box numbers to and from ours: continuous 0-based pixel corners. All arrays are (M, 4)."""

import numpy as np
from numpy.typing import ArrayLike

_VOC_SHIFT = np.array([1.0, 1.0, 0.0, 0.0])


def from_voc(numbers: np.ndarray) -> np.ndarray:
    """VOC counts pixels from 1 and includes both ends, so `xmin == xmax` is one pixel wide.

    On the corners returned, plain IoU equals the devkit's.
    """
    return numbers - _VOC_SHIFT


def to_voc(boxes: np.ndarray) -> np.ndarray:
    """1-based inclusive xmin, ymin, xmax, ymax, not rounded."""
    return boxes + _VOC_SHIFT


def from_coco(numbers: np.ndarray) -> np.ndarray:
    """Corners from x, y, width, height in pixels."""
    return np.concatenate([numbers[:, :2], numbers[:, :2] + numbers[:, 2:]], axis=1)


def to_coco(boxes: np.ndarray) -> np.ndarray:
    """x, y, width, height in pixels."""
    return np.concatenate([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], axis=1)


def from_yolo(numbers: np.ndarray, size: ArrayLike) -> np.ndarray:
    """Corners from centre x, centre y, width, height as fractions. `size` is (width, height), or (M, 2) of them."""
    centres, halves = numbers[:, :2], numbers[:, 2:] / 2
    return np.concatenate([centres - halves, centres + halves], axis=1) * np.tile(size, 2)


def to_yolo(boxes: np.ndarray, size: ArrayLike) -> np.ndarray:
    """Centre x, centre y, width, height as fractions. `size` is (width, height), or (M, 2) of them."""
    low, high = boxes[:, :2], boxes[:, 2:]
    return np.concatenate([(low + high) / 2, high - low], axis=1) / np.tile(size, 2)
