"""Train, resume, score, predict and time on a GPU, compare with the CPU, and print a table. Needs no network.

python scripts/gpu_check.py [DEVICE]     # cuda by default; `cpu` tries the script itself
"""

import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from yolov1_cli import Detector, YoloError, evaluate, load_config, resume, train
from yolov1_cli.config import Config
from yolov1_cli.devices import Runtime
from yolov1_cli.errors import Tick
from yolov1_cli.training import Interrupted

Row = tuple[str, str, bool | None]  # what was tried, the result, and whether it passes; None for a timing
GOOD_AP50 = 0.8


def demo(**changes: object) -> Config:
    return load_config("demo.yaml", {key.replace("_", ".", 1): value for key, value in changes.items()})


def learns(name: str, run: Path, device: str) -> Row:
    score = evaluate(run, device=device).scores.map["voc12"]
    return name, f"AP50 {score:.3f}", score >= GOOD_AP50


def stopped_halfway(out: str, device: str) -> str:
    def interrupt(tick: Tick) -> None:
        if tick.stage == "training" and tick.done > 45:
            os.kill(os.getpid(), signal.SIGINT)

    try:
        train(demo(), out, device=device, progress=interrupt)
    except Interrupted:
        return out
    raise AssertionError("the run was not interrupted")


def training(device: str) -> Iterator[Row]:
    yield learns("train in the default precision", train(demo(), "default", device=device).run, device)
    if device != "cpu":
        run = train(demo(train_accumulate=2, train_average=0.9), "fp16", device=device, precision="fp16").run
        yield learns("train in fp16, accumulating and averaging", run, device)
        yield learns("stop on the CPU, resume here", resume(stopped_halfway("up", "cpu"), device=device).run, device)
    yield learns("stop here, resume on the CPU", resume(stopped_halfway("down", device), device="cpu").run, "cpu")
    cached = train(demo(train_weights="default", train_freeze="all", train_epochs=2), "cached", device=device).run
    yield learns("fine-tune on cached features", cached, device)


def agreement(device: str) -> Iterator[Row]:
    wanted = evaluate("default", device="cpu", precision="fp32").scores.map["coco"]
    for precision, tolerance in ("fp32", 0.002), (None, 0.01):
        gap = abs(evaluate("default", device=device, precision=precision).scores.map["coco"] - wanted)
        yield f"COCO AP against the CPU's, {precision or 'default precision'}", f"differs by {gap:.4f}", gap < tolerance
    image = "datasets/shapes/images/val/0000.jpg"
    ours, theirs = (Detector.load("default", where, "fp32").predict(image) for where in (device, "cpu"))
    gap = np.abs(np.sort(ours.boxes, 0) - np.sort(theirs.boxes, 0)).max() if len(ours) == len(theirs) else np.inf
    yield "predicted boxes against the CPU's", f"differ by {gap:.3f} px", gap < 0.5


def timings(device: str) -> Iterator[Row]:
    large = {"model_backbone": "resnet18", "model_layers": [3, 4], "model_input_size": 448, "model_grid": 28}
    for where in dict.fromkeys((device, "cpu")):
        length = {"train_epochs": 0.06} if where == "cpu" else {"train_epochs": 10, "train_batch": 64}
        result = train(demo(**large, **length, data_val="none"), f"timed-{where}".replace(":", ""), device=where)
        yield f"train ResNet-18 at 448 on {where}", f"{result.images_per_second:.1f} images/s", None
        detector, image, times = Detector.load(result.weights, where), np.zeros((480, 640, 3), np.uint8), []
        for _ in range(20):
            began = time.perf_counter()
            detector.predict(image)
            times.append(time.perf_counter() - began)
        yield f"predict one image with it on {where}", f"{1000 * np.median(times):.1f} ms", None


def main(device: str) -> bool:
    print(f"On {Runtime.choose(device)}\n\n| check | result | |\n|---|---|---|")
    verdicts = []
    for part in training, agreement, timings:
        for name, result, passed in part(device):
            print(f"| {name} | {result} | {'' if passed is None else 'ok' if passed else 'FAILED'} |", flush=True)
            verdicts.append(passed is None or passed)
    return all(verdicts)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        try:
            sys.exit(not main(sys.argv[1] if sys.argv[1:] else "cuda"))
        except YoloError as error:
            sys.exit(f"error: {error}")
