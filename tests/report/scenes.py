"""Inputs for reports."""

import numpy as np
from metrics.references import found, sample

from yolov1_cli import load_config
from yolov1_cli.metrics import diagnose


def history(scores=(0.3, 0.5, 0.5), losses=None):
    """An epoch for each AP50, or None where there was no validation."""
    return [
        {"epoch": epoch, "seconds": 20.0 * epoch, "loss": loss, "terms": {"box": loss} if loss else {}}
        | ({} if score is None else {"map": {"voc07": score, "voc12": score, "coco": score / 2}})
        for epoch, (score, loss) in enumerate(zip(scores, losses or 1 / np.arange(1, len(scores) + 1)), 1)
    ]


def settings(**changes):
    values = {"data.path": "pets", "model.input_size": 224, "model.grid": 7, "train.lr": 0.01, "train.epochs": 3}
    return load_config(None, values | {key.replace("_", ".", 1): value for key, value in changes.items()}).flat()


def diagnosis(boxes, guesses, labels=None, guessed=None, classes=("cat", "dog"), images=60, grid=7):
    """Many images alike, whose files are absent."""
    samples = [sample(boxes, labels, id=number) for number in range(images)]
    return diagnose(samples, [found(guesses, np.linspace(0.9, 0.5, len(guesses)), guessed)] * images, classes, grid)
