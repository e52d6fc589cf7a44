"""Ultralytics YOLO11n, through its public interface."""

import os
import shutil
import time
from pathlib import Path
from typing import Any

import torch
from ultralytics import YOLO  # type: ignore[import-not-found]

from benchmarks.inputs.untrained import gigaflops, settle_batch_norm, threshold_for
from benchmarks.sides.command import into_empty
from benchmarks.worker import Work

_SIDE = 640


def build(photos: str) -> dict[str, Any]:
    """Save it with random weights, as yolo11n.pt and yolo11n.onnx. Both pad a photo only to a multiple of 32."""
    _provide_font()
    torch.manual_seed(0)
    model = YOLO("yolo11n.yaml")
    settle_batch_norm(model.model, photos, _SIDE, lambda pixels: pixels.permute(0, 3, 1, 2) / 255)
    model.save("yolo11n.pt")
    YOLO("yolo11n.pt").export(format="onnx", dynamic=True, simplify=False, device="cpu")
    model = _load("yolo11n.pt")
    scores = [result.boxes.conf.tolist() for result in model.predict(photos, conf=1e-9, device="cpu")]
    gflop = gigaflops(YOLO("yolo11n.pt").model.eval(), _SIDE)
    return {"arguments": {"weights": "yolo11n.pt", "conf": threshold_for(scores)}, "gflop": gflop}


def predict_one(weights: str, image: str, conf: float) -> Work:
    model = _load(weights)
    return lambda: len(model.predict(image, conf=conf, device="cpu", verbose=False)[0])


def predict(weights: str, source: str, conf: float, out: str) -> Work:
    """Like ours, it saves a picture and a text file for each photo."""
    model = _load(weights)
    saving = {"save": True, "save_txt": True, "save_conf": True, "project": Path.cwd(), "name": out, "exist_ok": True}
    return into_empty(out, lambda: sum(map(len, model.predict(source, conf=conf, device="cpu", stream=True, **saving))))


def train(data: str, seconds: float, weights: str | None, size: int, split: str) -> dict[str, Any]:
    """Train for `seconds`, not counting imports and set-up, and save its detections for a split as YOLO text.

    A step for every batch of 8 and a short warm-up suit a short run on few images better than its defaults.
    """
    _provide_font()
    model, began = _load(weights or "yolo11n.yaml"), time.monotonic()
    quick = {"batch": 8, "nbs": 8, "warmup_epochs": 1, "cache": True, "val": False, "plots": False, "amp": False}
    model.train(data=data, time=seconds / 3600, imgsz=size, device="cpu", project=Path.cwd(), name="peer", **quick)
    spent, trainer = time.monotonic() - began, model.trainer
    saving = {"save_txt": True, "save_conf": True, "project": Path.cwd(), "name": "found"}
    _load(str(trainer.last)).predict(trainer.data[split], imgsz=size, conf=0.001, iou=0.5, device="cpu", **saving)
    return {"seconds": spent, "epochs": trainer.epoch + 1, "detections": "found/labels"}


def _load(weights: str) -> Any:
    """Left to itself it takes one thread fewer than the machine has."""
    model = YOLO(weights, task="detect")
    for event in "on_predict_start", "on_train_start":
        model.add_callback(event, lambda _: torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"])))
    return model


def _provide_font() -> None:
    """Or it would try to download one."""
    from matplotlib import font_manager
    from ultralytics.utils import USER_CONFIG_DIR  # type: ignore[import-not-found]

    shutil.copyfile(font_manager.findfont("DejaVu Sans"), USER_CONFIG_DIR / "Arial.ttf")
