"""A stand-in for a trained model, with answers that a test can work out by hand."""

import cv2
import numpy as np
from PIL import Image

from yolov1_cli.boxes import Detections
from yolov1_cli.images import Sizing


class RedDetector:
    """Finds the box around an image's red pixels, with a score of 0.75."""

    classes = ("other", "red")
    input_size = 96
    sizing = Sizing(96, 96)
    batch_size = 4
    threshold = 0.25

    def __init__(self):
        self.seen, self.batches, self.settings = [], [], set()

    def prepare(self, rgb):
        self.seen.append(rgb.shape[1::-1])
        return cv2.resize(rgb, (96, 96), interpolation=cv2.INTER_AREA)

    def detect(self, prepared, sizes, conf, iou):
        self.batches.append(len(prepared))
        self.settings.add((conf, iou))
        return [self._find(rgb, size) for rgb, size in zip(prepared, sizes, strict=True)]

    def _find(self, rgb, size):
        x, y, width, height = cv2.boundingRect(cv2.inRange(rgb, (180, 0, 0), (255, 90, 90)))
        boxes = np.array([[x, y, x + width, y + height]]) * np.tile(size, 2) / 96
        return Detections(boxes, np.array([0.75]), np.array([1]))[: int(width > 0)]


def write_photo(path, size=(192, 96), red=(48, 24, 96, 72), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = Image.new("RGB", size, (40, 40, 40))
    if red:
        image.paste((255, 0, 0), red)
    image.save(path, **options)
    return path
