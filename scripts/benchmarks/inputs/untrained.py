"""The same treatment for our untrained network and the peer's. Imports nothing of ours, which the peer lacks."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

_BOXES_A_PHOTO = 3  # about as many as VOC's photos have


@torch.no_grad()
def settle_batch_norm(network: nn.Module, photos: str, side: int, normalise: Callable[[Tensor], Tensor]) -> None:
    """Take the statistics from photos. With the initial ones, activations fade away and every cell scores alike."""
    paths = sorted(Path(photos).iterdir())[:8]
    pixels = np.stack([np.asarray(Image.open(path).resize((side, side))) for path in paths])
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
    network.train()(normalise(torch.from_numpy(pixels)))
    network.eval()


def threshold_for(scores: list[list[float]]) -> float:
    """The threshold that leaves the usual number of boxes, from the scores of each photo's detections."""
    return sorted((score for some in scores for score in some), reverse=True)[_BOXES_A_PHOTO * len(scores)]


@torch.no_grad()
def gigaflops(network: nn.Module, side: int) -> float:
    """In convolutions and matrix products on one square image, a multiplication and an addition counting as two."""
    with FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 3, side, side))
    return counter.get_total_flops() / 1e9
