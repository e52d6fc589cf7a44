"""Samples as the arrays that a network takes."""

import os
import zlib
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
from yolov1_cli.images import Sizing

if TYPE_CHECKING:
    from yolov1_cli.data.augment import Augmenter


class Inputs(NamedTuple):
    indices: list[int]
    values: np.ndarray  # (N, H, W, 3) pixels of the sizing's type, or (N, row size) float16 cached features
    faults: dict[int, str]  # by index, why an image did not decode; its pixels are blank
    views: list[str]  # under which each image's features are cached


class Batch(NamedTuple):
    inputs: Inputs
    targets: np.ndarray  # (N, S, S, 7)
    mirrored: np.ndarray  # (N,) bool: cached features that are to be flipped left to right, as their targets are


@dataclass
class Source:
    """Gives images at the input size, keeping up to `memory` bytes of them, or their features once those are cached."""

    samples: Sequence[Sample]
    size: Sizing | int  # or the side of a square
    memory: float = 0
    cache: FeatureCache | None = None
    _kept: dict[int, np.ndarray] = field(default_factory=dict)

    @property
    def sizing(self) -> Sizing:
        return self.size if isinstance(self.size, Sizing) else Sizing(self.size, self.size)

    def load(self, indices: list[int], views: list[str] | None = None) -> Inputs:
        views = views or [""] * len(indices)
        if self.cache:
            found = (self.cache.read(self.samples[index].path, view) for index, view in zip(indices, views))
            if len(rows := [row for row in found if row is not None]) == len(indices):
                return Inputs(indices, np.stack(rows), {}, views)
        pixels: np.ndarray = np.zeros((len(indices), *self.sizing.shape), self.sizing.dtype)
        faults = {}
        for position, index in enumerate(indices):
            try:
                pixels[position] = self._image(index)
            except YoloError as error:
                faults[index] = str(error)
        return Inputs(indices, pixels, faults, views)

    def _image(self, index: int) -> np.ndarray:
        if (image := self._kept.get(index)) is None:
            image = self.sizing.apply(self.sizing.read(self.samples[index].path))
            if not self.cache and (len(self._kept) + 1) * image.nbytes <= self.memory:
                self._kept[index] = image
        return image


class Examples:
    """Training batches by (epoch, indices). What is random in a sample depends on (seed, epoch, index) alone.

    With a cache, an image goes round its `train.views` views: itself, and augmented versions that never change.
    """

    def __init__(self, source: Source, grid: Grid, config: Config) -> None:
        self.source, self.grid, self.config = source, grid, config
        self.views = config.train.views or 1
        self.augmenter: Augmenter | None = None
        if not source.cache or self.views > 1:
            from yolov1_cli.data import augment  # albumentations is slow to import

            self.augmenter = augment.Augmenter(config.augment)

    def __getitem__(self, key: tuple[int, list[int]]) -> Batch:
        epoch, indices = key
        seeds = [self._view_seed(epoch, index) for index in indices]
        inputs = self.source.load(indices, [f"{seed} {self.config.augment}" if seed else "" for seed in seeds])
        targets, mirrored = [], np.zeros(len(indices), bool)
        for position, (index, seed) in enumerate(zip(indices, seeds)):
            random = np.random.default_rng((self.config.train.seed, epoch, index))
            boxes, labels = unit_boxes(self.source.samples[index])
            # As in Darknet, chance decides which of two objects in a cell keeps it.
            order = random.permutation(0 if index in inputs.faults else len(labels))
            boxes, labels = boxes[order], labels[order]
            if self.augmenter and (seed or not self.source.cache):
                seed = seed or int(random.integers(2**63))
                if inputs.values.dtype == np.uint8:
                    image, boxes, labels = self.augmenter(inputs.values[position], boxes, labels, seed)
                    inputs.values[position] = image
                else:  # the features are cached, so only the boxes have to move
                    blank = np.zeros(self.source.sizing.shape, np.uint8)
                    _, boxes, labels = self.augmenter(blank, boxes, labels, seed)
            if self.source.cache and random.random() < self.config.augment.flip:
                mirrored[position], boxes = True, boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (1, 0, 1, 0)
            targets.append(self.grid.encode(boxes, labels, self.config.loss.neighbours or 0))
        return Batch(inputs, np.stack(targets), mirrored)

    def _view_seed(self, epoch: int, index: int) -> int:
        """0 for the image as it is. It follows the file's name, so that runs on other splits can share a cache."""
        view = (epoch + index) % self.views if self.source.cache else 0
        name = zlib.crc32(os.fsencode(self.source.samples[index].path.name))
        return view and int(np.random.default_rng((self.config.train.seed, view, name)).integers(1, 2**63))
