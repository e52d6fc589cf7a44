"""Train a detector, or go on with a run."""

from yolov1_cli.training.launch import TrainResult, resume, train
from yolov1_cli.training.signals import Interrupted

__all__ = ["Interrupted", "TrainResult", "resume", "train"]
