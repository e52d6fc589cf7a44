"""Backbones from timm, convolutional or transformer."""

import os
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from yolov1_cli.errors import YoloError

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
import timm
from timm.layers import resample_abs_pos_embed


@cache
def stage_strides(name: str) -> tuple[int, ...]:
    """Pixels a map position, after each stage. A plain transformer has one stride, its patch size, for every block."""
    with torch.device("meta"):
        return tuple(stage["reduction"] for stage in _create(name, pretrained=False).feature_info)


def _create(name: str, pretrained: bool, input_size: int | None = None) -> Any:
    # Only timm's own table of names: a hub or folder prefix in a weights file must not cause a download.
    try:
        card = timm.models.get_pretrained_cfg(name) if timm.is_model(name) else None
    except RuntimeError:
        card = None
    if card is None:
        raise YoloError(f"model.backbone: {name!r} is unknown. Use paper, fast, or a timm name like resnet18.tv_in1k.")
    sized: dict[str, Any] = {"img_size": input_size} if card.fixed_input_size and input_size else {}
    try:
        model = timm.create_model(name, pretrained=pretrained, num_classes=0, **sized)
    except Exception as error:  # the hub's client raises many unrelated types
        if not pretrained:
            raise
        raise YoloError(
            f"model.backbone: the pretrained weights of {name} cannot be fetched from huggingface.co "
            f"({type(error).__name__}). Connect once, or train from scratch with --set model.pretrained=false."
        ) from error
    if not hasattr(model, "forward_intermediates"):
        raise YoloError(f"model.backbone: timm gives no feature maps for {name}. Choose another backbone.")
    return model


class TimmBackbone(nn.Module):
    """Returns the maps of the stages in `layers`, finest first. `shapes` has each one's channels and side."""

    def __init__(self, name: str, layers: tuple[int, ...], input_size: int, pretrained: bool) -> None:
        super().__init__()
        strides = stage_strides(name)
        self.layers = sorted(set(layers))
        if self.layers[-1] >= len(strides):
            raise YoloError(f"model.layers: {name} has stages 0 to {len(strides) - 1}. Choose among those.")
        self.is_transformer = len(set(strides)) == 1
        if self.is_transformer and input_size % strides[0]:
            raise YoloError(f"model.input_size: {name} cuts patches of {strides[0]} pixels. Use a multiple of that.")
        self.body = _create(name, pretrained, input_size)
        self.mean, self.std = self.body.pretrained_cfg["mean"], self.body.pretrained_cfg["std"]
        self.stages = [stage["module"] for stage in self.body.feature_info[: self.layers[-1] + 1]]
        self.body.prune_intermediate_layers(self.layers, prune_norm=not self.is_transformer, prune_head=True)
        self.shapes = [
            (self.body.feature_info[layer]["num_chs"], -(-input_size // strides[layer])) for layer in self.layers
        ]
        if input_size % strides[self.layers[-1]]:  # networks differ in how they round
            with torch.no_grad():
                maps = self.eval()(torch.zeros(1, 3, input_size, input_size))
            self.shapes = [(map_.shape[1], map_.shape[2]) for map_ in maps]
            self.train()

    def resized_positions(self, learnt: Tensor) -> Tensor:
        """A transformer's (1, tokens, C) position embeddings from another input size, interpolated to this one's."""
        side = self.shapes[0][1]
        return resample_abs_pos_embed(learnt, [side, side], num_prefix_tokens=self.body.pos_embed.shape[1] - side**2)

    def forward(self, images: Tensor) -> list[Tensor]:
        return self.body.forward_intermediates(
            images, indices=self.layers, norm=self.is_transformer, stop_early=True, intermediates_only=True
        )
