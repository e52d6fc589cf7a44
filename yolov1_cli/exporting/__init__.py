"""Exporting a trained network as one ONNX file, in float32 or INT8."""

from yolov1_cli.exporting.run import Exported, export

__all__ = ["Exported", "export"]
