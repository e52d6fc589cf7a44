"""Augmentation, through albumentations. The only module that imports it."""

import os
from typing import Any

import cv2
import numpy as np

from yolov1_cli.config import AugmentConfig

os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")
import albumentations as A


class ScaleHSV(A.ImageOnlyTransform):
    """Multiplies or divides saturation and value, as the paper does. Albumentations' own transform adds to them."""

    def __init__(self, saturation: float, exposure: float, hue: float) -> None:
        super().__init__(p=float(saturation > 1 or exposure > 1 or hue > 0))
        self.saturation, self.exposure, self.hue = saturation, exposure, hue

    def get_params(self) -> dict[str, np.ndarray]:
        random, levels = self.py_random, np.arange(256)
        hues = np.round(levels + random.uniform(-self.hue, self.hue) * 180) % 180
        factors = [random.uniform(1, most) ** random.choice((1, -1)) for most in (self.saturation, self.exposure)]
        table = np.column_stack([hues, *(levels * factor for factor in factors)])
        return {"table": table.round().clip(0, 255).astype(np.uint8)[None]}

    def apply(self, img: np.ndarray, table: np.ndarray, **params: Any) -> np.ndarray:
        return cv2.cvtColor(cv2.LUT(cv2.cvtColor(img, cv2.COLOR_RGB2HSV), table), cv2.COLOR_HSV2RGB)


class Augmenter:
    """Changes an image and its boxes, which are corners in 0..1. The result depends on `seed` alone."""

    def __init__(self, config: AugmentConfig) -> None:
        scale, shift = (1 - config.scale, 1 + config.scale), (-config.shift, config.shift)
        moves = float(config.scale > 0 or config.shift > 0)
        self.pipeline = A.Compose(
            [
                # A constant border: albumentations would mirror the boxes along with a reflected one.
                A.Affine(scale={"x": scale, "y": scale}, translate_percent={"x": shift, "y": shift}, fill=114, p=moves),
                A.HorizontalFlip(p=config.flip),
                A.VerticalFlip(p=config.flip_vertical),
                ScaleHSV(config.saturation, config.exposure, config.hue),
            ],
            A.BboxParams(
                "albumentations",
                min_visibility=config.min_visible,
                clip=True,
                filter_invalid_bboxes=True,
                check_each_transform=False,
            ),
            strict=True,
        )

    def __call__(
        self, image: np.ndarray, boxes: np.ndarray, labels: np.ndarray, seed: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        self.pipeline.set_random_seed(seed)
        # `set_random_seed` gives every transform the same stream, which would tie the two flips together.
        self.pipeline.set_random_state(self.pipeline.random_generator, self.pipeline.py_random)
        result = self.pipeline(image=image, bboxes=np.column_stack([boxes, labels]).astype(np.float32))
        rows = np.asarray(result["bboxes"], np.float64).reshape(-1, 5)
        return result["image"], rows[:, :4], rows[:, 4].astype(np.int64)
