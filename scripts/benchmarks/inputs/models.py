"""Our models, with seeded random weights: time does not depend on their values."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import torch

from benchmarks.inputs.data import class_names
from benchmarks.inputs.untrained import gigaflops, settle_batch_norm, threshold_for
from yolov1_cli import Detector, load_config
from yolov1_cli.config import ModelConfig
from yolov1_cli.model.network import Network
from yolov1_cli.model.weights import save_weights

_PAPER_BOXES = 20


@torch.no_grad()
def paper(quick: bool, image: str) -> dict[str, Any]:
    """The model of paper.yaml on inputs from 0 to 1, as Darknet has them. Returns the arguments of its sides."""
    torch.manual_seed(0)
    smaller = {"model.backbone": "fast", "model.neck": "none", "model.hidden": 64} if quick else {}
    network = Network(load_config("paper.yaml", smaller).model, class_names(20)).eval()
    network.mean, network.std = torch.zeros(3), torch.ones(3)
    # Outputs spread about a small box and a larger one in each cell, so that the sides have real boxes to agree on.
    last: Any = network.head.out
    last.weight *= 0.05 / network(torch.rand(1, 3, 448, 448)).std()
    last.bias.view(49, 30)[:] = torch.tensor([0.5, 0.5, 0.3, 0.3, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, *[0.3] * 20])
    save_weights(network, Path("paper.safetensors"), 0.25)
    scores = Detector.load("paper.safetensors", "cpu", "fp32").predict(image, conf=0).scores
    return {"weights": "paper.safetensors", "image": image, "conf": float(scores[_PAPER_BOXES])}


def resnet(photos: str, backbone: str = "resnet18", side: int = 288, classes: int = 80) -> dict[str, Any]:
    """By default a little more arithmetic than YOLO11n, on a grid as fine as its finest: 8 pixels a cell."""
    torch.manual_seed(0)
    config = ModelConfig(backbone=backbone, pretrained=False, layers=(2, 3, 4), input_size=side, grid=side // 8)
    network, path = Network(config, class_names(classes)), Path(f"{backbone}-{classes}.safetensors")
    settle_batch_norm(network, photos, side, network.normalise)
    save_weights(network, path, 0.25)
    detector = Detector.load(path, "cpu")
    conf = threshold_for([detector.predict(photo, conf=0).scores.tolist() for photo in Path(photos).iterdir()])
    return {"arguments": {"weights": str(path), "conf": conf}, "gflop": gigaflops(network, side)}


def exported(weights: str, calibration: str | None = None) -> str:
    """The ONNX file that the command writes; in INT8 if there is a dataset to calibrate on."""
    out = f"{Path(weights).stem}{'-int8' if calibration else ''}.onnx"
    options = ["--int8", "--data", calibration] if calibration else []
    command = [sys.executable, "-m", "yolov1_cli", "export", "--weights", weights, "--out", out, *options]
    if status := subprocess.run(command).returncode:
        raise SystemExit(status)  # its own message is then the last in the log
    return out
