"""Small videos for tests."""

import struct

import cv2
import numpy as np


def write_clip(path, frames=6, rate=12, turned=False):
    """A 96 x 64 MP4 with a red top left corner, whose background brightens by 8 a frame, in rounds of 20.

    `turned` marks it, as a phone does, to be shown a quarter turn clockwise.
    """
    writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"mp4v"), rate, (96, 64))
    for index in range(frames):
        bgr = np.full((64, 96, 3), 8 * (index % 20), np.uint8)
        bgr[:16, :32] = (0, 0, 255)
        writer.write(bgr)
    writer.release()
    if turned:
        data = bytearray(path.read_bytes())
        matrix = data.rindex(b"tkhd") + 44
        data[matrix : matrix + 36] = struct.pack(">9i", 0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30)
        path.write_bytes(data)
    return path


def read_clip(path):
    """Every frame, as RGB."""
    capture = cv2.VideoCapture(str(path))
    frames = []
    while (bgr := capture.read()[1]) is not None:
        frames.append(bgr[..., ::-1])
    return frames
