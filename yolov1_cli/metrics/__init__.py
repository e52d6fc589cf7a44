"""Scoring, error analysis, and the files that detections are saved in. NumPy only."""

from yolov1_cli.metrics.analysis import ErrorAnalysis
from yolov1_cli.metrics.diagnosis import Diagnosis, diagnose
from yolov1_cli.metrics.saved.formats import detection_writer, read_detections
from yolov1_cli.metrics.saved.jsonl import detection_record
from yolov1_cli.metrics.scores import Scores, score
from yolov1_cli.metrics.verification import verify

__all__ = [
    "Diagnosis",
    "ErrorAnalysis",
    "Scores",
    "detection_record",
    "detection_writer",
    "diagnose",
    "read_detections",
    "score",
    "verify",
]
