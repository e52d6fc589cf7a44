"""The paper's loss and its departures, as named terms, with no loop over cells."""

import torch
from torch import Tensor
from torch.nn import functional as F

from yolov1_cli.boxes import giou, iou
from yolov1_cli.config import LossConfig
from yolov1_cli.grid import Grid

TERMS = ("box", "object", "no_object", "class")


def loss_terms(output: Tensor, target: Tensor, grid: Grid, config: LossConfig) -> dict[str, Tensor]:
    """Weighted sums over a batch, in float32. `output` is (N, S, S, 5B + C) and `target` is (N, S, S, 7).

    With `PAPER_LOSS` the terms add up to the paper's equation 3. Divide by `loss_divisor` before taking a step.
    """
    cells = grid.read_output(output.float())
    truth, labels, presence, weights = grid.read_target(target)
    owned = labels >= 0
    boxes, true_boxes = grid.corners(cells.coordinates), grid.corners(truth)
    with torch.no_grad():
        overlap = iou(boxes, true_boxes)
        responsible = _responsible(grid, cells.coordinates, truth, overlap) & owned[..., None]
        wanted = overlap * responsible * presence[..., None]

    box_error = 1 - giou(boxes, true_boxes) if config.box == "giou" else (cells.coordinates - truth).square().sum(-1)

    confidence_error = (cells.confidence - wanted).square()
    if config.confidence == "focal":
        entropy = F.binary_cross_entropy_with_logits(cells.confidence_logits, wanted, reduction="none")
        confidence_error = confidence_error * entropy

    if config.classes == "squared":
        one_hot = labels[..., None] == torch.arange(grid.classes, device=labels.device)
        class_error = (cells.classes - one_hot.float()).square().sum(-1)
    else:
        class_error = -cells.class_logits.log_softmax(-1).gather(-1, labels.clamp(min=0)[..., None])[..., 0]

    # Masks multiply rather than select, so that shapes are fixed and a GPU never waits for a count.
    return {
        "box": config.box_weight * (box_error * responsible * weights[..., None]).sum(),
        "object": config.object_weight * (confidence_error * responsible).sum(),
        "no_object": config.no_object_weight * (confidence_error * ~responsible).sum(),
        "class": config.class_weight * (class_error * weights).sum(),
    }


def loss_divisor(target: Tensor, config: LossConfig) -> Tensor | int:
    """What a batch's summed loss is divided by. Darknet steps along half the gradient, averaged over the images."""
    if config.per == "image":
        return 2 * len(target)
    return Grid.read_target(target).weights.sum().clamp(min=len(target))


def _responsible(grid: Grid, coordinates: Tensor, truth: Tensor, overlap: Tensor) -> Tensor:
    """(N, S, S, B) bool: in each cell the box with the highest IoU or, as in Darknet, the nearest if none overlaps."""
    distance = (torch.cat(grid.centre_size(coordinates), -1) - torch.cat(grid.centre_size(truth), -1)).square().sum(-1)
    best = torch.where(overlap.amax(-1) > 0, overlap.argmax(-1), distance.argmin(-1))
    return best[..., None] == torch.arange(grid.boxes, device=best.device)
