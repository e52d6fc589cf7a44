"""Datasets in PASCAL VOC, COCO and YOLO form, read into and written from one record type."""

from yolov1_cli.annotations.coco_writer import coco_document
from yolov1_cli.annotations.conversion import Conversion, convert_annotations
from yolov1_cli.annotations.editing import cut_splits, edit_classes
from yolov1_cli.annotations.loading import load_dataset
from yolov1_cli.annotations.records import Dataset, DataWarning, Sample
from yolov1_cli.annotations.troubles import require_images, require_sizes, summarise

__all__ = [
    "Conversion",
    "DataWarning",
    "Dataset",
    "Sample",
    "coco_document",
    "convert_annotations",
    "cut_splits",
    "edit_classes",
    "load_dataset",
    "require_images",
    "require_sizes",
    "summarise",
]
