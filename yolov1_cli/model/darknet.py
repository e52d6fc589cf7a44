"""The paper's convolutional layers."""

from torch import Tensor, nn

Layer = tuple[int, int, int] | None  # a conv's (kernel, filters, stride), or None for a 2x2 max pool
POOL = None
LEAK = 0.1

# fmt: off
BACKBONES: dict[str, list[Layer]] = {
    # Convs 1 to 20, which the paper first trained on ImageNet.
    "paper": [
        (7, 64, 2), POOL,
        (3, 192, 1), POOL,
        (1, 128, 1), (3, 256, 1), (1, 256, 1), (3, 512, 1), POOL,
        *[(1, 256, 1), (3, 512, 1)] * 4, (1, 512, 1), (3, 1024, 1), POOL,
        *[(1, 512, 1), (3, 1024, 1)] * 2,
    ],
    "fast": [
        (3, 16, 1), POOL, (3, 32, 1), POOL, (3, 64, 1), POOL, (3, 128, 1), POOL, (3, 256, 1), POOL, (3, 512, 1), POOL,
        *[(3, 1024, 1)] * 3,
    ],
}
# fmt: on
PAPER_NECK: list[Layer] = [(3, 1024, 1), (3, 1024, 2), (3, 1024, 1), (3, 1024, 1)]  # convs 21 to 24


class ConvStack(nn.Sequential):
    """Convs with leaky ReLU, and pools. `channels` and `size` describe the output for an input of the given ones."""

    def __init__(self, layers: list[Layer], channels: int, size: int, batch_norm: bool) -> None:
        super().__init__()
        for layer in layers:
            if layer is None:
                self.append(nn.MaxPool2d(2, ceil_mode=True))
                size = -(-size // 2)
                continue
            kernel, filters, stride = layer
            conv = nn.Conv2d(channels, filters, kernel, stride, kernel // 2, bias=not batch_norm)
            nn.init.kaiming_normal_(conv.weight)
            if conv.bias is not None:
                nn.init.zeros_(conv.bias)
            norm = [nn.BatchNorm2d(filters)] if batch_norm else []
            self.append(nn.Sequential(conv, *norm, nn.LeakyReLU(LEAK, inplace=True)))
            channels, size = filters, -(-size // stride)
        self.channels, self.size = channels, size


class DarknetBackbone(nn.Module):
    """The paper's network or Fast YOLO, on inputs from -1 to 1. A stage ends at each pool and at the last conv."""

    mean = std = (0.5, 0.5, 0.5)

    def __init__(self, name: str, input_size: int, batch_norm: bool, in_channels: int = 3) -> None:
        super().__init__()
        layers = BACKBONES[name]
        self.body = ConvStack(layers, in_channels, input_size, batch_norm)
        self.shapes = [(self.body.channels, self.body.size)]
        self.stages = [str(index) for index, layer in enumerate(layers) if layer is POOL or index == len(layers) - 1]

    def forward(self, images: Tensor) -> list[Tensor]:
        return [self.body(images)]
