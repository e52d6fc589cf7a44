"""Load a weights file and find objects in images."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from yolov1_cli.boxes import Detections, area, nms
from yolov1_cli.devices import Runtime, out_of_memory
from yolov1_cli.errors import YoloError
from yolov1_cli.grid import Grid
from yolov1_cli.images import as_array, image_size, read_image, stretch
from yolov1_cli.model.network import Network
from yolov1_cli.model.weights import load_weights
from yolov1_cli.runs import find_weights

DEFAULT_IOU = 0.5
_CANDIDATES = 3000


def select(boxes: Tensor, scores: Tensor, conf: float, iou: float, every_class: bool) -> tuple[Tensor, Tensor, Tensor]:
    """Threshold (K, C) scores of (K, 4) boxes and run NMS. Returns boxes, scores and labels, best first.

    A box stands for its best class only, unless `every_class` is set. At most the best max(K, 3000) go into NMS.
    """
    if every_class:
        which, labels = (scores > conf).nonzero(as_tuple=True)
    else:
        best, labels = scores.max(dim=1)
        which = (best > conf).nonzero()[:, 0]
        labels = labels[which]
    scores = scores[which, labels]
    if len(scores) > (limit := max(len(boxes), _CANDIDATES)):
        scores, top = scores.topk(limit)
        which, labels = which[top], labels[top]
    keep = nms(boxes[which], scores, labels, iou)
    return boxes[which[keep]], scores[keep], labels[keep]


def detections_in(
    output: Tensor, grid: Grid, sizes: Sequence[tuple[int, int]], conf: float, iou: float, every_class: bool
) -> list[Detections]:
    """A network's output as detections in the pixels of images of these (width, height), clipped after NMS."""
    results = []
    for boxes, confidence, classes, size in zip(*grid.decode(output.cpu()), sizes):
        boxes, scores, labels = select(boxes, confidence[:, None] * classes, conf, iou, every_class)
        found = Detections(boxes.numpy().clip(0, 1) * np.tile(size, 2), scores.numpy(), labels.numpy())
        results.append(found[area(found.boxes) > 0])
    return results


class Detector:
    """A trained network, ready to predict. `threshold` is the default lowest score."""

    def __init__(self, network: Network, runtime: Runtime, threshold: float) -> None:
        self.network = network.eval().to(runtime.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.runtime, self.threshold = runtime, threshold
        self.classes, self.input_size = network.classes, network.input_size
        self.batch_size = 4 if runtime.device.type == "cpu" else 32

    @classmethod
    def load(
        cls, weights: str | Path | None = None, device: str | None = None, precision: str | None = None
    ) -> "Detector":
        """Open a weights file or a run folder; by default the latest run."""
        runtime = Runtime.choose(device, precision)
        network, card = load_weights(find_weights(weights))
        return cls(network, runtime, card.threshold)

    def predict(
        self, image: str | Path | Image.Image | np.ndarray, conf: float | None = None, iou: float | None = None
    ) -> Detections:
        """The objects in a file, a PIL image or an (H, W, 3) uint8 RGB array, best first."""
        if isinstance(image, str | Path):
            size, pixels = image_size(Path(image)), read_image(Path(image), (self.input_size, self.input_size))
        else:
            pixels = as_array(image) if isinstance(image, Image.Image) else np.asarray(image)
            if pixels.ndim != 3 or pixels.shape[2] != 3 or pixels.dtype != np.uint8 or not pixels.size:
                raise YoloError(f"the array is {pixels.dtype} {pixels.shape}. Give uint8 RGB of shape (H, W, 3).")
            size = pixels.shape[1], pixels.shape[0]
        return self.detect([self.prepare(pixels)], [size], conf, iou)[0]

    def prepare(self, pixels: np.ndarray) -> np.ndarray:
        """An RGB image at the network's input size. Safe to call from several threads."""
        return stretch(pixels, self.input_size, self.input_size)

    @torch.inference_mode()
    def detect(
        self,
        prepared: Sequence[np.ndarray],
        sizes: Sequence[tuple[int, int]],
        conf: float | None = None,
        iou: float | None = None,
        every_class: bool = False,
    ) -> list[Detections]:
        """One pass over prepared images whose original (width, height) are `sizes`."""
        with out_of_memory("Close other programs on this device, or use --device cpu."), self.runtime.autocast():
            pixels = torch.from_numpy(np.stack(prepared)).to(self.runtime.device)
            output = self.network(self.network.normalise(pixels))
        conf, iou = self.threshold if conf is None else conf, DEFAULT_IOU if iou is None else iou
        return detections_in(output, self.network.grid, sizes, conf, iou, every_class)
