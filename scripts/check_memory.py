"""Train on a generated dataset ten times the size of VOC2007 trainval, and print the memory in use as it goes.

python scripts/check_memory.py [IMAGES]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

MEMORY_GB = 0.25
# A very small network, so that the data is what takes the time and the memory.
SETTINGS = {
    "data.memory_gb": MEMORY_GB,
    "data.holdout": 0.01,
    "model.backbone": "test_vit",
    "model.pretrained": "false",
    "model.layers": "[0]",
    "model.input_size": 96,
    "model.grid": 6,
    "model.width": 16,
    "model.depth": 0,
    "train.epochs": 1.25,
    "train.batch": 64,
    "train.workers": 0,
    "train.save_every": 20,
}


def write_dataset(folder: Path, images: int) -> None:
    """500 x 375 JPEGs with three boxes each, as in VOC. Bytes after the end marker make each file distinct."""
    for kind in "images", "labels":
        (folder / kind).mkdir(parents=True)
    random = np.random.default_rng(0)
    Image.fromarray(random.integers(256, size=(3, 4, 3), dtype=np.uint8)).resize((500, 375)).save(folder / "seed.jpg")
    picture = (folder / "seed.jpg").read_bytes()
    (folder / "seed.jpg").unlink()
    (folder / "classes.txt").write_text("".join(f"class{label}\n" for label in range(20)))
    for index in range(images):
        (folder / "images" / f"{index}.jpg").write_bytes(picture + os.urandom(8 + index % 5000))
        rows = (f"{random.integers(20)} {x:.3f} {y:.3f} 0.3 0.3\n" for x, y in random.uniform(0.2, 0.8, (3, 2)))
        (folder / "labels" / f"{index}.txt").write_text("".join(rows))


def watch(folder: Path, name: str, freeze: str) -> None:
    settings = [
        part for key, value in (SETTINGS | {"train.freeze": freeze}).items() for part in ("--set", f"{key}={value}")
    ]
    command = [sys.executable, "-m", "yolov1_cli", "train", "--data", "data", "--device", "cpu", *settings]
    process, readings = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), []
    while process.poll() is None:
        readings.append(process.memory_info().rss / 1e9)
        time.sleep(0.2)
    if process.returncode:
        sys.exit(f"training failed: {' '.join(command)}")
    tenths = " ".join(f"{part.max():.2f}" for part in np.array_split(readings, 10))
    print(f"{name}: peak GB in each tenth of the run: {tenths}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_dataset(Path(scratch, "data"), int(sys.argv[1]) if sys.argv[1:] else 50_110)
        watch(Path(scratch), f"images, data.memory_gb={MEMORY_GB}", "0")
        watch(Path(scratch), "cached features", "all")
