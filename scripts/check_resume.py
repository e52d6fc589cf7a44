"""Kill training with SIGKILL at random moments, resume it each time, and compare the weights with an unbroken run's.

python scripts/check_resume.py [KILLS]
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from safetensors.numpy import load_file

TRAIN = [sys.executable, "-m", "yolov1_cli", "train", "--device", "cpu"]
RECIPE = ["--config", "demo.yaml", "--set", "train.average=0.99", "--set", "model.dropout=0.1"]
SOURCES = {"images": ["--epochs", "3"], "cached features": ["--epochs", "8", "--set", "train.freeze=all"]}


def run_and_kill(arguments: list[str], folder: Path, delay: float) -> bool:
    """Kill `delay` seconds after the run folder is opened. False if the run ended first."""
    with subprocess.Popen(TRAIN + arguments, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        for line in process.stderr:
            if line.startswith("Writing to"):
                break
        time.sleep(delay)
        alive = process.poll() is None
        process.kill()
    return alive


def check(source: str, kills: int, folder: Path) -> bool:
    start, chance = RECIPE + SOURCES[source], random.Random(source)
    whole, broken = folder / f"{source}, whole", folder / f"{source}, broken"
    began = time.monotonic()
    subprocess.run([*TRAIN, *start, "--out", str(whole)], cwd=folder, check=True, capture_output=True)
    longest = 1.2 * (time.monotonic() - began) / kills
    landed, steps = 0, []
    for kill in range(kills):
        arguments = ["--resume", str(broken)] if kill else [*start, "--out", str(broken)]
        # Frequent saves put many of the kills inside one, and the number of workers keeps changing.
        arguments += ["--set", "train.save_every=0.1", "--set", f"train.workers={kill % 3}"]
        landed += run_and_kill(arguments, folder, chance.uniform(0, longest))
        steps.append(saved_step(broken))
    subprocess.run([*TRAIN, "--resume", str(broken)], cwd=folder, check=True, capture_output=True)
    same = all(tensors(whole / name) == tensors(broken / name) for name in ("last.safetensors", "best.safetensors"))
    print(f"{source}: {landed} kills, resumed from steps {steps} of {saved_step(whole)}; identical weights: {same}")
    return same and landed == kills


def saved_step(run: Path) -> int:
    import torch

    return torch.load(run / "state.pt", weights_only=True)["state"]["step"] if (run / "state.pt").exists() else 0


def tensors(path: Path) -> dict[str, bytes]:
    return {name: tensor.tobytes() for name, tensor in load_file(path).items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        results = [check(source, int(sys.argv[1]) if sys.argv[1:] else 20, Path(scratch)) for source in SOURCES]
    sys.exit(not all(results))
