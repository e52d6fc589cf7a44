"""Scoring, and the files that detections are saved in. NumPy only."""

from yolov1_cli.metrics.scores import Scores, score

__all__ = ["Scores", "score"]
