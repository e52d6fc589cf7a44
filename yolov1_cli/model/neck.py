"""Necks turn a backbone's maps into one map of `channels` channels and side `size`."""

from itertools import groupby

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from yolov1_cli.config import ModelConfig
from yolov1_cli.model.darknet import PAPER_NECK, ConvStack

Shapes = list[tuple[int, int]]  # channels and side of each map, finest first


class PlainNeck(nn.Module):
    """The deepest map, as it is or through the paper's convs 21 to 24."""

    def __init__(self, shapes: Shapes, convs: bool, batch_norm: bool) -> None:
        super().__init__()
        self.body = ConvStack(PAPER_NECK if convs else [], *shapes[-1], batch_norm)
        self.channels, self.size = self.body.channels, self.body.size

    def forward(self, maps: list[Tensor]) -> Tensor:
        return self.body(maps[-1])


def _conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.SiLU(inplace=True))


class _Pools(nn.Module):
    """Three chained 5x5 max pools, so that a cell sees as far as a large object's edges."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.narrow, self.widen = _conv(width, width // 2, 1), _conv(width // 2 * 4, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        pooled = [self.narrow(x)]
        for _ in range(3):
            pooled.append(F.max_pool2d(pooled[-1], 5, stride=1, padding=2))
        return self.widen(torch.cat(pooled, dim=1))


class _Hourglass(nn.Module):
    """Convs on a map of half the side, nested `levels` deep. They see far, at a quarter of the cost each level."""

    def __init__(self, width: int, levels: int) -> None:
        super().__init__()
        self.down, self.out = _conv(width, width, 3, stride=2), _conv(width, width, 3)
        self.blocks = nn.ModuleList([_conv(width, width, 3), *([_Hourglass(width, levels - 1)] if levels > 1 else [])])

    def forward(self, x: Tensor) -> Tensor:
        coarse = self.down(x)
        for block in self.blocks:
            coarse = coarse + block(coarse)
        return F.interpolate(self.out(coarse), size=x.shape[2:])


class _Upsample(nn.Module):
    """Each position becomes 2 x 2 of half the channels, and a 3x3 conv makes neighbours agree."""

    def __init__(self, width: int) -> None:
        super().__init__()
        narrow = width // 2
        spread = nn.Conv2d(width, 4 * narrow, 1, bias=False), nn.PixelShuffle(2)
        self.spread = nn.Sequential(*spread, nn.BatchNorm2d(narrow), nn.SiLU(inplace=True))
        self.blend = _conv(narrow, narrow, 3)

    def forward(self, x: Tensor) -> Tensor:
        x = self.spread(x)
        return x + self.blend(x)


class ContextNeck(nn.Module):
    """Gathers context on the coarsest map, then adds each finer one. Maps of one size are concatenated first."""

    def __init__(self, shapes: Shapes, config: ModelConfig) -> None:
        super().__init__()
        width, upsample = config.width or 128, config.upsample
        self.dropout = nn.Dropout2d(config.dropout or 0)
        by_side = groupby(range(len(shapes)), key=lambda index: shapes[index][1])
        self.levels = [list(indices) for _, indices in by_side][::-1]
        self.entries = nn.ModuleList(_conv(sum(shapes[i][0] for i in level), width, 1) for level in self.levels)
        far = [_Pools(width), *([_Hourglass(width, config.hourglass)] if config.hourglass else [])]
        self.context = nn.ModuleList([*far, *(_conv(width, width, 3) for _ in range(config.depth))])
        self.blends = nn.ModuleList(_conv(width, width, 3) for _ in self.levels[1:])
        self.upsample = _Upsample(width) if upsample else nn.Identity()
        self.channels, self.size = (width // 2, 2 * shapes[0][1]) if upsample else (width, shapes[0][1])

    def forward(self, maps: list[Tensor]) -> Tensor:
        x, *finer = (
            entry(self.dropout(torch.cat([maps[index] for index in level], dim=1)))
            for entry, level in zip(self.entries, self.levels)
        )
        for block in self.context:
            x = x + block(x)
        for blend, detail in zip(self.blends, finer):
            x = detail + F.interpolate(x, size=detail.shape[2:])
            x = x + blend(x)
        return self.upsample(x)
