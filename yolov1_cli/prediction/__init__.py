"""Running a model over images, videos and cameras, and saving what it finds."""

from yolov1_cli.prediction.run import Summary, predict

__all__ = ["Summary", "predict"]
