"""Labelled boxes on a picture."""

import colorsys
import math
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image

from yolov1_cli.report.lettering import legible, lettering

Colour = tuple[int, int, int]

_GOLDEN = (3 - math.sqrt(5)) / 2  # steps of this length round the hue circle keep any run of classes far apart
_CROWD = 15  # with more boxes than this, text and lines get finer


def class_colour(label: int) -> Colour:
    """The RGB colour of a class, the same in every picture."""
    saturation, value = ((0.88, 0.88), (0.5, 1.0), (0.95, 0.62))[label // 7 % 3]
    red, green, blue = colorsys.hsv_to_rgb((0.61 + label * _GOLDEN) % 1, saturation, value)
    return round(255 * red), round(255 * green), round(255 * blue)


def draw_boxes(
    rgb: np.ndarray,
    boxes: np.ndarray,
    labels: np.ndarray,
    classes: Sequence[str],
    scores: np.ndarray | None = None,
) -> np.ndarray:
    """A copy of an (H, W, 3) picture with (K, 4) pixel corners outlined and named.

    Captions stay inside the picture and never cover each other. The highest scores are placed first, and a box with
    no room left keeps only its colour. A name that no installed font can write appears as `#` and its class number.
    """
    picture = np.array(rgb, order="C")
    height, width = picture.shape[:2]
    scale = math.sqrt(width * height) * (0.75 if len(boxes) > _CROWD else 1)
    line, text_size = max(1, round(scale / 220)), max(10, round(scale / 32))

    order = np.arange(len(boxes)) if scores is None else np.argsort(-np.asarray(scores), kind="stable")
    corners = np.reshape(boxes, (-1, 4))[order].round().clip(0, [width, height] * 2).astype(int).tolist()
    ranked = np.asarray(labels)[order].tolist()
    for box, label in zip(corners[::-1], ranked[::-1]):
        _outline(picture, box, class_colour(label), line)

    taken = np.zeros((height, width), bool)
    for index, box, label in zip(order, corners, ranked):
        caption = _tile(*legible(classes[label], label), label, text_size)
        if scores is not None:
            caption = np.hstack([caption, _tile(f"{scores[index]:.2f}", None, label, text_size)])
        _place(picture, taken, caption[:height, :width], box)
    return picture


def _outline(picture: np.ndarray, box: list[int], colour: Colour, line: int) -> None:
    """Draw a frame inside the box, so that one at the picture's edge keeps its full width."""
    left, top = box[:2]
    right, bottom = max(left, box[2] - 1), max(top, box[3] - 1)
    for inset in range(min(line, (right - left) // 2 + 1, (bottom - top) // 2 + 1)):
        cv2.rectangle(picture, (left + inset, top + inset), (right - inset, bottom - inset), colour)


def _place(picture: np.ndarray, taken: np.ndarray, caption: np.ndarray, box: list[int]) -> None:
    """Paste a caption at the first free spot along the box's top or bottom edge, and mark that spot as taken."""
    left, top, right, bottom = box
    height, width = caption.shape[:2]
    for x in (left, right - width):
        x = max(0, min(x, picture.shape[1] - width))
        for y in (top - height, top, bottom - height, bottom):
            y = max(0, min(y, picture.shape[0] - height))
            spot = np.s_[y : y + height, x : x + width]
            if not taken[spot].any():
                picture[spot], taken[spot] = caption, True
                return


@lru_cache(maxsize=256)
def _tile(text: str, font_name: str | None, label: int, size: int) -> np.ndarray:
    """Text in black or white, whichever reads better, on the colour of its class."""
    paper = red, green, blue = class_colour(label)
    ink = (0, 0, 0) if 0.299 * red + 0.587 * green + 0.114 * blue > 140 else (255, 255, 255)
    mask = lettering(text, size, font_name)
    tile = Image.new("RGB", mask.size, paper)
    tile.paste(ink, mask=mask)
    return np.asarray(tile)
