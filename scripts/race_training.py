#!/usr/bin/env python3
"""Train Ultralytics YOLO11n and yolov1, with no config, on one dataset, and score both with our scorer.

The dataset needs a train and a val split, and the split that is scored. docs/results.md has the method.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmark import existing
from benchmarks.bench import Bench

_DATA = "data/data.yaml"


def yolov1(bench: Bench, *arguments: object) -> dict[str, Any]:
    command = [sys.executable, "-m", "yolov1_cli", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, cwd=bench.folder, stdout=subprocess.PIPE, check=True).stdout)


def report(bench: Bench, name: str, trained: dict[str, Any], split: str, *scored: str) -> None:
    scores = yolov1(bench, "eval", *scored, "--data", _DATA, "--split", split)["map"]
    figures = f"{trained['seconds']:.0f} | {trained['epochs']:.1f} | {scores['voc12']:.1%} | {scores['coco']:.1%}"
    print(f"| {name} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=existing)
    add("--peers", type=existing, default=sys.executable, metavar="PYTHON", help="the python that has Ultralytics")
    add("--weights", type=existing, help="a yolo11n.pt to start from; default: random weights")
    add("--size", type=int, default=320, help="YOLO11n's input size")
    add("--theirs", type=float, default=300, metavar="SECONDS")
    add("--ours", type=float, default=75, metavar="SECONDS")
    add("--split", default="test", help="the split to score")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="yolov1-race-") as folder:
        bench = Bench(Path(folder), options.peers, None, None, None, quick=False)
        yolov1(bench, "convert-annotations", options.data, "data", "--to", "yolo")
        print("| detector | seconds | epochs | AP50 | COCO AP |\n|---|---|---|---|---|")
        ours = yolov1(bench, "train", "--data", _DATA, "--time", options.ours)
        report(bench, "yolov1", ours, options.split, "--weights", ours["weights"])
        settings = {"seconds": options.theirs, "weights": options.weights, "size": options.size, "split": options.split}
        theirs = bench.make("sides.yolo11:train", peer=True, data=bench.folder / _DATA, **settings)
        report(bench, "YOLO11n", theirs, options.split, "--detections", theirs["detections"])


if __name__ == "__main__":
    main()
