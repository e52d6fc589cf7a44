"""The user's Darknet executable, on our layers and weights, timed by its own clock around the network alone."""

import re
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
from PIL import Image
from torch import nn

from benchmarks.sides.plain_torch import plain_layers
from benchmarks.worker import Timed, Work
from yolov1_cli.grid import Grid

_PROMPT = b"Enter Image Path: "


def predict_one(weights: str, image: str, conf: float, executable: str) -> Work:
    """`detector test` keeps the network loaded and takes one path after another."""
    folder = Path("darknet")
    folder.mkdir(exist_ok=True)
    _write_model(weights, folder)
    shutil.copyfile(image, folder / "photo.jpg")
    size = np.tile(Image.open(image).size, 2)
    words = ["detector", "test", "net.data", "net.cfg", "net.weights", "-thresh", str(conf)]
    command = [executable, *words, "-dont_show", "-save_labels"]
    process = subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)

    def until_prompt() -> bytes:
        assert process.stdout
        text = b""
        while not text.endswith(_PROMPT):
            if not (more := process.stdout.read(2**16)):
                raise RuntimeError(f"Darknet ended with status {process.wait()}")
            text += more
        return text

    def work() -> Timed:
        assert process.stdin
        process.stdin.write(b"photo.jpg\n")
        [milliseconds] = re.findall(rb"Predicted in ([\d.]+) milli", until_prompt())
        rows = np.loadtxt(folder / "photo.txt", ndmin=2).reshape(-1, 5)  # a [detection] layer gives pixels
        corners = np.hstack([rows[:, 1:3] - rows[:, 3:] / 2, rows[:, 1:3] + rows[:, 3:] / 2]).clip(0, size)
        return Timed(float(milliseconds) / 1000, np.column_stack([rows[:, 0], corners]).tolist())

    until_prompt()
    return work


def _write_model(weights: str, folder: Path) -> None:
    layers, grid, side = plain_layers(weights)
    sections = [f"[net] batch=1 subdivisions=1 width={side} height={side} channels=3"]
    with (folder / "net.weights").open("wb") as file:
        file.write(struct.pack("<iiiq", 0, 2, 0, 0))  # the format's version, and images seen
        for layer in layers:
            last = layer is layers[-1]
            sections.append(_section(layer, "linear" if last else "leaky"))
            if isinstance(layer, nn.Conv2d | nn.Linear):
                assert layer.bias is not None
                for tensor in layer.bias, layer.weight:
                    tensor.detach().numpy()[_output_order(grid) if last else ...].tofile(file)
    sections.append(f"[detection] classes={grid.classes} coords=4 side={grid.size} num={grid.boxes} sqrt=1")
    (folder / "net.cfg").write_text("\n".join(" ".join(sections).split()) + "\n")
    (folder / "net.names").write_text("".join(f"{label}\n" for label in range(grid.classes)))
    (folder / "net.data").write_text(f"classes={grid.classes}\nnames=net.names\n")


def _section(layer: nn.Module, activation: str) -> str:
    if isinstance(layer, nn.Conv2d):
        shape = f"filters={layer.out_channels} size={layer.kernel_size[0]} stride={layer.stride[0]} pad=1"
        return f"[convolutional] {shape} activation={activation}"
    if isinstance(layer, nn.Linear):
        return f"[connected] output={layer.out_features} activation={activation}"
    return "[maxpool] size=2 stride=2" if isinstance(layer, nn.MaxPool2d) else ""


def _output_order(grid: Grid) -> np.ndarray:
    """Our outputs in Darknet's order: all class values, then all confidences, then all boxes."""
    cells = np.arange(grid.size**2 * grid.channels).reshape(-1, grid.channels)
    boxes = cells[:, : 5 * grid.boxes].reshape(-1, 5)
    return np.concatenate([cells[:, 5 * grid.boxes :].ravel(), boxes[:, 4], boxes[:, :4].ravel()])
