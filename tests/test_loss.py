import math
from pathlib import Path

import numpy as np
import pytest
import torch
from torchvision.ops import generalized_box_iou_loss

from yolov1_cli.config import PAPER_LOSS, LossConfig
from yolov1_cli.grid import Grid
from yolov1_cli.loss import loss_divisor, loss_terms

GOLDEN = Path(__file__).parent / "golden"


def from_darknet(flat):
    classes, confidence, boxes = flat.split([80, 48, 192], dim=1)
    groups = torch.cat([boxes.view(-1, 4, 4, 3, 4), confidence.view(-1, 4, 4, 3, 1)], dim=-1)
    return torch.cat([groups.flatten(3), classes.view(-1, 4, 4, 5)], dim=-1)


def golden_target(grid, truth):
    cells = np.flatnonzero(truth[:, 0])
    centres = (np.column_stack([cells % 4, cells // 4]) + truth[cells, 6:8]) / 4
    sizes = truth[cells, 8:]
    return grid.encode(np.hstack([centres - sizes / 2, centres + sizes / 2]), truth[cells, 1:6].argmax(1))


def test_paper_loss_and_gradient_match_darknet():
    grid = Grid(4, 3, 5)
    raw = torch.from_numpy(np.load(GOLDEN / "loss.pred.npy")).requires_grad_()
    target = torch.from_numpy(np.stack([golden_target(grid, truth) for truth in np.load(GOLDEN / "loss.truth.npy")]))
    output = from_darknet(raw)
    each = [sum(loss_terms(output[[i]], target[[i]], grid, PAPER_LOSS).values()).item() for i in range(2)]
    assert each == pytest.approx([16.50496, 19.40789], abs=1e-4)

    (sum(loss_terms(output, target, grid, PAPER_LOSS).values()) / loss_divisor(target, PAPER_LOSS)).backward()
    # Darknet steps along its error signal, averaged over the two images.
    np.testing.assert_allclose(-raw.grad, np.load(GOLDEN / "loss.delta.npy") / 2, atol=1e-6)


def test_default_loss_on_one_cell_by_hand():
    grid = Grid(1, 2, 2, bounded=True)
    truth = np.array([[0.2, 0.2, 0.8, 0.8]])
    target = torch.from_numpy(grid.encode(truth, np.array([1])))[None]
    # Box 0 is 0.25 wide and centred; box 1 is tiny. Confidences are 0.5.
    output = torch.tensor([0.5, 0.5, 0, 0, 0, 0.5, 0.5, -5, -5, 0, 0, math.log(3)]).view(1, 1, 1, 12)
    terms = loss_terms(output, target, grid, LossConfig())
    box = generalized_box_iou_loss(torch.tensor([[0.375, 0.375, 0.625, 0.625]]), torch.tensor(truth).float())
    assert terms["box"].item() == pytest.approx(2 * box.item(), rel=1e-5)
    assert terms["object"].item() == pytest.approx(2 * (0.5 - 0.25**2 / 0.36) ** 2 * math.log(2), rel=1e-5)
    assert terms["no_object"].item() == pytest.approx(2 * 0.25 * math.log(2), rel=1e-5)
    assert terms["class"].item() == pytest.approx(-0.7 * math.log(0.75), rel=1e-5)


def test_a_cell_in_the_outskirts_learns_by_its_weight_and_presence():
    grid = Grid(1, 1, 2, bounded=True)
    target = torch.tensor([0.5, 0.5, 0.5, 0.5, 1, 0.3, 0.1]).view(1, 1, 1, 7)  # presence 0.3, weight 0.1
    output = torch.tensor([0.5, 0.5, 0, -math.log(3), 0, 0, 0]).view(1, 1, 1, 7)  # a quarter as high: IoU 0.25
    terms = {name: term.item() for name, term in loss_terms(output, target, grid, LossConfig()).items()}
    assert terms == pytest.approx(
        {
            "box": 2 * 0.1 * 0.75,
            "object": 2 * (0.5 - 0.3 * 0.25) ** 2 * math.log(2),
            "no_object": 0,
            "class": 0.7 * 0.1 * math.log(2),
        },
        rel=1e-4,
    )


@pytest.mark.parametrize(("config", "bounded"), [(PAPER_LOSS, False), (LossConfig(), True)])
@pytest.mark.parametrize("fill", [0.0, -200.0])
def test_an_empty_image_teaches_only_no_object(config, bounded, fill):
    grid = Grid(3, 2, 4, bounded)
    target = torch.from_numpy(grid.encode(np.zeros((0, 4)), np.zeros(0, int), "all" if bounded else 0))[None]
    output = torch.full((1, 3, 3, 14), fill, requires_grad=True)
    terms = loss_terms(output, target, grid, config)
    (sum(terms.values()) / loss_divisor(target, config)).backward()
    assert [terms[name].item() for name in ("box", "object", "class")] == [0, 0, 0]
    assert output.grad.isfinite().all()
