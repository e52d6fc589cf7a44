"""Multiply in 8-bit integers in the linear layers of a backbone that is not being trained."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from yolov1_cli.errors import YoloError
from yolov1_cli.model.network import Network

_WEIGHT_LEVELS = 63  # without VNNI, x86 adds pairs of products in 16 bits, which larger weights would overflow
_INPUT_LEVELS = 255
_TINY = 1e-12


def _integer_product(layer: nn.Linear) -> Callable[[Tensor], Tensor]:
    """The layer's forward pass. Each token is rounded within its own range, so outliers cost the others nothing."""
    weight, bias = layer.weight.detach(), 0 if layer.bias is None else layer.bias.detach()
    scales = (weight.abs().amax(1) / _WEIGHT_LEVELS).clamp(min=_TINY)
    levels = (weight / scales[:, None]).round()
    packed = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8), None)
    sums, zeros = levels.sum(1) * scales, torch.zeros(len(weight), dtype=torch.long)

    def forward(x: Tensor) -> Tensor:
        tokens = x.flatten(0, -2)
        low = tokens.amin(1, keepdim=True)
        step = ((tokens.amax(1, keepdim=True) - low) / _INPUT_LEVELS).clamp(min=_TINY)
        rounded = torch.addcmul(0.5 - low / step, tokens, 1 / step).to(torch.uint8)
        product = torch.ops.onednn.qlinear_pointwise(
            rounded, 1.0, 0, packed, scales, zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return product.mul_(step).addcmul_(low, sums).add_(bias).unflatten(0, x.shape[:-1])

    return forward


def quantise_backbone(network: Network) -> None:
    """Changes how the backbone runs, on the CPU. Its parameters, and so the files that are saved, stay as they are."""
    layers = [module for module in network.backbone.modules() if type(module) is nn.Linear]
    if not layers:
        raise YoloError(
            f"precision int8 is for transformers, and {network.config.backbone} has only convs. "
            "Leave it out; `yolov1 export --int8` makes a trained model faster."
        )
    for layer in layers:
        layer.forward = _integer_product(layer)  # type: ignore[method-assign, assignment]
