"""The steps of one detection, each drawn on an (H, W, 3) photo. Every function returns a new picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from yolov1_cli.assignment import owning_cells
from yolov1_cli.boxes import Detections
from yolov1_cli.report.drawing import class_colour, draw_boxes

_WHITE, _NAVY = (255, 255, 255), (12, 24, 64)
_FULL_STRENGTH = 0.5  # a picture's strongest value is drawn in full only from here, so that an empty one stays pale
_FEW = 20  # up to this many boxes stand apart in thick lines


@dataclass(frozen=True)
class Pass:
    """What one pass of the network gave for one image, and what was made of it. K is S*S*B, in the grid's order."""

    boxes: np.ndarray  # (K, 4) unclipped corners, as shares of the image
    scores: np.ndarray  # (K, C)
    found: Detections  # in the image's pixels
    size: tuple[int, int]  # the image's width and height
    classes: Sequence[str]
    grid: int  # S
    bounded: bool  # whether a cell's class values add up to 1
    conf: float
    iou: float

    @cached_property
    def best(self) -> Detections:
        """All K boxes, each with its best class and that score."""
        scores = np.nan_to_num(self.scores)
        return Detections(np.nan_to_num(self.boxes), scores.max(axis=1), scores.argmax(axis=1))

    @cached_property
    def weights(self) -> np.ndarray:
        """(K,) confidences if the outputs are bounded. Raw scores do not tell the confidence, so then the best."""
        return (np.nan_to_num(self.scores).sum(axis=1) if self.bounded else self.best.scores).clip(0, 1)

    @cached_property
    def cells(self) -> Detections:
        """The best-scoring box of each of the S*S cells, rows first."""
        scores = self.best.scores.reshape(self.grid**2, -1)
        return self.best[np.arange(len(scores)) * scores.shape[1] + scores.argmax(axis=1)]

    @cached_property
    def candidates(self) -> Detections:
        """What goes into NMS."""
        return self.best[self.best.scores > self.conf]

    @property
    def found_shares(self) -> np.ndarray:
        """The corners of `found`, as shares of the image."""
        return self.found.boxes / np.tile(self.size, 2)


def grid_panel(photo: np.ndarray, seen: Pass) -> np.ndarray:
    """The cells, with those that hold the centre of a detection in its colour."""
    picture = _ruled(photo, seen.grid, _NAVY if photo.mean() > 140 else _WHITE, 0.6)
    cells = owning_cells(seen.found_shares, seen.grid)
    squares = _pixels(np.hstack([cells, cells + 1]) / seen.grid, photo)
    for (left, top, right, bottom), label in zip(squares[::-1], seen.found.labels[::-1].tolist()):
        cell = picture[top : bottom + 1, left : right + 1]
        cell[:] = _blend(cell, class_colour(label), np.array(0.75))
        cv2.rectangle(picture, (left - 1, top - 1), (right + 1, bottom + 1), _WHITE, 2)
    return picture


def boxes_panel(photo: np.ndarray, seen: Pass) -> np.ndarray:
    """All K boxes, darker and thicker with their weight."""
    faintest = min(0.25, 3 / np.sqrt(len(seen.weights)))  # thousands of idle boxes would hide the photo
    order = np.argsort(seen.weights, kind="stable")
    weights = _strength(seen.weights)[order]
    opacities = (faintest + (1 - faintest) * weights).tolist()
    thickest = 4 if (weights > 0.5).sum() <= _FEW else 1.6
    lines = np.maximum(1, (thickest * weights).round()).astype(int).tolist()
    ink = np.zeros(photo.shape[:2], np.float32)
    for box, opacity, line in zip(_pixels(seen.best.boxes[order], photo), opacities, lines):
        cv2.rectangle(ink, box[:2], box[2:], opacity, line)
    return _blend(_faded(photo), _NAVY, ink)


def classes_panel(photo: np.ndarray, seen: Pass) -> np.ndarray:
    """Each cell in the colour of its class. Empty cells are never taught a class, so they fade with their score."""
    rows, columns = (_cell_of_pixel(length, seen.grid) for length in photo.shape[:2])
    cell = rows[:, None] * seen.grid + columns
    palette = np.array([class_colour(label) for label in range(len(seen.classes))], np.uint8)
    opacity = 0.06 + 0.89 * np.sqrt(_strength(seen.cells.scores))
    return _ruled(_blend(_faded(photo), palette[seen.cells.labels][cell], opacity[cell]), seen.grid, _WHITE, 0.7)


def candidates_panel(photo: np.ndarray, seen: Pass) -> np.ndarray:
    """The boxes above the threshold, in the colours of their classes and with the best on top."""
    picture = _faded(photo)
    ranked = seen.candidates[np.argsort(seen.candidates.scores, kind="stable")]
    for box, label in zip(_pixels(ranked.boxes, photo), ranked.labels.tolist()):
        cv2.rectangle(picture, box[:2], box[2:], class_colour(label), 2 if len(ranked) <= _FEW else 1)
    return picture


def result_panel(photo: np.ndarray, seen: Pass) -> np.ndarray:
    boxes = seen.found_shares * np.tile(photo.shape[1::-1], 2)
    return draw_boxes(photo, boxes, seen.found.labels, seen.classes, seen.found.scores)


def _pixels(shares: np.ndarray, photo: np.ndarray) -> list[list[int]]:
    """(K, 4) corners in whole pixels, moved inside the photo so that every edge shows."""
    size = np.tile(photo.shape[1::-1], 2)
    return (shares.clip(0, 1) * size).astype(int).clip(max=size - 1).tolist()


def _cell_of_pixel(length: int, grid: int) -> np.ndarray:
    """(length,) the cell of each pixel along one side."""
    return np.searchsorted(np.arange(1, grid) * length // grid, np.arange(length), side="right")


def _ruled(photo: np.ndarray, grid: int, colour: tuple[int, int, int], opacity: float) -> np.ndarray:
    """Lines between the cells, fainter where the cells are small."""
    rows, columns = (np.diff(_cell_of_pixel(length, grid), prepend=0) > 0 for length in photo.shape[:2])
    return _blend(photo, colour, (rows[:, None] | columns) * opacity * min(1, np.sqrt(10 / grid)))


def _strength(values: np.ndarray) -> np.ndarray:
    """From 0 to 1, against the highest."""
    return values.clip(0, 1) / np.clip(values.max(), _FULL_STRENGTH, 1)


def _faded(photo: np.ndarray) -> np.ndarray:
    """Pale and grey, so that all colour is the network's."""
    grey = cv2.convertScaleAbs(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), alpha=0.42, beta=138)
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)


def _blend(photo: np.ndarray, colour: np.ndarray | tuple[int, int, int], opacity: np.ndarray) -> np.ndarray:
    """One colour or (H, W, 3), laid over the photo with one opacity or (H, W)."""
    return (photo + (np.asarray(colour, np.float32) - photo) * opacity[..., None].astype(np.float32)).astype(np.uint8)
