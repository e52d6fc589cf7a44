"""Darknet's layers, and the paper's networks in their terms."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from yolov1_cli.config import DarknetConfig, Layer, ModelConfig, Shape
from yolov1_cli.errors import YoloError

LEAK = 0.1
_ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "linear": nn.Identity,
    "leaky": partial(nn.LeakyReLU, LEAK, inplace=True),
    "relu": partial(nn.ReLU, inplace=True),
    "logistic": nn.Sigmoid,
}


def _conv(size: int, filters: int, stride: int = 1) -> Layer:
    return Layer(kind="conv", filters=filters, size=size, stride=stride, padding=size // 2, activation="leaky")


POOL = Layer(kind="pool", size=2, stride=2, padding=1)
# fmt: off
BACKBONES: dict[str, list[Layer]] = {
    # Convs 1 to 20, which the paper first trained on ImageNet.
    "paper": [
        _conv(7, 64, stride=2), POOL,
        _conv(3, 192), POOL,
        _conv(1, 128), _conv(3, 256), _conv(1, 256), _conv(3, 512), POOL,
        *[_conv(1, 256), _conv(3, 512)] * 4, _conv(1, 512), _conv(3, 1024), POOL,
        *[_conv(1, 512), _conv(3, 1024)] * 2,
    ],
    "fast": [
        _conv(3, 16), POOL, _conv(3, 32), POOL, _conv(3, 64), POOL,
        _conv(3, 128), POOL, _conv(3, 256), POOL, _conv(3, 512), POOL,
        *[_conv(3, 1024)] * 3,
    ],
    "darknet": [],  # an imported cfg brings its own
}
# fmt: on
PAPER_NECK = [_conv(3, 1024), _conv(3, 1024, stride=2), _conv(3, 1024), _conv(3, 1024)]  # convs 21 to 24


def with_batch_norm(layers: Sequence[Layer]) -> list[Layer]:
    return [layer.replace(batch_norm=layer.kind == "conv") for layer in layers]


def linear(inputs: int, outputs: int) -> nn.Linear:
    """A linear layer with Darknet's initial values."""
    layer = nn.Linear(inputs, outputs, device="meta").to_empty(device=torch.get_default_device())
    nn.init.uniform_(layer.weight, -math.sqrt(2 / inputs), math.sqrt(2 / inputs))
    nn.init.zeros_(layer.bias)
    return layer


class Local(nn.Module):
    """A conv with its own kernels and biases at each output position."""

    def __init__(self, layer: Layer, shape: Shape) -> None:
        super().__init__()
        self.layer, self.shape = layer, layer.output(shape)
        filters, height, width = self.shape
        patch = shape[0] * layer.size**2
        self.weight = nn.Parameter(torch.empty(height * width, filters, patch))
        self.bias = nn.Parameter(torch.zeros(filters * height * width))  # flat, so that it gets no weight decay
        nn.init.uniform_(self.weight, -math.sqrt(2 / patch), math.sqrt(2 / patch))

    def forward(self, x: Tensor) -> Tensor:
        patches = F.unfold(x, self.layer.size, padding=self.layer.padding, stride=self.layer.stride)
        # With the weights on the right, one pass over them as they lie in memory serves the whole batch.
        products = patches.permute(2, 0, 1).contiguous() @ self.weight.mT
        return (products.permute(1, 2, 0).flatten(1) + self.bias).unflatten(1, self.shape)


def _pool(layer: Layer) -> nn.Module:
    """Darknet skips what lies outside the map, which for a maximum is the same as repeating the edge."""
    if layer == POOL:
        return nn.MaxPool2d(2, ceil_mode=True)
    before, after = layer.padding // 2, layer.padding - layer.padding // 2
    return nn.Sequential(nn.ReplicationPad2d((before, after, before, after)), nn.MaxPool2d(layer.size, layer.stride))


def _weighted(layer: Layer, shape: Shape) -> list[nn.Module]:
    if layer.kind == "local":
        return [Local(layer, shape)]
    if layer.kind == "connected":
        return [nn.Flatten(), linear(math.prod(shape), layer.filters)]
    conv = nn.Conv2d(shape[0], layer.filters, layer.size, layer.stride, layer.padding, bias=not layer.batch_norm)
    nn.init.kaiming_normal_(conv.weight)
    if conv.bias is None:
        return [conv, nn.BatchNorm2d(layer.filters)]
    nn.init.zeros_(conv.bias)
    return [conv]


class Stack(nn.Sequential):
    """One module for each layer, for an input of the given shape. `shape` is that of the output."""

    def __init__(self, layers: Sequence[Layer], shape: Shape, dropout: float = 0) -> None:
        super().__init__()
        for layer in layers:
            if min(layer.output(shape)) < 1:
                raise YoloError("model.input_size: nothing is left of so small an image after these layers. Raise it.")
            if layer.filters:
                self.append(nn.Sequential(*_weighted(layer, shape), _ACTIVATIONS[layer.activation]()))
            else:
                self.append(_pool(layer) if layer.kind == "pool" else nn.Dropout(dropout))
            shape = layer.output(shape)
        self.shape = shape


class ConvStack(Stack):
    """Convs and pools on a square map. `channels` and `size` describe the output for an input of the given ones."""

    def __init__(self, layers: Sequence[Layer], channels: int, size: int, batch_norm: bool) -> None:
        super().__init__(with_batch_norm(layers) if batch_norm else layers, (channels, size, size))
        self.channels, self.size, _ = self.shape


class DarknetBackbone(nn.Module):
    """The paper's network, Fast YOLO or an imported cfg's convs. A stage ends at each pool and at the last conv."""

    def __init__(self, config: ModelConfig, shape: Shape) -> None:
        super().__init__()
        assert config.backbone
        darknet, named = config.darknet or DarknetConfig(), BACKBONES[config.backbone]
        layers = (with_batch_norm(named) if config.batch_norm else named) or darknet.backbone
        self.mean, self.std = ((0.5,) * 3, (0.5,) * 3) if darknet.centred else ((0.0,) * 3, (1.0,) * 3)
        self.body = Stack(layers, shape)
        self.shapes = [(self.body.shape[0], self.body.shape[2])]
        last = len(layers) - 1
        self.stages = [str(index) for index, layer in enumerate(layers) if layer.kind == "pool" or index == last]

    def forward(self, images: Tensor) -> list[Tensor]:
        return [self.body(images)]
