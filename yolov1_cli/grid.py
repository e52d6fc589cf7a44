"""The S x S layout: labels to targets, and network outputs to boxes. Nothing else knows the channel order.

An output is (N, S, S, 5B + C), rows first. A cell holds B groups of (x, y, root w, root h, confidence) and then C class
values. x and y are the centre's offset from the cell's top-left corner, in cells; w and h are shares of the image.
A target is (S, S, 7): the same four numbers, a label, which is -1 in a cell with no object, and the presence and weight
of the cell's claim. In the paper both are 1 in an object's own cell and 0 elsewhere.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from yolov1_cli.assignment import assign
from yolov1_cli.config import Neighbours

if TYPE_CHECKING:
    from torch import Tensor


class Cells(NamedTuple):
    """An output taken apart. The logits are the values before their sigmoid or softmax, if they have one."""

    coordinates: "Tensor"  # (N, S, S, B, 4)
    confidence: "Tensor"  # (N, S, S, B)
    classes: "Tensor"  # (N, S, S, C)
    confidence_logits: "Tensor"
    class_logits: "Tensor"


class Truth(NamedTuple):
    """A target taken apart."""

    coordinates: "Tensor"  # (N, S, S, 1, 4)
    labels: "Tensor"  # (N, S, S), like the rest
    presence: "Tensor"
    weights: "Tensor"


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

    def encode(self, boxes: np.ndarray, labels: np.ndarray, neighbours: Neighbours = 0) -> np.ndarray:
        """(M, 4) corners in 0..1 and (M,) labels to an (S, S, 7) target. `assign` says which cells learn what."""
        claims = assign(boxes, self.size, neighbours)
        learnt = boxes[claims.objects]
        offsets = (learnt[:, :2] + learnt[:, 2:]) / 2 * self.size - claims.cells
        extents = learnt[:, 2:] - learnt[:, :2]
        sizes = np.sqrt(extents) if self.rooted else extents
        target = np.zeros((self.size, self.size, 7), np.float32)
        target[..., 4] = -1
        values = [offsets, sizes, labels[claims.objects], claims.presence, claims.weights]
        target[claims.cells[:, 1], claims.cells[:, 0]] = np.column_stack(values)
        return target

    @staticmethod
    def read_target(target: "Tensor") -> Truth:
        return Truth(target[..., None, :4], target[..., 4].long(), target[..., 5], target[..., 6])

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
