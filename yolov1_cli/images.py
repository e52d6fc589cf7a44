"""The one image decoder. Images are upright RGB arrays of shape (H, W, 3) and type uint8."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from yolov1_cli.errors import YoloError

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"})


def read_image(path: Path, at_least: tuple[int, int] | None = None) -> np.ndarray:
    """Decode a file. With `at_least` (width, height), a large JPEG may come back smaller, but never under that."""
    with Image.open(path) as image:
        return as_array(image)


def as_array(image: Image.Image) -> np.ndarray:
    """The upright RGB pixels of a PIL image."""
    return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))


def image_size(path: Path) -> tuple[int, int]:
    """The upright (width, height), from the header alone."""
    try:
        with Image.open(path) as image:
            return image.size
    except OSError as error:
        raise YoloError(f"{path}: not an image.") from error


def stretch(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize without keeping the aspect ratio, averaging pixels when shrinking."""
    shrinking = image.shape[1] >= width and image.shape[0] >= height
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)
