"""Ultralytics YOLO11n, through its public interface."""

import os
import shutil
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


def _load(weights: str) -> Any:
    """Left to itself it takes one thread fewer than the machine has."""
    model = YOLO(weights, task="detect")
    model.add_callback("on_predict_start", lambda _: torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"])))
    return model


def _provide_font() -> None:
    """Or it would try to download one."""
    from matplotlib import font_manager
    from ultralytics.utils import USER_CONFIG_DIR  # type: ignore[import-not-found]

    shutil.copyfile(font_manager.findfont("DejaVu Sans"), USER_CONFIG_DIR / "Arial.ttf")
