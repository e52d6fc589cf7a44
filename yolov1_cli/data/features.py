"""A frozen backbone's maps on disk, one file an image, so that memory does not grow with the dataset."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from yolov1_cli.errors import YoloError
from yolov1_cli.files import atomic_file, writing


@dataclass(frozen=True, slots=True)
class FeatureCache:
    """`folder` is named for the backbone, and each file for its image's path, size and time of change, and its view.

    So no entry is found again once any has changed. A row is an image's float16 maps, each (H, W, C), in a line.
    A view is text that says how the image was augmented; it is empty for the image as it is.
    """

    folder: Path
    shapes: list[tuple[int, int]]  # channels and side of each map

    @property
    def row_size(self) -> int:
        return sum(channels * side * side for channels, side in self.shapes)

    def prepare(self, rows: int) -> None:
        """Make the folder, if the disk has room for this many rows."""
        with writing(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
        needed = (rows - sum(1 for _ in self.folder.iterdir())) * self.row_size * 2
        if needed > (free := shutil.disk_usage(self.folder).free):
            raise YoloError(
                f"{self.folder}: the feature cache needs {needed / 1e9:.1f} GB and {free / 1e9:.1f} GB is free. "
                "Add --set train.cache_dir=FOLDER on a larger disk, or --set train.cache=false."
            )

    def _entry(self, image: Path, view: str) -> Path:
        stat = image.stat()
        key = repr((str(image.absolute()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)) + view
        return self.folder / hashlib.sha256(key.encode()).hexdigest()[:32]

    def read(self, image: Path, view: str = "") -> np.ndarray | None:
        """An image's row, or None if it is absent or a power cut left it short."""
        try:
            row = np.fromfile(self._entry(image, view), np.float16)
        except FileNotFoundError:
            return None
        return row if row.size == self.row_size else None

    def keep(self, image: Path, row: np.ndarray, view: str = "") -> np.ndarray:
        """Store a row unless one is there already, and return the stored one: every epoch then sees the same."""
        if (stored := self.read(image, view)) is not None:
            return stored
        with atomic_file(self._entry(image, view), durable=False) as scratch:
            scratch.write_bytes(row.data)
        return row
