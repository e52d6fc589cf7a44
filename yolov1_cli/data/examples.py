"""Samples as the arrays that a network takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from yolov1_cli.annotations import Sample
from yolov1_cli.config import Config
from yolov1_cli.data.coverage import unit_boxes
from yolov1_cli.data.features import FeatureCache
from yolov1_cli.errors import YoloError
from yolov1_cli.grid import Grid
from yolov1_cli.images import read_image, stretch

if TYPE_CHECKING:
    from yolov1_cli.data.augment import Augmenter


class Inputs(NamedTuple):
    indices: list[int]
    values: np.ndarray  # (N, H, W, 3) uint8 pixels, or (N, row size) float16 cached features
    faults: dict[int, str]  # by index, why an image did not decode; its pixels are blank


class Batch(NamedTuple):
    inputs: Inputs
    targets: np.ndarray  # (N, S, S, 5)
    mirrored: np.ndarray  # (N,) bool: cached features that are to be flipped left to right, as their targets are


@dataclass
class Source:
    """Gives images at the input size, keeping up to `memory` bytes of them, or their features once those are cached."""

    samples: Sequence[Sample]
    size: int
    memory: float = 0
    cache: FeatureCache | None = None
    _kept: dict[int, np.ndarray] = field(default_factory=dict)

    def load(self, indices: list[int]) -> Inputs:
        if self.cache:
            rows = [row for index in indices if (row := self.cache.read(self.samples[index].path)) is not None]
            if len(rows) == len(indices):
                return Inputs(indices, np.stack(rows), {})
        pixels, faults = np.zeros((len(indices), self.size, self.size, 3), np.uint8), {}
        for position, index in enumerate(indices):
            try:
                pixels[position] = self._image(index)
            except YoloError as error:
                faults[index] = str(error)
        return Inputs(indices, pixels, faults)

    def _image(self, index: int) -> np.ndarray:
        if (image := self._kept.get(index)) is None:
            image = stretch(read_image(self.samples[index].path, (self.size, self.size)), self.size, self.size)
            if not self.cache and (len(self._kept) + 1) * image.nbytes <= self.memory:
                self._kept[index] = image
        return image


class Examples:
    """Training batches by (epoch, indices). What is random in a sample depends on (seed, epoch, index) alone."""

    def __init__(self, source: Source, grid: Grid, config: Config) -> None:
        self.source, self.grid, self.config = source, grid, config
        self.augmenter: Augmenter | None = None
        if not source.cache:
            from yolov1_cli.data import augment  # albumentations is slow to import

            self.augmenter = augment.Augmenter(config.augment)

    def __getitem__(self, key: tuple[int, list[int]]) -> Batch:
        epoch, indices = key
        inputs, targets, mirrored = self.source.load(indices), [], np.zeros(len(indices), bool)
        for position, index in enumerate(indices):
            random = np.random.default_rng((self.config.train.seed, epoch, index))
            boxes, labels = unit_boxes(self.source.samples[index])
            # As in Darknet, chance decides which of two objects in a cell keeps it.
            order = random.permutation(0 if index in inputs.faults else len(labels))
            boxes, labels = boxes[order], labels[order]
            if self.augmenter:
                seed = int(random.integers(2**63))
                inputs.values[position], boxes, labels = self.augmenter(inputs.values[position], boxes, labels, seed)
            elif random.random() < self.config.augment.flip:
                mirrored[position], boxes = True, boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (1, 0, 1, 0)
            targets.append(self.grid.encode(boxes, labels, self.config.loss.neighbours))
        return Batch(inputs, np.stack(targets), mirrored)
