"""YOLOv1: train, score and run the detector, and convert its datasets.

Names are imported on first use, so that work which needs no network never pays for torch.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "YoloError": "errors",
    "load_config": "config",
    "load_dataset": "annotations",
    "convert_annotations": "annotations",
    "Detections": "boxes",
    "Detector": "detector",
    "evaluate": "evaluation",
    "export": "exporting",
    "import_darknet": "model.importing",
    "train": "training",
    "resume": "training",
    "YOLOV1Config": "lucid",
    "YOLOV1ForObjectDetection": "lucid",
    "yolo_v1": "lucid",
    "yolo_v1_tiny": "lucid",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
