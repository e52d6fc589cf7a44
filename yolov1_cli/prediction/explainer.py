"""`predict --explain`: keep what the network said on the way to its detections, and save a sheet of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from yolov1_cli.detector import DEFAULT_IOU, Detector
from yolov1_cli.files import writing
from yolov1_cli.images import write_image
from yolov1_cli.prediction.sources import Source
from yolov1_cli.report.explaining import draw_explanation
from yolov1_cli.report.panels import Pass
from yolov1_cli.selection import detections

FOLDER = "explained"  # in the output folder; there, no sheet can take the name of another source's picture


def passes(
    detector: Detector,
    prepared: Sequence[np.ndarray],
    sizes: Sequence[tuple[int, int]],
    conf: float | None,
    iou: float | None,
) -> list[Pass]:
    """`Detector.detect`, with every box and score kept."""
    conf, iou = detector.threshold if conf is None else conf, DEFAULT_IOU if iou is None else iou
    boxes, scores = detector.runner(np.stack(prepared))
    found = detections(boxes, scores, sizes, conf, iou, every_class=False)
    model = detector.runner.card.model
    assert model.grid
    bounded = model.outputs == "bounded"
    return [
        Pass(*image, detector.classes, model.grid, bounded, conf, iou) for image in zip(boxes, scores, found, sizes)
    ]


@dataclass(slots=True)
class Explainer:
    """Saves sheets in `folder`. Each method returns the file that it wrote, if any."""

    folder: Path
    _done: set[Source] = field(default_factory=set)  # videos with a sheet that shows a detection

    def save(self, name: str, rgb: np.ndarray, seen: Pass) -> Path:
        with writing(self.folder):
            self.folder.mkdir(exist_ok=True)
        path = self.folder / f"{name}.jpg"
        write_image(path, draw_explanation(rgb, seen))
        return path

    def offer_frame(self, source: Source, frame: int, rgb: np.ndarray, seen: Pass) -> Path | None:
        """Save a video's first frame and, since many open on black, its first frame with a detection."""
        if source in self._done or (frame and not len(seen.found)):
            return None
        if len(seen.found):
            self._done.add(source)
        return self.save(source.frame_name(frame), rgb, seen)
