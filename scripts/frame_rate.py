#!/usr/bin/env python3
"""Frames a second through `Detector.predict`, one decoded photo at a time: scripts/frame_rate.py WEIGHTS FOLDER"""

import sys
import time
from pathlib import Path

from yolov1_cli import Detector
from yolov1_cli.images import read_image

FRAMES, WARM_UP = 200, 5


def main(weights: str, folder: str) -> None:
    detector = Detector.load(weights)
    frames = [read_image(path) for path in sorted(Path(folder).glob("*.jpg"))[:FRAMES]]
    for frame in frames[:WARM_UP]:
        detector.predict(frame)
    began = time.perf_counter()
    boxes = sum(len(detector.predict(frame).boxes) for frame in frames)
    seconds = time.perf_counter() - began
    print(f"{len(frames) / seconds:.1f} frames a second, {1000 * seconds / len(frames):.1f} ms each, {boxes} boxes")


if __name__ == "__main__":
    main(*sys.argv[1:])
