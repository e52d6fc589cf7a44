"""Random scenes, and slow scorers that share no code with the package."""

import contextlib
import io
from fractions import Fraction
from pathlib import Path

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from yolov1_cli.annotations.records import Sample
from yolov1_cli.boxes import Detections


def sample(boxes, labels=None, difficult=None, crowd=None, id="a", areas=None):
    boxes = np.array(boxes, float).reshape(-1, 4)
    labels, difficult, crowd = (
        np.zeros(len(boxes), kind) if values is None else np.array(values, kind)
        for values, kind in ((labels, np.int64), (difficult, bool), (crowd, bool))
    )
    return Sample(Path(f"{id}.jpg"), 640, 480, boxes, labels, difficult, crowd, id, areas=areas)


def found(boxes, scores, labels=None):
    labels = np.zeros(len(scores), np.int64) if labels is None else np.array(labels, np.int64)
    return Detections(np.array(boxes, float).reshape(-1, 4), np.array(scores, float), labels)


def corners(xywh):
    return np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])


class Scene:
    """Boxes on a coarse grid and few distinct scores: ties, exact thresholds and exact size limits are common.

    `shift` moves the boxes off whole numbers, where corners and sizes round differently.
    """

    def __init__(self, seed, images=5, classes=3, objects=9, detections=30, shift=0.0, text_ids=False):
        random = np.random.default_rng(seed)
        self.classes = [f"class {label}" for label in range(classes)]
        self.samples, self.detections, self.annotations, self.results = [], [], [], []

        def draw(count):
            places = random.integers(0, 3, (count, 2)) * 8 + shift
            sizes = random.choice([16, 24, 32, 40, 64, 96, 128], (count, 1)) + 8 * random.integers(0, 2, (count, 2))
            return np.hstack([places, sizes]).round(2), random.integers(0, classes, count)

        for number in random.permutation(200)[:images].tolist():
            id = str(number) if text_ids else number
            boxes, labels = draw(random.integers(objects + 1))
            difficult, crowd = random.random((2, len(boxes))) < 0.15
            areas = boxes[:, 2] * boxes[:, 3] * random.choice([1, 0.5], len(boxes))
            self.samples.append(sample(corners(boxes), labels, difficult, crowd, id, areas))
            self.samples[-1].annotation_ids = [""] * len(boxes)  # as from a COCO file
            for box, label, is_crowd, area in zip(boxes.tolist(), labels.tolist(), crowd.tolist(), areas.tolist()):
                entry = {"image_id": id, "category_id": label, "bbox": box, "iscrowd": int(is_crowd), "area": area}
                self.annotations.append(entry | {"id": len(self.annotations) + 1})
            boxes, labels = draw(random.integers(1, detections + 1))
            scores = random.integers(1, 12, len(boxes)) / 12
            self.detections.append(found(corners(boxes), scores, labels))
            for box, label, score in zip(boxes.tolist(), labels.tolist(), scores.tolist()):
                self.results.append({"image_id": id, "category_id": label, "bbox": box, "score": score})

    def document(self):
        return {
            "info": {},
            "images": [{"id": s.id, "file_name": s.path.name, "width": 640, "height": 480} for s in self.samples],
            "categories": [{"id": label, "name": name} for label, name in enumerate(self.classes)],
            "annotations": self.annotations,
        }


def pycocotools(document, results):
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = document
        truth.createIndex()
        run = COCOeval(truth, truth.loadRes(results), "bbox")
        run.evaluate()
        run.accumulate()
        run.summarize()
    return run


def _overlap(a, b):
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def devkit_outcomes(samples, detections, label):
    """(score, is a true positive) of each detection that counts, best first, and the number of objects."""
    rows = [
        (score, truth, box)
        for truth, image in sorted(zip(samples, detections), key=lambda pair: pair[0].id)
        for box, score in zip(image.boxes[image.labels == label].tolist(), image.scores[image.labels == label])
    ]
    claimed, outcomes = set(), []
    for score, truth, box in sorted(rows, key=lambda row: -row[0]):
        best, nearest = 0, None
        for index in np.flatnonzero(truth.labels == label):
            if (overlap := _overlap(box, truth.boxes[index].tolist())) > best:
                best, nearest = overlap, index
        if best < 0.5:
            outcomes.append((score, False))
        elif not (truth.difficult[nearest] or truth.crowd[nearest]):
            outcomes.append((score, (truth.id, nearest) not in claimed))
            claimed.add((truth.id, nearest))
    return outcomes, sum(int(((s.labels == label) & ~s.difficult & ~s.crowd).sum()) for s in samples)


def devkit(samples, detections, label):
    """11-point and area AP."""
    outcomes, total = devkit_outcomes(samples, detections, label)
    if total == 0:
        return None, None
    hits, curve = 0, []
    for count, (_, hit) in enumerate(outcomes, 1):
        hits += hit
        curve.append((Fraction(hits, total), hits / count))

    def best_from(level):
        return max((precision for recall, precision in curve if recall >= level), default=0)

    return (
        sum(best_from(Fraction(step, 10)) for step in range(11)) / 11,
        sum(best_from(Fraction(step, total)) for step in range(1, total + 1)) / total,
    )
