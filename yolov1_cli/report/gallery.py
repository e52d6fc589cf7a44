"""The images with the most faults. The browser draws the boxes and their names, so those stay sharp and stay text."""

import base64
import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from yolov1_cli.annotations import Sample
from yolov1_cli.errors import YoloError
from yolov1_cli.images import read_image, stretch
from yolov1_cli.metrics.matching import Matching
from yolov1_cli.metrics.thresholds import Outcome

PICTURES = 12
MOST_BOXES = 150  # of each kind in a picture
_LONG_SIDE = 560
_QUALITY = 72
_MOST_CAPTIONS = 6  # of each kind of fault
_CAPTION_WIDTH, _CAPTION_HEIGHT = 28, 7  # roughly, in percent of the picture


class Box(NamedTuple):
    kind: str  # objects are "found" or "missed", and detections "right" or "wrong"
    text: str
    place: list[float]  # left, top, width and height in percent of the picture
    caption: str  # the edge of the box that its text is shown at: "left", "right", or "" for none


@dataclass(frozen=True, slots=True)
class Picture:
    sample: Sample
    jpeg: str | None  # base64; None if the file is absent or does not decode
    counts: dict[str, int]  # by kind
    boxes: list[Box]


def worst_pictures(matching: Matching, outcome: Outcome) -> list[Picture]:
    """By misses plus false positives; of equal ones, that with fewer objects found. A faultless image is left out."""
    objects, ranking, count = matching.objects, matching.ranking, len(matching.samples)
    missed, found, wrong = (
        np.bincount(images, minlength=count)
        for images in (objects.images[outcome.missed], objects.images[outcome.found], ranking.images[outcome.wrong])
    )
    faults = missed + wrong
    worst = [image for image in np.lexsort((found, -faults))[:PICTURES].tolist() if faults[image]]
    with ThreadPoolExecutor(4) as pool:
        jpegs = pool.map(_thumbnail, [matching.samples[image] for image in worst])
        return [_picture(matching, outcome, image, jpeg) for image, jpeg in zip(worst, jpegs)]


def _picture(matching: Matching, outcome: Outcome, image: int, jpeg: str | None) -> Picture:
    sample, objects, ranking = matching.samples[image], matching.objects, matching.ranking
    counts, boxes = {}, []
    captions: list[tuple[float, float]] = []
    for kind in "found", "right", "wrong", "missed":  # later ones are drawn on top
        table = ranking if kind in ("right", "wrong") else objects
        indices = getattr(outcome, kind)
        indices = indices[table.images[indices] == image]
        counts[kind] = len(indices)
        if table is ranking:
            indices = indices[np.argsort(-ranking.scores[indices], kind="stable")]
        indices = indices[:MOST_BOXES]
        room = len(captions) + (_MOST_CAPTIONS if kind in ("wrong", "missed") else 0)
        for index, place in zip(indices.tolist(), _places(table.boxes[indices], sample)):
            text = matching.classes[table.labels[index]] + (f" {ranking.scores[index]:.2f}" if table is ranking else "")
            boxes.append(Box(kind, text, place, _place_caption(place, captions) if len(captions) < room else ""))
    return Picture(sample, jpeg, counts, boxes)


def _places(boxes: np.ndarray, sample: Sample) -> list[list[float]]:
    corners = (100 * boxes / ((sample.width, sample.height) * 2)).clip(0, 100)
    return np.hstack([corners[:, :2], (corners[:, 2:] - corners[:, :2]).clip(min=0)]).round(1).tolist()


def _place_caption(place: list[float], taken: list[tuple[float, float]]) -> str:
    """The edge at which a box's caption fits, whose corner then joins `taken`; "" if it would cover another."""
    left, top, width, _ = place
    edge = "left" if left + _CAPTION_WIDTH <= 100 else "right"
    x, y = left if edge == "left" else left + width - _CAPTION_WIDTH, max(top, _CAPTION_HEIGHT)
    if any(abs(x - other_x) < _CAPTION_WIDTH and abs(y - other_y) < _CAPTION_HEIGHT for other_x, other_y in taken):
        return ""
    taken.append((x, y))
    return edge


def _thumbnail(sample: Sample) -> str | None:
    scale = min(1, _LONG_SIDE / max(sample.width, sample.height))
    size = max(1, round(sample.width * scale)), max(1, round(sample.height * scale))
    try:
        pixels = stretch(read_image(sample.path, size), *size)
    except YoloError:
        return None  # saved detections are scored without their images
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=_QUALITY)
    return base64.b64encode(file.getvalue()).decode()
