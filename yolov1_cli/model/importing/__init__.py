"""Turning an original Darknet `.cfg` and `.weights` into our weights file."""

from yolov1_cli.model.importing.run import Imported, import_darknet

__all__ = ["Imported", "import_darknet"]
