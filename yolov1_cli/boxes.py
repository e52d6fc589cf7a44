"""Box arithmetic: the one IoU and the one NMS, for loss, prediction and scoring.

Boxes are corners (x_min, y_min, x_max, y_max) in the last dimension. The overlap functions take NumPy arrays or
tensors and broadcast: `iou(a[:, None], b[None])` is the matrix of all pairs.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

Array = TypeVar("Array", np.ndarray, "Tensor")
_TINY = 1e-12  # keeps the overlap of two empty boxes at 0


@dataclass(frozen=True, slots=True, eq=False)
class Detections:
    """The K detections in one image. Boxes are pixel corners in the upright image."""

    boxes: np.ndarray  # (K, 4)
    scores: np.ndarray  # (K,)
    labels: np.ndarray  # (K,) int64

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, index: np.ndarray | slice) -> "Detections":
        return Detections(self.boxes[index], self.scores[index], self.labels[index])


def area(boxes: Array) -> Array:
    """(..., 4) to (...)."""
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def intersection(a: Array, b: Array) -> Array:
    """The area that two boxes share."""
    width = a[..., 2].clip(max=b[..., 2]) - a[..., 0].clip(min=b[..., 0])
    height = a[..., 3].clip(max=b[..., 3]) - a[..., 1].clip(min=b[..., 1])
    return width.clip(min=0) * height.clip(min=0)


def iou(a: Array, b: Array, areas: "Array | None" = None) -> Array:
    """Intersection over union; 0 for two empty boxes. `areas` is the sum of both areas, where the caller has it."""
    shared = intersection(a, b)
    return shared / ((area(a) + area(b) if areas is None else areas) - shared).clip(min=_TINY)


def giou(a: Array, b: Array) -> Array:
    """Generalised IoU, from -1 to 1: IoU less the share of the enclosing box that neither box covers."""
    width = a[..., 2].clip(min=b[..., 2]) - a[..., 0].clip(max=b[..., 0])
    height = a[..., 3].clip(min=b[..., 3]) - a[..., 1].clip(max=b[..., 1])
    union = area(a) + area(b) - intersection(a, b)
    return iou(a, b) - 1 + union / (width * height).clip(min=_TINY)


def nms(boxes: np.ndarray, labels: np.ndarray, threshold: float) -> np.ndarray:
    """Greedy suppression within each class at IoU strictly above `threshold`.

    The (K, 4) corners come best first. Returns the indices of the survivors, in order.
    """
    import cv2  # torchvision's kernel would add a second to every start

    rectangles = boxes.astype(np.float64)
    rectangles[:, 2:] -= rectangles[:, :2]
    ranks = np.arange(len(boxes), 0, -1, dtype=np.float32)
    kept = np.zeros(len(boxes), bool)
    for label in np.flatnonzero(np.bincount(labels)):
        members = np.flatnonzero(labels == label)
        kept[members[cv2.dnn.NMSBoxes(rectangles[members], ranks[members], 0, threshold)]] = True  # type: ignore[arg-type]
    return np.flatnonzero(kept)
