"""From a network's scored boxes to detections: the threshold, NMS and clipping. It needs no torch."""

from collections.abc import Sequence

import numpy as np

from yolov1_cli.boxes import Detections, area, nms

_CANDIDATES = 3000


def survivors(boxes: np.ndarray, scores: np.ndarray, conf: float, iou: float, every_class: bool) -> Detections:
    """Threshold (K, C) scores of (K, 4) boxes and run NMS. The result is best first, with ties in the grid's order.

    A box stands for its best class only, unless `every_class` is set. At most the best max(K, 3000) go into NMS.
    """
    which, labels = np.divmod(np.flatnonzero(scores > conf), scores.shape[1])
    if not every_class:
        which = np.flatnonzero(np.bincount(which))
        labels = scores[which].argmax(axis=1)
    values = scores[which, labels]
    order = np.argsort(-values, kind="stable")[: max(len(boxes), _CANDIDATES)]
    ranked = Detections(boxes[which[order]], values[order], labels[order])
    return ranked[nms(ranked.boxes, ranked.labels, iou)]


def detections(
    boxes: np.ndarray, scores: np.ndarray, sizes: Sequence[tuple[int, int]], conf: float, iou: float, every_class: bool
) -> list[Detections]:
    """(N, K, 4) unit corners and (N, K, C) scores as pixels of images of these (width, height), clipped after NMS."""
    results = []
    for corners, values, size in zip(boxes, scores, sizes):
        kept = survivors(corners, values, conf, iou, every_class)
        found = Detections(kept.boxes.clip(0, 1) * np.tile(size, 2), kept.scores, kept.labels)
        results.append(found[area(found.boxes) > 0])
    return results
