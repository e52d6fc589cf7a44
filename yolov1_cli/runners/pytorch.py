"""Run a weights file with PyTorch, with everything that does not depend on the image done once."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from yolov1_cli.devices import Runtime, has_onednn, out_of_memory
from yolov1_cli.model.darknet import Local
from yolov1_cli.model.folding import fold_batch_norm
from yolov1_cli.model.int8 import quantise_backbone
from yolov1_cli.model.network import Network
from yolov1_cli.model.weights import load_weights

_REMEDY = "Close other programs on this device, or use --device cpu."


class EndToEnd(nn.Module):
    """A network with normalisation before it and decoding after it: what a runner computes, and what is exported."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        self.eval()

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        return self.network.grid.scored_boxes(self.network(self.network.normalise(images)))


def unfuse_attention(network: Network) -> None:
    """Use plain matrix products in place of PyTorch's attention kernel, in the blocks of timm that have both."""
    for module in network.modules():
        if getattr(module, "fused_attn", False):
            module.fused_attn = False  # type: ignore[assignment]


def _cast_weights(network: Network, dtype: torch.dtype) -> None:
    """Autocast would convert them again on every call. The last layer runs in float32."""
    for module in network.modules():
        if type(module) in (nn.Conv2d, nn.Linear, Local) and module is not network.head.out:
            module.to(dtype)


def _packed(conv: nn.Conv2d) -> Callable[[Tensor], Tensor]:
    """The conv's forward pass, with its weights kept in oneDNN's layout.

    PyTorch reorders them on every call, which in a deep layer takes longer than the arithmetic. The best layout
    depends on the input's shape, so the weights are packed again when that changes.
    """
    weight, bias, geometry = conv.weight, conv.bias, (conv.padding, conv.stride, conv.dilation, conv.groups)

    @lru_cache(maxsize=1)
    def weight_for(shape: torch.Size) -> Tensor:
        return torch.ops.mkldnn._reorder_convolution_weight(weight, *geometry, shape)

    def forward(x: Tensor) -> Tensor:
        packed = weight_for(x.shape)
        return torch.ops.mkldnn._convolution_pointwise(x, packed, bias, *geometry, "none", [], "")

    return forward


def _pack_convs(network: Network) -> None:
    for conv in network.modules():
        if type(conv) is nn.Conv2d and conv.padding_mode == "zeros" and not isinstance(conv.padding, str):
            conv.forward = _packed(conv)  # type: ignore[method-assign, assignment]


class TorchRunner:
    def __init__(self, path: Path, device: str | None = None, precision: str | None = None) -> None:
        self._runtime = runtime = Runtime.choose(device, precision)
        on_cpu, dtype = runtime.device.type == "cpu", runtime.dtype
        self.device, self.precision, self.batch_size = str(runtime.device), runtime.precision, 4 if on_cpu else 32
        with out_of_memory(_REMEDY):
            network, self.card = load_weights(path)
            fold_batch_norm(network.requires_grad_(False))
            if on_cpu and dtype != torch.float32:  # the fused kernel of the CPU is slow in 16 bits
                unfuse_attention(network)
            _cast_weights(network, dtype)
            network.to(runtime.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if on_cpu and dtype == torch.float32 and has_onednn():
            _pack_convs(network)
        if runtime.precision == "int8":
            quantise_backbone(network)
        self._model = EndToEnd(network)

    @torch.inference_mode()
    def __call__(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with out_of_memory(_REMEDY), self._runtime.autocast():
            boxes, scores = self._model(torch.from_numpy(pixels).to(self._runtime.device))
        return boxes.cpu().numpy(), scores.cpu().numpy()
