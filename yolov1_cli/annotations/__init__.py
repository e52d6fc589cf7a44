"""Datasets in PASCAL VOC, COCO and YOLO form, read into and written from one record type."""

from yolov1_cli.annotations.records import Dataset, DataWarning, Sample

__all__ = ["DataWarning", "Dataset", "Sample"]
