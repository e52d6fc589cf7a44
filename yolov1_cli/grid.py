"""The S x S layout: labels to targets, and network outputs to boxes. Nothing else knows the channel order.

An output is (N, S, S, 5B + C), rows first. A cell holds B groups of (x, y, root w, root h, confidence) and then C class
values. x and y are the centre's offset from the cell's top-left corner, in cells; w and h are shares of the image.
A target is (S, S, 5): the same four numbers and a label, which is -1 in a cell with no object.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

_REACH = np.array([(column, row) for row in range(-2, 3) for column in range(-2, 3) if column or row])


class Cells(NamedTuple):
    """An output taken apart. The logits are the values before their sigmoid or softmax, if they have one."""

    coordinates: "Tensor"  # (N, S, S, B, 4)
    confidence: "Tensor"  # (N, S, S, B)
    classes: "Tensor"  # (N, S, S, C)
    confidence_logits: "Tensor"
    class_logits: "Tensor"


def owning_cells(boxes: np.ndarray, size: int) -> np.ndarray:
    """(M, 4) corners in 0..1 to the (M, 2) column and row of the cell that holds each centre."""
    return ((boxes[:, :2] + boxes[:, 2:]) / 2 * size).astype(np.int64).clip(0, size - 1)


def keepers(cells: np.ndarray, size: int) -> np.ndarray:
    """Of several claims on (M, 2) cells, the indices of those that came first to their cell."""
    return np.unique(cells[:, 1] * size + cells[:, 0], return_index=True)[1]


@dataclass(frozen=True, slots=True)
class Grid:
    size: int  # S
    boxes: int  # B
    classes: int  # C
    bounded: bool = False  # sigmoids on root sizes and confidence, softmax on classes
    rooted: bool = True  # False for plain w and h, as a Darknet cfg may ask
    softmax: bool = False  # on classes, though nothing else is bounded

    @property
    def channels(self) -> int:
        return 5 * self.boxes + self.classes

    def encode(self, boxes: np.ndarray, labels: np.ndarray, neighbours: int = 0) -> np.ndarray:
        """(M, 4) corners in 0..1 and (M,) labels to an (S, S, 5) target. The first object in a cell keeps it.

        Up to `neighbours` of the nearest other cells learn an object too, if they own none and lie inside it.
        """
        cells, objects = owning_cells(boxes, self.size), np.arange(len(boxes))
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2 * self.size
        extents = boxes[:, 2:] - boxes[:, :2]
        if neighbours:
            near, claimants = self._neighbours(cells, centres, extents * self.size, neighbours)
            cells, objects = np.concatenate([cells, near]), np.concatenate([objects, claimants])
        kept = keepers(cells, self.size)
        cells, objects = cells[kept], objects[kept]
        target = np.zeros((self.size, self.size, 5), np.float32)
        target[..., 4] = -1
        sizes = np.sqrt(extents) if self.rooted else extents
        values = [centres[objects] - cells, sizes[objects], labels[objects]]
        target[cells[:, 1], cells[:, 0]] = np.column_stack(values)
        return target

    def _neighbours(
        self, own: np.ndarray, centres: np.ndarray, extents: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Claims as (cells, objects), nearest first. Everything is measured in cells."""
        cells = own[:, None] + _REACH
        gap = np.abs(cells + 0.5 - centres[:, None])
        distance = np.hypot(gap[..., 0], gap[..., 1])
        rank = distance.argsort(axis=1, kind="stable").argsort(axis=1)
        inside = ((gap < extents[:, None] / 2) & (cells >= 0) & (cells < self.size)).all(axis=2)
        objects, which = np.nonzero(inside & (rank < count))
        order = distance[objects, which].argsort(kind="stable")
        return cells[objects, which][order], objects[order]

    @staticmethod
    def read_target(target: "Tensor") -> tuple["Tensor", "Tensor"]:
        """(N, S, S, 5) to coordinates (N, S, S, 1, 4) and labels (N, S, S)."""
        return target[..., None, :4], target[..., 4].long()

    def read_output(self, output: "Tensor") -> Cells:
        import torch

        groups = output[..., : 5 * self.boxes].unflatten(-1, (self.boxes, 5))
        coordinates, confidence, classes = groups[..., :4], groups[..., 4], output[..., 5 * self.boxes :]
        if not self.bounded:
            return Cells(coordinates, confidence, classes.softmax(-1) if self.softmax else classes, confidence, classes)
        coordinates = torch.cat([coordinates[..., :2], coordinates[..., 2:].sigmoid()], dim=-1)
        return Cells(coordinates, confidence.sigmoid(), classes.softmax(-1), confidence, classes)

    def centre_size(self, coordinates: "Tensor") -> tuple["Tensor", "Tensor"]:
        """(N, S, S, B, 4) coordinates to centres and sizes, each (N, S, S, B, 2), as shares of the image."""
        import torch

        steps = torch.arange(self.size, device=coordinates.device)
        cells = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), dim=-1)[:, :, None]
        sizes = coordinates[..., 2:].square() if self.rooted else coordinates[..., 2:].clamp(min=0)
        return (cells + coordinates[..., :2]) / self.size, sizes

    def corners(self, coordinates: "Tensor") -> "Tensor":
        """(N, S, S, B, 4) coordinates to unclipped corners, as shares of the image."""
        import torch

        centre, size = self.centre_size(coordinates)
        return torch.cat([centre - size / 2, centre + size / 2], dim=-1)

    def decode(self, output: "Tensor") -> tuple["Tensor", "Tensor", "Tensor"]:
        """An output to corners (N, S*S*B, 4), confidences (N, S*S*B) and class values (N, S*S*B, C)."""
        cells = self.read_output(output)
        classes = cells.classes[..., None, :].expand(-1, -1, -1, self.boxes, -1)
        return self.corners(cells.coordinates).flatten(1, 3), cells.confidence.flatten(1), classes.flatten(1, 3)

    def scored_boxes(self, output: "Tensor") -> tuple["Tensor", "Tensor"]:
        """An output to corners (N, S*S*B, 4) and scores (N, S*S*B, C), which are confidence times class value."""
        corners, confidence, classes = self.decode(output)
        return corners, confidence[..., None] * classes

    def prior(self) -> np.ndarray:
        """(5B + C,) biases for an untrained head: centred boxes of different sizes, and no objects anywhere."""
        groups = np.zeros((self.boxes, 5), np.float32)
        if self.bounded:
            groups[:, :2] = 0.5
            groups[:, 2:4] = np.linspace(-1, 0.5, self.boxes)[:, None]
            groups[:, 4] = -4
        return np.concatenate([groups.ravel(), np.zeros(self.classes, np.float32)])

    def darknet_order(self) -> np.ndarray:
        """Where each value of a flat output lies in Darknet's: all class values, all confidences, then all boxes."""
        cells = self.size**2
        starts = cells * self.classes, cells * (self.classes + self.boxes)
        classes, confidence, boxes = np.split(np.arange(cells * self.channels), starts)
        groups = np.column_stack([boxes.reshape(-1, 4), confidence])
        return np.hstack([groups.reshape(cells, -1), classes.reshape(cells, -1)]).ravel()

    def channels_for(self, labels: list[int]) -> list[int]:
        """The channels of every box and of these classes."""
        return [*range(5 * self.boxes), *(5 * self.boxes + label for label in labels)]
