"""A dataset and a network small enough to train in a second, and ways to compare runs."""

import json
import subprocess
import sys
import time

import numpy as np
from PIL import Image
from safetensors.torch import load_file

from yolov1_cli import load_config

SETTINGS = {
    "model.backbone": "resnet10t",
    "model.pretrained": "false",
    "model.layers": "[2]",
    "model.input_size": "32",
    "model.grid": "4",
    "model.width": "16",
    "model.depth": "1",
    "model.dropout": "0.1",
    "train.batch": "4",
    "train.lr": "0.002",
    "train.epochs": "3",
    "train.val_every": "1",
    "train.average": "0.9",
    "train.workers": "0",
}


def write_dataset(folder, counts=(("train", 14), ("val", 5)), names=("red", "blue"), seed=0):
    """One red or blue rectangle on noise in each 64 x 48 image, as a YOLO dataset."""
    random = np.random.default_rng(seed)
    for split, count in counts:
        for kind in "images", "labels":
            (folder / kind / split).mkdir(parents=True, exist_ok=True)
        for index in range(count):
            pixels = random.integers(0, 60, (48, 64, 3), dtype=np.uint8)
            x, y, width, height = random.integers((0, 0, 20, 16), (32, 24, 32, 24))
            pixels[y : y + height, x : x + width, 2 * (index % 2)] = 255
            Image.fromarray(pixels).save(folder / "images" / split / f"{split}{index}.png")
            row = f"{index % 2} {(x + width / 2) / 64} {(y + height / 2) / 48} {width / 64} {height / 48}\n"
            (folder / "labels" / split / f"{split}{index}.txt").write_text(row)
    lines = [f"{split}: images/{split}" for split, _ in counts]
    (folder / "data.yaml").write_text("\n".join([*lines, f"names: [{', '.join(names)}]"]))
    return folder


def _merged(data, changes):
    """Keywords such as train_lr=1 stand for train.lr."""
    settings = SETTINGS | {"data.path": data} | {key.replace("_", ".", 1): value for key, value in changes.items()}
    return {key: value for key, value in settings.items() if value is not None}


def config(data, **changes):
    return load_config(None, _merged(data, {"model_layers": [2]} | changes))


def arguments(data, **changes):
    return [part for key, value in _merged(data, changes).items() for part in ("--set", f"{key}={value}")]


def rows(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def assert_same_result(run, other):
    for name in "last.safetensors", "best.safetensors":
        ours, theirs = load_file(run / name), load_file(other / name)
        assert [key for key in ours if not ours[key].equal(theirs[key])] == []
    stable = ("step", "loss", "lr", "map")
    assert [[row.get(key) for key in stable] for row in rows(run)] == [
        [row.get(key) for key in stable] for row in rows(other)
    ]


def start(*arguments, **options):
    command = [sys.executable, "-m", "yolov1_cli", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def wait_for_epochs(process, run, epochs):
    deadline = time.monotonic() + 300
    while not ((run / "metrics.jsonl").exists() and len(rows(run)) >= epochs):
        assert process.poll() is None, process.communicate()[1]
        assert time.monotonic() < deadline
        time.sleep(0.01)
