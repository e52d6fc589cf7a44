"""The demo dataset: generated shapes, so that a first run needs no download."""

import colorsys
from pathlib import Path

import cv2
import numpy as np
import yaml

from yolov1_cli.annotations.coordinates import to_yolo
from yolov1_cli.boxes import area, intersection
from yolov1_cli.files import atomic_folder
from yolov1_cli.images import stretch, write_image

CLASSES = ("circle", "square", "triangle")
SPLITS = {"train": 800, "val": 101}
IMAGE_SIDE = 128
SHAPE_SIDES = (22, 60)
_MOST_COVERED = 0.05  # of the smaller box's area


def write_shapes(folder: Path) -> None:
    """Write the same YOLO dataset every time, whole or not at all: one to three bright shapes a picture."""
    random = np.random.default_rng(0)
    with atomic_folder(folder) as scratch:
        for split, count in SPLITS.items():
            images, labels = scratch / "images" / split, scratch / "labels" / split
            images.mkdir(parents=True)
            labels.mkdir(parents=True)
            for index in range(count):
                boxes = _layout(random)
                kinds = random.integers(len(CLASSES), size=len(boxes))
                write_image(images / f"{index:04}.jpg", _paint(boxes, kinds, random))
                rows = np.column_stack([kinds, to_yolo(boxes, (IMAGE_SIDE, IMAGE_SIDE))]).tolist()
                (labels / f"{index:04}.txt").write_text("".join("{:.0f} {} {} {} {}\n".format(*row) for row in rows))
        description = {"names": list(CLASSES)} | {split: f"images/{split}" for split in SPLITS}
        (scratch / "data.yaml").write_text(yaml.safe_dump(description))


def _layout(random: np.random.Generator) -> np.ndarray:
    """(M, 4) square boxes on whole pixels that barely overlap."""
    while True:
        sides = random.integers(*SHAPE_SIDES, size=(random.integers(1, 4), 1), endpoint=True)
        origins = random.integers(IMAGE_SIDE - sides, size=(20, len(sides), 2), endpoint=True)
        tries = np.concatenate([origins, origins + sides], axis=-1).astype(float)
        covered = intersection(tries[:, :, None], tries[:, None]) / area(tries)[:, None]
        apart = (covered * (1 - np.eye(len(sides))) <= _MOST_COVERED).all(axis=(1, 2))
        if apart.any():
            return tries[apart.argmax()]


def _paint(boxes: np.ndarray, kinds: np.ndarray, random: np.random.Generator) -> np.ndarray:
    blotches = random.integers(10, 60, size=3) + random.integers(30, size=(4, 4, 3))
    picture = stretch(blotches.astype(np.uint8), IMAGE_SIDE, IMAGE_SIDE)
    for (left, top, right, bottom), kind in zip(boxes.astype(int), kinds):
        colour = 255 * np.array(colorsys.hsv_to_rgb(*random.uniform((0, 0.3, 0.85), (1, 0.85, 1))))
        patch = picture[top:bottom, left:right]
        patch[:] = patch + _coverage(CLASSES[kind], right - left)[..., None] * (colour - patch)
    return picture


def _coverage(shape: str, side: int) -> np.ndarray:
    """(side, side): how much of each pixel a shape covers when it touches all four edges of its box."""
    x = (np.arange(4 * side) + 0.5) / (2 * side) - 1
    y = x[:, None]
    if shape == "circle":
        inside = x**2 + y**2 <= 1
    elif shape == "triangle":
        inside = 2 * abs(x) <= y + 1
    else:
        return np.ones((side, side))
    return cv2.resize(inside.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA)
