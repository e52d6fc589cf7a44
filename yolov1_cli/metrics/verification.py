"""Checking our COCO figures against pycocotools."""

import io
import json
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from yolov1_cli.annotations import coco_document, summarise
from yolov1_cli.annotations.coordinates import from_coco
from yolov1_cli.annotations.draft import flag
from yolov1_cli.annotations.records import CocoSource, Dataset, Sample
from yolov1_cli.boxes import Detections
from yolov1_cli.errors import YoloError
from yolov1_cli.metrics.saved.lookup import coco_source
from yolov1_cli.metrics.saved.rows import id_text, read_json_text
from yolov1_cli.metrics.scores import Scores
from yolov1_cli.metrics.tables import image_order, join_detections, stated_sizes

TOLERANCE = 1e-9
Entries = list[dict[str, Any]]


def verify(
    dataset: Dataset, split_name: str, samples: Sequence[Sample], detections: Sequence[Detections], scores: Scores
) -> dict[str, Any]:
    """Run pycocotools on the same detections, and on the original COCO file where the split has one.

    Returns its twelve figures as "coco", and the largest "difference" from `scores`. Raises YoloError if they differ.
    """
    order = image_order(samples)
    samples = [samples[index] for index in order]
    source = coco_source(dataset, split_name)
    original = _original(source, samples, dataset.classes) if source else None
    truth = _converted(samples, dataset.classes) if original is None else original
    results = _results([detections[index] for index in order])
    figures = dict(zip(scores.coco, _pycocotools(truth, results, len(samples), len(dataset.classes))))
    name = max(figures, key=lambda name: abs(figures[name] - scores.coco[name]))
    difference = abs(figures[name] - scores.coco[name])
    if difference > TOLERANCE:
        path = source.path if source else dataset.source
        message = f"{path}: pycocotools gives {name} {figures[name]:.9f} where we give {scores.coco[name]:.9f}."
        if original and (repairs := _repairs(dataset, path, original, samples)):
            heading = "It reads the file as it is, while loading made these repairs. Correct them in the file:"
            raise YoloError("\n".join([f"{message} {heading}", *repairs]))
        raise YoloError(f"{message} No repair to the labels explains it. Please report this as a bug.")
    return {"coco": figures, "difference": difference}


def _repairs(dataset: Dataset, path: Path, original: Entries, samples: Sequence[Sample]) -> list[str]:
    """The file's warnings, and the clipping that loading does without one."""
    repairs = summarise(warning for warning in dataset.warnings if warning.path == path)
    owners = [samples[entry["image_id"] - 1] for entry in original]
    boxes = from_coco(np.array([entry["bbox"] for entry in original]))
    limits = np.array([(sample.width, sample.height) * 2 for sample in owners])
    if len(outside := np.flatnonzero(((boxes < 0) | (boxes > limits)).any(axis=1))):
        repairs.append(
            f"boxes clipped to their image ({len(outside):,}), such as one in {owners[outside[0]].path.name}"
        )
    return repairs


def _original(source: CocoSource, samples: Sequence[Sample], classes: Sequence[str]) -> Entries | None:
    """The file's own boxes, areas and crowd flags, with images and classes counted from 1 in the order given.

    None when classes were renamed, merged or dropped after loading: the file then describes other data.
    """
    path = source.path
    document = json.loads(read_json_text(path))
    names = {id_text(item["id"]): str(item["name"]).strip() for item in document["categories"]}
    used = {names[id_text(item["category_id"])] for item in document["annotations"]}
    if used - source.category_ids.keys() or any(names[str(id)] != name for name, id in source.category_ids.items()):
        return None
    images = {str(sample.id): number for number, sample in enumerate(samples, 1)}
    numbers = {name: number for number, name in enumerate(classes, 1)}
    entries = []
    for index, item in enumerate(document["annotations"]):
        if image := images.get(id_text(item["image_id"])):
            if not item.get("bbox"):
                raise YoloError(f"{path}: annotations[{index}] has no `bbox`, which pycocotools needs. Omit --verify.")
            box, area = list(map(float, item["bbox"])), item.get("area")
            area = area if isinstance(area, int | float) else box[2] * box[3]
            category, crowd = numbers[names[id_text(item["category_id"])]], int(flag(item.get("iscrowd", 0)))
            entries.append({"image_id": image, "category_id": category, "bbox": box, "area": area, "iscrowd": crowd})
    return entries


def _converted(samples: Sequence[Sample], classes: Sequence[str]) -> Entries:
    numbered = [replace(sample, id=number) for number, sample in enumerate(samples, 1)]
    entries: Entries = coco_document(numbered, classes)["annotations"]
    stated = ((sample, box) for sample in samples for box in _stated(sample.boxes))
    for entry, (sample, box) in zip(entries, stated):
        entry.update(bbox=box, area=box[2] * box[3] if sample.areas is None else entry["area"])
    return entries


def _results(detections: Sequence[Detections]) -> Entries:
    found, images = join_detections(detections)
    return [
        {"image_id": image + 1, "category_id": label + 1, "bbox": box, "score": score}
        for image, label, box, score in zip(
            images.tolist(), found.labels.tolist(), _stated(found.boxes), found.scores.tolist()
        )
    ]


def _stated(boxes: np.ndarray) -> list[list[float]]:
    return np.hstack([boxes[:, :2], stated_sizes(boxes)]).tolist()


def _pycocotools(truth: Entries, results: Entries, images: int, classes: int) -> list[float]:
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    with redirect_stdout(io.StringIO()):
        labels = COCO()
        labels.dataset = {
            "images": [{"id": number} for number in range(1, images + 1)],
            "categories": [{"id": number} for number in range(1, classes + 1)],
            # An id of 0 would read as "no match", and a repeated one would hide an object.
            "annotations": [entry | {"id": number} for number, entry in enumerate(truth, 1)],
        }
        labels.createIndex()
        run = COCOeval(labels, labels.loadRes(results) if results else COCO(), "bbox")  # it cannot load an empty list
        run.evaluate()
        run.accumulate()
        run.summarize()
    return run.stats.tolist()
