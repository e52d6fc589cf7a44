"""Writing COCO, in the form that pycocotools scores rightly."""

import json
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np

from yolov1_cli.annotations.coordinates import to_coco
from yolov1_cli.annotations.output import Output
from yolov1_cli.annotations.records import Dataset, Sample


def coco_document(
    samples: Sequence[Sample],
    classes: Sequence[str],
    category_ids: Mapping[str, int | str] | None = None,
    decimals: int | None = None,
) -> dict[str, Any]:
    """The COCO dict of some samples: `images[i]` is `samples[i]`, and `categories[c]` is `classes[c]`.

    Own ids are kept where pycocotools can score with them, and otherwise count from 1. A stem such as `000012`
    is the id 12. Boxes are exact unless `decimals` is given.
    """
    image_ids, class_ids = _image_ids(samples), _category_ids(classes, category_ids or {})
    return {
        "info": {"description": "Written by yolov1"},
        "licenses": [],
        "images": [
            {"id": own, "file_name": sample.path.name, "width": sample.width, "height": sample.height}
            for own, sample in zip(image_ids, samples)
        ],
        "annotations": _annotations(samples, image_ids, class_ids, decimals) if samples else [],
        "categories": [{"id": own, "name": name} for own, name in zip(class_ids, classes)],
    }


def write_coco(dataset: Dataset, output: Output) -> None:
    """`annotations/instances_<split>.json`, with the images in `images/<split>`."""
    for split, samples in dataset.splits.items():
        source = dataset.coco.get(split) or next(iter(dataset.coco.values()), None)
        document = coco_document(samples, dataset.classes, source.category_ids if source else None, decimals=6)
        for image, name in zip(document["images"], output.place_images(samples, "images", split)):
            image["file_name"] = name
        for category in document["categories"]:
            category["supercategory"] = source.supercategories.get(category["name"], "") if source else ""
        if dataset.format == "coco":
            changed = sum(str(image["id"]) != str(sample.id) for image, sample in zip(document["images"], samples))
            output.losses["image ids replaced, as they clashed"] += changed
            changed = sum(own not in ("", item["id"]) for own, item in zip(_own_ids(samples), document["annotations"]))
            output.losses["annotation ids replaced, as pycocotools needs distinct numbers from 1"] += changed
        output.note_unlabelled(samples)
        text = json.dumps(document, separators=(",", ":"), check_circular=False)
        (output.folder("annotations") / f"instances_{split}.json").write_text(text, encoding="ascii")


def _image_ids(samples: Sequence[Sample]) -> Sequence[int | str]:
    own = [sample.id for sample in samples]
    if all(str(value).isdecimal() and len(str(value)) < 16 for value in own):
        own = [int(value) for value in own]
    elif any(sample.annotation_ids is None for sample in samples):  # stems, not a COCO file's ids
        own = []
    elif len(set(map(type, own))) > 1:  # pycocotools sorts them
        own = list(map(str, own))
    return own if len(set(own)) == len(samples) else range(1, len(samples) + 1)


def _category_ids(classes: Sequence[str], own: Mapping[str, int | str]) -> list[int | str]:
    fresh = count(max((int(value) for value in own.values() if str(value).isdecimal()), default=0) + 1)
    ids = [own[name] if name in own else next(fresh) for name in classes]
    return ids if len(set(map(type, ids))) <= 1 else list(map(str, ids))


def _own_ids(samples: Sequence[Sample]) -> list[int | str]:
    return [own for sample in samples for own in sample.annotation_ids or [""] * len(sample.labels)]


def _annotations(
    samples: Sequence[Sample], image_ids: Sequence[int | str], class_ids: list[int | str], decimals: int | None
) -> list[dict[str, Any]]:
    boxes = to_coco(np.concatenate([sample.boxes for sample in samples]))
    counts = [len(sample.labels) for sample in samples]
    areas = boxes[:, 2] * boxes[:, 3]
    if decimals is not None:
        boxes, areas = boxes.round(decimals), areas.round(decimals)
    if own_areas := [sample.areas for sample in samples if sample.areas is not None]:
        areas[np.repeat([sample.areas is not None for sample in samples], counts)] = np.concatenate(own_areas)
    ids: Sequence[int | str] = _own_ids(samples)
    if len({own for own in ids if isinstance(own, int) and own > 0}) < len(ids):  # pycocotools takes 0 for "no match"
        ids = range(1, len(ids) + 1)
    labels, crowd, difficult = (
        np.concatenate([getattr(sample, name) for sample in samples]).astype(np.int64).tolist()
        for name in ("labels", "crowd", "difficult")
    )
    owners = (own for own, number in zip(image_ids, counts) for _ in range(number))
    details = (item for sample, number in zip(samples, counts) for item in sample.details or [{}] * number)
    return [
        {
            "id": own,
            "image_id": image,
            "category_id": class_ids[label],
            "bbox": box,
            "area": area,
            "iscrowd": is_crowd,
            "difficult": is_difficult,
            **extra,
        }
        for own, image, label, box, area, is_crowd, is_difficult, extra in zip(
            ids, owners, labels, boxes.tolist(), areas.tolist(), crowd, difficult, details
        )
    ]
