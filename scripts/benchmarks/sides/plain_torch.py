"""The paper's layers as a plain `nn.Sequential`, in float32 and PyTorch's default memory layout."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

from benchmarks.sides.runtimes import end_to_end
from benchmarks.worker import Work
from yolov1_cli.grid import Grid
from yolov1_cli.model.darknet import LEAK
from yolov1_cli.model.weights import load_weights


def plain_layers(weights: str) -> tuple[nn.Sequential, Grid, int]:
    """Stock layers with the tensors of a weights file, and its grid and input size. Inputs are from 0 to 1."""
    network, _ = load_weights(Path(weights))
    layers = nn.Sequential()
    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            layers.extend([module, nn.LeakyReLU(LEAK, inplace=True)])
        elif isinstance(module, nn.MaxPool2d):
            layers.append(module)
    hidden, last = (module for module in network.modules() if isinstance(module, nn.Linear))
    layers.extend([nn.Flatten(), hidden, nn.LeakyReLU(LEAK, inplace=True), last])
    return layers.eval(), network.grid, network.input_size


def predict_one(weights: str, image: str, conf: float) -> Work:
    layers, grid, side = plain_layers(weights)

    @torch.inference_mode()
    def network(pixels: np.ndarray) -> list[np.ndarray]:
        output = layers(torch.from_numpy(pixels).permute(0, 3, 1, 2).contiguous() / 255)
        return [part.numpy() for part in grid.scored_boxes(output.view(1, grid.size, grid.size, -1))]

    return end_to_end(network, side, image, conf)
