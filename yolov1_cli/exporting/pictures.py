"""The images that an export is calibrated and checked on."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from yolov1_cli import runs
from yolov1_cli.annotations import Sample, require_images
from yolov1_cli.config import DataConfig, load_config
from yolov1_cli.data.examples import Source
from yolov1_cli.data.splits import open_dataset, sample_names
from yolov1_cli.errors import Progress, YoloError, log
from yolov1_cli.images import Sizing, stretch


def training_images(weights: Path, data: Path | None, progress: Progress) -> list[Sample]:
    """The training split of `data` or of the weights' run, in a seeded random order; empty if neither is at hand.

    Whatever the run validated on is left out.
    """
    run = runs.run_of(weights)
    settings = load_config(run / runs.CONFIG).data if run else DataConfig()
    if data and not (settings.path and data.resolve() == settings.path.resolve()):
        settings = DataConfig(path=data)
    if not (data or (settings.path and settings.path.exists())):
        return []
    dataset = open_dataset(settings, progress)
    split = settings.train or next((name for name in ("train", "trainval") if name in dataset.splits), None)
    samples = dataset.split(split) if split else []
    held_out = set(runs.read_images(run).validation)
    samples = [sample for sample, name in zip(samples, sample_names(dataset, samples)) if name not in held_out]
    if not samples:
        raise YoloError(
            f"{dataset.source}: has no training images, and an export never looks at those of val or test. "
            "Give --data with a train split."
        )
    require_images(samples)
    return [samples[index] for index in np.random.default_rng(0).permutation(len(samples))]


def read_pictures(samples: list[Sample], sizing: Sizing) -> Iterator[np.ndarray]:
    """Each as (1, H, W, 3) uint8. One that does not decode is named and skipped, unless none does."""
    source, faults = Source(samples, sizing), 0
    for index in range(len(samples)):
        inputs = source.load([index])
        faults += len(inputs.faults)
        if faults == len(samples):
            raise YoloError(inputs.faults[index])
        if inputs.faults:
            log.warning(inputs.faults[index])
        else:
            yield inputs.values


def seeded_pictures(count: int, sizing: Sizing) -> np.ndarray:
    """(count, H, W, 3) uint8 blotches of colour, from coarse to fine."""
    random = np.random.default_rng(0)
    sides = np.geomspace(4, sizing.width, count).astype(int)
    blotches = (random.integers(256, size=(side, side, 3), dtype=np.uint8) for side in sides)
    return np.stack([stretch(picture, sizing.width, sizing.height) for picture in blotches])
