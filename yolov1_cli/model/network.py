"""The network: backbone, neck and head."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import torch
from torch import Tensor, nn

from yolov1_cli.config import DarknetConfig, ModelConfig
from yolov1_cli.errors import YoloError
from yolov1_cli.grid import Grid
from yolov1_cli.model.card import sizing_of
from yolov1_cli.model.darknet import BACKBONES, DarknetBackbone
from yolov1_cli.model.heads import ConvHead, DarknetHead, LinearHead
from yolov1_cli.model.neck import ContextNeck, PlainNeck

if TYPE_CHECKING:
    from yolov1_cli.model.pretrained import TimmBackbone


class Network(nn.Module):
    """Maps images to one (N, S, S, 5B + C) tensor, the same in training and evaluation.

    `config` has no automatic field left. Pretrained weights are fetched only if `pretrained` is given.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self, config: ModelConfig, classes: Sequence[str], pretrained: bool = False, in_channels: int = 3
    ) -> None:
        super().__init__()
        assert config.backbone and config.input_size and config.grid
        self.config, self.classes, self.input_size = config, list(classes), config.input_size
        if "darknet" in (config.backbone, config.head) and not config.darknet:
            raise YoloError(
                "model: `darknet` layers come from a cfg. Add --weights FILE, from `yolov1 import-darknet`."
            )
        self.sizing, darknet = sizing_of(config), config.darknet or DarknetConfig()
        bounded = config.outputs == "bounded"
        self.grid = Grid(config.grid, config.boxes, len(classes), bounded, bounded or darknet.sqrt, darknet.softmax)

        dropout = config.dropout or 0
        self.backbone: DarknetBackbone | TimmBackbone
        if config.backbone in BACKBONES:
            self.backbone = DarknetBackbone(config, (in_channels, self.sizing.height, self.sizing.width))
        else:
            from yolov1_cli.model import pretrained as timm_models  # timm is slow to import

            assert config.layers
            self.backbone = timm_models.TimmBackbone(config.backbone, config.layers, config.input_size, pretrained)

        self.neck = (
            ContextNeck(self.backbone.shapes, config)
            if config.neck == "context"
            else PlainNeck(self.backbone.shapes, config.neck == "paper", config.batch_norm)
        )
        self.head: ConvHead | LinearHead | DarknetHead
        if config.head == "conv":
            self.head = ConvHead(self.neck.channels, self.neck.size, self.grid)
        elif config.head == "linear":
            self.head = LinearHead(self.neck.channels, self.grid, config.hidden, config.bottleneck, dropout)
        else:
            self.head = DarknetHead(self.neck.channels, self.grid, darknet, dropout)
        self.register_buffer("mean", torch.tensor(self.backbone.mean), persistent=False)
        self.register_buffer("std", torch.tensor(self.backbone.std), persistent=False)
        self._frozen: list[nn.Module] = []

    def normalise(self, pixels: Tensor) -> Tensor:
        """(N, H, W, 3) pixels from 0 to 255 to the backbone's (N, 3, H, W) input, channels last in memory."""
        return torch.addcmul(-self.mean / self.std, pixels.float(), 1 / (255 * self.std)).permute(0, 3, 1, 2)

    def forward(self, inputs: Tensor | list[Tensor]) -> Tensor:
        """`inputs` is normalised images, or the maps that the backbone gave for them."""
        return self.head(self.neck(inputs if isinstance(inputs, list) else self.backbone(inputs)))

    def freeze(self, part: int | str | tuple[str, ...]) -> None:
        """Fix the backbone's first `part` stages, `"all"` of it, or modules by name, batch-norm statistics included."""
        body = self.backbone.body
        modules = dict(body.named_modules())
        if isinstance(part, tuple):
            for name in set(part) - modules.keys():
                children = ", ".join(dict(body.named_children()))
                raise YoloError(f"train.freeze: the backbone has no module {name!r}. It has {children}.")
            self._frozen = [module for name in part for module in modules[name].modules()]
        elif isinstance(part, str) or part >= len(self.backbone.stages):
            self._frozen = list(modules.values())
        elif part:
            *_, last = modules[self.backbone.stages[part - 1]].modules()
            ordered = list(modules.values())
            self._frozen = ordered[: ordered.index(last) + 1]
        for module in self._frozen:
            for parameter in module.parameters(recurse=False):
                parameter.requires_grad_(False)
        self.train(self.training)

    @property
    def backbone_is_frozen(self) -> bool:
        return not any(parameter.requires_grad for parameter in self.backbone.parameters())

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self._frozen:
            module.training = False
        return self
