"""Frames in and out, one at a time. Frames are upright RGB arrays of shape (H, W, 3) and type uint8."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import cv2
import numpy as np

from yolov1_cli.errors import YoloError
from yolov1_cli.files import writing

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".wmv", ".flv", ".3gp", ".ogv"}
)
_USUAL_RATE = 30.0  # for a source that declares no believable one


class VideoReader:
    """A video file, or a camera by its number.

    `rate` is in frames a second. `length` is the number of frames that a file's header declares, which may be an
    estimate; it is None for a camera, and where the header does not say.
    """

    def __init__(self, source: Path | int) -> None:
        with _quiet():
            if isinstance(source, int):
                self._capture = cv2.VideoCapture(source)
                self._capture.set(cv2.CAP_PROP_BUFFERSIZE, 1)  # a slow network then skips frames and stays current
                fault = f"{source}: no such file or folder, and no camera of that number opens. Check the connection."
            else:
                self._capture = cv2.VideoCapture(_ffmpeg_name(source), cv2.CAP_FFMPEG)
                fault = f"{source}: does not open as a video. Replace it, or convert it to MP4 or WebM."
        if not self._capture.isOpened():
            raise YoloError(fault)
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        rate, length = self._capture.get(cv2.CAP_PROP_FPS), self._capture.get(cv2.CAP_PROP_FRAME_COUNT)
        self.rate = rate if 0 < rate < 1000 else _USUAL_RATE
        self.length = int(length) if length > 0 else None

    def read(self) -> np.ndarray | None:
        """The next frame, or None at the end."""
        found, bgr = self._capture.read()
        return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB) if found else None

    def close(self) -> None:
        self._capture.release()


class VideoWriter:
    """A WebM file, which browsers play. Its VP8 encodes four times as fast as VP9, and OpenCV has no H.264 encoder.

    All frames have the first one's size, less a last row or column where a side is odd. No frames make no file.
    """

    def __init__(self, path: Path, rate: float) -> None:
        self._path, self._rate = path, rate
        self._writer: cv2.VideoWriter | None = None
        self._frames = 0

    def write(self, rgb: np.ndarray) -> None:
        if self._writer is None:
            self._writer = self._open(rgb.shape[1], rgb.shape[0])
        self._writer.write(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
        self._frames += 1

    def close(self) -> None:
        """Finish the file. OpenCV hides a failed write, so its frames are counted, without decoding them."""
        if self._writer is None:
            return
        self._writer.release()
        with _quiet():
            packets = cv2.VideoCapture(_ffmpeg_name(self._path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_FORMAT, -1])
        if sum(iter(packets.grab, False)) < self._frames:
            raise YoloError(f"{self._path}: could not be written to its end. Free some space or choose another place.")

    def _open(self, width: int, height: int) -> cv2.VideoWriter:
        with writing(self._path):
            self._path.unlink(missing_ok=True)  # never write through a link
            self._path.touch()
        with _quiet():
            codec = cv2.VideoWriter.fourcc(*"VP80")
            writer = cv2.VideoWriter(_ffmpeg_name(self._path), cv2.CAP_FFMPEG, codec, self._rate, (width, height))
        if not writer.isOpened():
            self._path.unlink(missing_ok=True)
            raise YoloError(f"{self._path}: OpenCV cannot write WebM at {width} x {height}. Add --no-pictures.")
        return writer


def _ffmpeg_name(path: Path) -> str:
    """Absolute, or FFmpeg takes `12:30.mp4` for an address; bytes, or OpenCV crashes on a name that is not UTF-8."""
    return cast(str, os.fsencode(path.absolute()))


@contextmanager
def _quiet() -> Iterator[None]:
    """Drop what OpenCV prints straight to stderr on opening, such as a false alarm for every WebM file it writes."""
    stderr = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
