"""Writing YOLO labels in the Ultralytics layout: `data.yaml`, `images/<split>` and `labels/<split>`."""

from typing import Any

import yaml

from yolov1_cli.annotations.coordinates import to_yolo
from yolov1_cli.annotations.output import Output
from yolov1_cli.annotations.records import Dataset, Sample
from yolov1_cli.errors import log

_ROW = "{} {:.8f} {:.8f} {:.8f} {:.8f}\n"


def write_yolo(dataset: Dataset, output: Output) -> None:
    """An image that had no label file gets none; one with no objects gets an empty file."""
    for split, samples in dataset.splits.items():
        names = output.place_images(samples, "images", split)
        files = {f"{name.rpartition('.')[0]}.txt": sample for sample, name in zip(samples, names) if sample.labelled}
        output.write_labels(output.folder("labels", split), files, _rows)
        output.losses["crowd boxes, left out"] += sum(int(sample.crowd.sum()) for sample in samples)
        difficult = sum(int((sample.difficult & ~sample.crowd).sum()) for sample in samples)
        output.losses["difficult flags, whose boxes are written as ordinary ones"] += difficult
        details = sum(bool(item) for sample in samples for item in sample.details or [])
        output.losses["objects' pose, truncated or occluded marks"] += details
    (output.root / "data.yaml").write_bytes(
        yaml.safe_dump(_config(dataset), sort_keys=False, allow_unicode=True).encode()
    )


def _rows(sample: Sample) -> str:
    numbers = to_yolo(sample.boxes, (sample.width, sample.height)).tolist()
    rows = zip(sample.labels.tolist(), numbers, sample.crowd.tolist())
    return "".join(_ROW.format(label, *box) for label, box, crowd in rows if not crowd)


def _config(dataset: Dataset) -> dict[str, Any]:
    """Ultralytics demands `train` and `val`, so a missing one points at another split. Test is never trained on."""
    folders = {split: f"images/{split}" for split in dataset.splits}
    train = next((folder for split, folder in folders.items() if split not in ("val", "test")), None)
    required = {"train": train, "val": train or next(iter(folders.values()))}
    if train and "val" not in folders:
        log.warning(
            f"there is no val split, so data.yaml's val is {train}, and other tools will validate on the images "
            "they train on. To pool all images and cut one, add --split train=0.9,val=0.1"
        )
    return {**required, **folders, "nc": len(dataset.classes), "names": dict(enumerate(dataset.classes))}
