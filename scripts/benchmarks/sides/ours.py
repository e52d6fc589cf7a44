"""Our prediction, through the Python API with its defaults."""

import numpy as np

from benchmarks.sides.command import into_empty
from benchmarks.worker import Work
from yolov1_cli import Detector, prediction


def predict_one(weights: str, image: str, conf: float) -> Work:
    detector = Detector.load(weights, "cpu")

    def work() -> list[list[float]]:
        found = detector.predict(image, conf)
        return np.column_stack([found.labels, found.boxes]).tolist()

    return work


def predict(weights: str, source: str, conf: float, out: str) -> Work:
    detector = Detector.load(weights, "cpu")
    return into_empty(out, lambda: prediction.predict(source, detector, conf=conf, format="yolo", out=out).detections)
