"""Load a weights file or an ONNX file and find objects in images. An ONNX file runs without importing torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from yolov1_cli.boxes import Detections
from yolov1_cli.errors import YoloError
from yolov1_cli.grid import Grid
from yolov1_cli.images import as_array, image_size
from yolov1_cli.model.card import sizing_of
from yolov1_cli.runners.onnx import OnnxRunner
from yolov1_cli.runs import BUNDLED, find_weights
from yolov1_cli.selection import detections, survivors

if TYPE_CHECKING:
    from torch import Tensor

    from yolov1_cli.runners.pytorch import TorchRunner

DEFAULT_IOU = 0.5


def is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


def select(
    boxes: "Tensor", scores: "Tensor", conf: float, iou: float, every_class: bool
) -> tuple["Tensor", "Tensor", "Tensor"]:
    """`survivors` for tensors on the CPU, of any precision. Returns boxes, scores and labels."""
    import torch

    kept = survivors(boxes.double().numpy(), scores.double().numpy(), conf, iou, every_class)
    return boxes.new_tensor(kept.boxes), scores.new_tensor(kept.scores), torch.from_numpy(kept.labels)


def detections_in(
    output: "Tensor", grid: Grid, sizes: Sequence[tuple[int, int]], conf: float, iou: float, every_class: bool
) -> list[Detections]:
    """A network's output as detections in the pixels of images of these (width, height)."""
    boxes, scores = grid.scored_boxes(output.cpu())
    return detections(boxes.numpy(), scores.numpy(), sizes, conf, iou, every_class)


class Detector:
    """A trained network, ready to predict. `threshold` is the default lowest score."""

    def __init__(self, runner: "TorchRunner | OnnxRunner") -> None:
        card = runner.card
        assert card.model.input_size
        self.runner, self.sizing = runner, sizing_of(card.model)
        if self.sizing.as_darknet and not isinstance(runner, OnnxRunner):  # an exported file takes only bytes
            self.sizing = self.sizing._replace(dtype=np.float32)
        self.classes, self.input_size, self.threshold = card.classes, card.model.input_size, card.threshold
        self.device, self.precision, self.batch_size = runner.device, runner.precision, runner.batch_size

    @classmethod
    def load(
        cls, weights: str | Path | None = None, device: str | None = None, precision: str | None = None
    ) -> "Detector":
        """Open a weights file, an exported `.onnx` file or a run folder; by default the bundled model."""
        path = BUNDLED if weights is None else find_weights(weights)
        if is_onnx(path):
            return cls(OnnxRunner(path, device, precision))
        from yolov1_cli.runners.pytorch import TorchRunner

        return cls(TorchRunner(path, device, precision))

    def predict(
        self, image: str | Path | Image.Image | np.ndarray, conf: float | None = None, iou: float | None = None
    ) -> Detections:
        """The objects in a file, a PIL image or an (H, W, 3) uint8 RGB array, best first."""
        if isinstance(image, str | Path):
            size, pixels = image_size(Path(image)), self.sizing.read(Path(image))
        else:
            pixels = as_array(image) if isinstance(image, Image.Image) else np.asarray(image)
            if pixels.ndim != 3 or pixels.shape[2] != 3 or pixels.dtype != np.uint8 or not pixels.size:
                raise YoloError(f"the array is {pixels.dtype} {pixels.shape}. Give uint8 RGB of shape (H, W, 3).")
            size = pixels.shape[1], pixels.shape[0]
        return self.detect([self.prepare(pixels)], [size], conf, iou)[0]

    def prepare(self, pixels: np.ndarray) -> np.ndarray:
        """An RGB image at the network's input size. Safe to call from several threads."""
        return self.sizing.apply(pixels)

    def detect(
        self,
        prepared: Sequence[np.ndarray],
        sizes: Sequence[tuple[int, int]],
        conf: float | None = None,
        iou: float | None = None,
        every_class: bool = False,
    ) -> list[Detections]:
        """One pass over prepared images whose original (width, height) are `sizes`."""
        boxes, scores = self.runner(np.stack(prepared))
        conf, iou = self.threshold if conf is None else conf, DEFAULT_IOU if iou is None else iou
        return detections(boxes, scores, sizes, conf, iou, every_class)
