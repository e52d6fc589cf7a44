"""A cfg as our settings, and its arrays as our network, so that nothing downstream knows where they came from."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from torch import Tensor, nn

from yolov1_cli.config import DarknetConfig, Layer, ModelConfig
from yolov1_cli.model.darknet import BACKBONES, PAPER_NECK, Local, with_batch_norm
from yolov1_cli.model.importing.arrays import Arrays
from yolov1_cli.model.importing.cfg import Cfg
from yolov1_cli.model.network import Network
from yolov1_cli.model.weights import blank_network

Settings = dict[str, Any]


def backbone_config(cfg: Cfg, count: int) -> ModelConfig:
    """Settings for the first `count` layers alone. The others keep their defaults, for a recipe to change."""
    named = _named_convs(cfg.layers[:count], necks=["none"])
    darknet = DarknetConfig(backbone=() if named else tuple(cfg.layers[:count]), centred=cfg.centred)
    settings = {"backbone": "darknet"} | named | {"neck": "context"}
    return ModelConfig(**settings, pretrained=False, input_size=448, grid=7, darknet=darknet)


def detector_config(cfg: Cfg) -> ModelConfig:
    """Parts that are the paper's get their names, so that the paper's recipes can fine-tune them."""
    assert cfg.detection
    convs, (_, height, width), head_input = cfg.layers[: cfg.convs], cfg.input, cfg.shapes[cfg.convs][1:]
    # A connected layer's batch norm is folded into it.
    rest = [layer.replace(batch_norm=layer.batch_norm and layer.kind == "conv") for layer in cfg.layers[cfg.convs : -1]]
    named_convs = _named_convs(convs, necks=["paper", "none"])
    named_head = _named_head(rest) if head_input == (cfg.detection.side,) * 2 else {}
    darknet = DarknetConfig(
        backbone=() if named_convs else tuple(convs),
        head=() if named_head else tuple(rest),
        head_input=head_input,
        height=None if height == width else height,
        centred=cfg.centred,
        sqrt=cfg.detection.sqrt,
        softmax=cfg.detection.softmax,
    )
    return ModelConfig(
        **{"backbone": "darknet", "neck": "none", "head": "darknet"} | named_convs | named_head,
        pretrained=False,
        input_size=width,
        resize="darknet",
        grid=cfg.detection.side,
        boxes=cfg.detection.boxes,
        dropout=cfg.dropout,
        outputs="raw",
        darknet=darknet,
    )


def _named_convs(layers: list[Layer], necks: list[str]) -> Settings:
    for backbone, own in BACKBONES.items():
        for neck in necks if own else ():
            plain = own + (PAPER_NECK if neck == "paper" else [])
            if layers in (plain, with_batch_norm(plain)):
                return {"backbone": backbone, "neck": neck, "batch_norm": layers != plain}
    return {}


def _named_head(layers: list[Layer]) -> Settings:
    hidden, dropout = ("connected", "leaky"), ("dropout", "linear")
    kinds = [(layer.kind, layer.activation) for layer in layers]
    if kinds == [hidden, dropout]:
        return {"head": "linear", "hidden": layers[0].filters}
    if kinds == [("connected", "linear"), hidden, dropout]:
        return {"head": "linear", "bottleneck": layers[0].filters, "hidden": layers[1].filters}
    return {}


def build(config: ModelConfig, classes: Sequence[str], layers: Iterable[Arrays]) -> Network:
    """The network with these arrays; with no classes, only its backbone has any."""
    network = blank_network(config, classes)
    modules = list((network if classes else network.backbone).modules())
    weighted = [module for module in modules if isinstance(module, nn.Conv2d | nn.Linear | Local)]
    norms = (module for module in modules if isinstance(module, nn.BatchNorm2d))
    for module, arrays in zip(weighted, layers, strict=True):
        weight, bias = arrays["weight"], arrays["bias"]
        if module.bias is None:
            _fill_norm(next(norms), arrays)
        elif "gain" in arrays:
            weight, bias = weight * arrays["gain"][:, None], bias - arrays["mean"] * arrays["gain"]
        order = network.grid.darknet_order() if module is network.head.out else slice(None)
        _fill(module.weight, weight[order])
        _fill(module.bias, bias[order])
    return network.eval()


def _fill_norm(norm: nn.BatchNorm2d, arrays: Arrays) -> None:
    """The scale makes up for PyTorch's epsilon. The variance cannot: it would be negative in a dead channel."""
    _fill(norm.weight, arrays["gain"] * np.sqrt(arrays["variance"] + norm.eps))
    _fill(norm.bias, arrays["bias"])
    _fill(norm.running_mean, arrays["mean"])
    _fill(norm.running_var, arrays["variance"])


def _fill(tensor: Tensor | None, values: np.ndarray) -> None:
    if tensor is not None:
        tensor.detach().numpy()[...] = values
