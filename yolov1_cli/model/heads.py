"""Heads turn the neck's map into the (N, S, S, 5B + C) output."""

import math
from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from yolov1_cli.config import DarknetConfig
from yolov1_cli.grid import Grid
from yolov1_cli.model.darknet import LEAK, Stack, linear


def _in_float32(layer: nn.Linear | nn.Conv2d, x: Tensor) -> Tensor:
    """bfloat16 has 8 bits, too few to place a box, so the last layer leaves mixed precision."""
    with nullcontext() if x.is_meta else torch.autocast(x.device.type, enabled=False):
        return layer(x.to(layer.weight.dtype))


class Pool(nn.Module):
    """Averages a map to a given size; nothing to do if it has that size already."""

    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        self.size = height, width

    def forward(self, x: Tensor) -> Tensor:
        return x if x.shape[2:] == self.size else F.adaptive_avg_pool2d(x, self.size)


class LinearHead(nn.Module):
    """The paper's fully connected layers."""

    def __init__(self, channels: int, grid: Grid, hidden: int, bottleneck: int, dropout: float) -> None:
        super().__init__()
        inputs, self.grid = channels * grid.size**2, grid
        self.pool = Pool(grid.size, grid.size)
        self.fc1: nn.Module = (
            nn.Sequential(linear(inputs, bottleneck), linear(bottleneck, hidden))
            if bottleneck
            else linear(inputs, hidden)
        )
        self.dropout = nn.Dropout(dropout)
        self.out = _last_linear(hidden, grid)

    def forward(self, x: Tensor) -> Tensor:
        x = self.dropout(F.leaky_relu(self.fc1(self.pool(x).flatten(1)), LEAK))
        return _in_float32(self.out, x).unflatten(1, (self.grid.size, self.grid.size, self.grid.channels))


class DarknetHead(nn.Module):
    """The layers that follow the convs of an imported cfg."""

    def __init__(self, channels: int, grid: Grid, config: DarknetConfig, dropout: float) -> None:
        super().__init__()
        self.grid = grid
        self.pool = Pool(*config.head_input)
        self.body = Stack(config.head, (channels, *config.head_input), dropout)
        self.out = _last_linear(math.prod(self.body.shape), grid)

    def forward(self, x: Tensor) -> Tensor:
        x = self.body(self.pool(x)).flatten(1)
        return _in_float32(self.out, x).unflatten(1, (self.grid.size, self.grid.size, self.grid.channels))


def _last_linear(inputs: int, grid: Grid) -> nn.Linear:
    layer = linear(inputs, grid.size**2 * grid.channels)
    layer.bias = nn.Parameter(torch.tensor(grid.prior()).repeat(grid.size**2))
    return layer


class ConvHead(nn.Module):
    """One 1x1 conv. On a grid finer than the map, each position predicts a square block of cells."""

    def __init__(self, channels: int, size: int, grid: Grid) -> None:
        super().__init__()
        self.block = -(-grid.size // size)
        self.size = grid.size
        side = -(-grid.size // self.block)
        self.pool = Pool(side, side)
        self.out = nn.Conv2d(channels, self.block**2 * grid.channels, 1)
        nn.init.normal_(self.out.weight, std=0.01)
        self.out.bias = nn.Parameter(torch.tensor(grid.prior()).repeat(self.block**2))

    def forward(self, x: Tensor) -> Tensor:
        x = _in_float32(self.out, self.pool(x)).permute(0, 2, 3, 1)
        x = x.unflatten(3, (self.block, self.block, -1)).transpose(2, 3).flatten(3, 4).flatten(1, 2)
        return x[:, : self.size, : self.size]
