#!/usr/bin/env python3
"""Undo each departure from the paper in turn, train briefly, and score a hold-out of VOC2007 trainval.

Usage: scripts/departures.py VOCdevkit CACHE_FOLDER [PART_OF_A_ROW'S_NAME...]
"""

import sys
import tempfile

from yolov1_cli import load_config, train
from yolov1_cli.config import PAPER_LOSS

SHORT = {"train.epochs": 1.5, "train.val_every": 2, "data.val": "holdout", "data.holdout": 0.2}
RESNET = {"model.backbone": "resnet18.tv_in1k", "model.layers": [3, 4], "model.input_size": 160, "model.grid": 20}


def papers(*keys: str) -> dict[str, object]:
    return {f"loss.{key}": getattr(PAPER_LOSS, key) for key in keys}


UNDONE: dict[str, dict[str, object]] = {
    "nothing": {},
    "backbone: ImageNet's ResNet-18": RESNET,
    "head: linear, on a 7 x 7 grid": {"model.head": "linear", "model.grid": 7, "model.hidden": 1024, "train.lr": 0.001},
    "grid: 7 x 7": {"model.grid": 7},
    "no upsampling": {"model.upsample": False},
    "no dropout": {"model.dropout": 0},
    "box loss: squared": papers("box", "box_weight"),
    "confidence loss: squared": papers("confidence", "object_weight", "no_object_weight"),
    "class loss: squared": papers("classes", "class_weight"),
    "no neighbours": papers("neighbours"),
    "loss per image": papers("per"),
    "the whole loss, on raw outputs": {"model.outputs": "raw", "train.lr": 0.002},
    "optimiser: SGD": {"train.optimizer": "sgd", "train.lr": 0.05, "train.weight_decay": 0.0005},
    "schedule: steps": {"train.schedule": "steps"},
    "no clipping": {"train.clip": 0},
    "difficult objects left out": {"data.learn_difficult": False},
}
ADDED: dict[str, dict[str, object]] = {
    "added: all neighbours": {"loss.neighbours": "all"},
    "added: all neighbours, hourglass": {"loss.neighbours": "all", "model.hourglass": 2, "model.depth": 1},
}


def main(data: str, cache: str, *wanted: str) -> None:
    print("| undone | VOC2007 mAP | COCO AP |\n|---|---|---|")
    for name, changes in (UNDONE | ADDED).items():
        if not wanted or any(part in name for part in wanted):
            config = load_config("voc-fast.yaml", {"data.path": data, "train.cache_dir": cache, **SHORT, **changes})
            with tempfile.TemporaryDirectory() as folder:
                scores = train(config, folder).map
            assert scores
            print(f"| {name} | {100 * scores['voc07']:.1f} | {100 * scores['coco']:.1f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
