"""Small untrained networks whose batch norms all do something."""

import numpy as np
import torch

from yolov1_cli.config import ModelConfig
from yolov1_cli.model.network import Network
from yolov1_cli.model.weights import save_weights

FAST = {"backbone": "fast", "layers": None, "neck": "none", "head": "linear", "batch_norm": True, "outputs": "raw"}
TRANSFORMER = {"backbone": "test_vit", "layers": (0, 1)}


def build(**changes):
    settings = {"backbone": "resnet10t", "layers": (1, 2), "input_size": 64, "grid": 4, "width": 8, "hidden": 8}
    torch.manual_seed(0)
    network = Network(ModelConfig(**settings | changes), ["red", "blue"]).eval().requires_grad_(False)
    for norm in network.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            norm.running_mean.normal_(0, 0.2), norm.bias.normal_(0, 0.2)
            norm.running_var.uniform_(0.7, 1.4), norm.weight.uniform_(0.7, 1.4)
    network.head.out.weight.normal_(0, 0.1)
    return network


def save(folder, **changes):
    network = build(**changes)
    save_weights(network, folder / "w.safetensors", 0.3)
    return network, folder / "w.safetensors"


def pixels(count, side=64):
    return np.random.default_rng(count).integers(256, size=(count, side, side, 3), dtype=np.uint8)


def plain_answers(network, images):
    boxes, confidence, classes = network.grid.decode(network(network.normalise(torch.from_numpy(images))))
    return boxes.numpy(), (confidence[..., None] * classes).numpy()
