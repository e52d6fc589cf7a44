"""Ground truth and detections as COCO files, which every scorer reads."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.inputs.data import HEIGHT, WIDTH, class_names, random_boxes
from yolov1_cli import annotations, metrics
from yolov1_cli.annotations.coordinates import to_coco

_OBJECTS = 5


def from_voc(folder: str, limit: int | None) -> dict[str, Any]:
    """Convert VOC2007's test labels and a folder of devkit results. With no limit, `voc` has the originals."""
    originals = {"truth": f"{folder}/VOC2007", "detections": f"{folder}/detections"}
    dataset = annotations.load_dataset(originals["truth"])
    samples = dataset.splits["test"]
    found = metrics.read_detections(originals["detections"], dataset, "test", samples)
    truth = annotations.coco_document(samples[:limit], dataset.classes)
    results = [
        _result(image["id"], *row)
        for image, some in zip(truth["images"], found)
        for row in zip(some.labels.tolist(), to_coco(some.boxes).round(6).tolist(), some.scores.tolist())
    ]
    return _save("VOC2007 test", truth, results) | ({} if limit else {"voc": originals})


def generated(images: int, classes: int, each: int = 20) -> dict[str, Any]:
    """An image has `each` detections, scattered about its objects. A third of them take a random class."""
    random = np.random.default_rng(0)
    truth: dict[str, list[Any]] = {
        "images": [{"id": id, "file_name": f"{id}.jpg", "width": WIDTH, "height": HEIGHT} for id in range(images)],
        "categories": [{"id": id, "name": name} for id, name in enumerate(class_names(classes), 1)],
        "annotations": [],
    }
    results = []
    for image in range(images):
        boxes, labels = random_boxes(random, _OBJECTS), random.integers(classes, size=_OBJECTS)
        for label, box in zip(labels.tolist(), boxes.tolist()):
            entry = {"id": len(truth["annotations"]) + 1, "image_id": image, "category_id": label + 1, "bbox": box}
            truth["annotations"].append(entry | {"area": box[2] * box[3], "iscrowd": 0})
        near = random.integers(_OBJECTS, size=each)
        guesses = np.where(random.random(each) < 1 / 3, random.integers(classes, size=each), labels[near])
        moved = (boxes[near] + random.normal(0, 0.1, (each, 4)) * np.tile(boxes[near, 2:], 2)).round(2)
        results += [_result(image, *row) for row in zip(guesses.tolist(), moved.tolist(), random.random(each).tolist())]
    return _save(f"{classes} classes", truth, results)


def _result(image: int, label: int, box: list[float], score: float) -> dict[str, Any]:
    return {"image_id": image, "category_id": label + 1, "bbox": box, "score": score}


def _save(name: str, truth: dict[str, Any], results: list[dict[str, Any]]) -> dict[str, Any]:
    folder = Path(f"scoring-{len(truth['categories'])}-{len(truth['images'])}-{len(results)}")
    folder.mkdir()
    files = {"truth": f"{folder}/instances.json", "detections": f"{folder}/results.json"}
    Path(files["truth"]).write_text(json.dumps(truth))
    Path(files["detections"]).write_text(json.dumps(results))
    return {"title": f"{name}, {len(results):,} detections", "files": files}
