"""Whether an exported file gives the answers of the network that it was made from."""

from dataclasses import dataclass

import numpy as np
import torch

from yolov1_cli.model.network import Network
from yolov1_cli.runners.onnx import OnnxRunner
from yolov1_cli.runners.pytorch import EndToEnd

Answers = tuple[np.ndarray, np.ndarray]  # (N, K, 4) corners and (N, K, C) scores
_LIMITS = {"fp32": (0.001, 0.001), "int8": (0.25, 0.05)}


@dataclass(frozen=True, slots=True)
class Difference:
    """Root mean squares over all boxes, before any threshold."""

    scores: float  # as a share of the scores' own size, or of one sure box an image where the images give less
    boxes: float  # of corners, as a share of the image's side; boxes count by the square of their best score

    def is_within(self, precision: str) -> bool:
        """NaN is within no limit."""
        scores, boxes = _LIMITS[precision]
        return self.scores <= scores and self.boxes <= boxes

    def __str__(self) -> str:
        return f"scores differ by {self.scores:.2%} and boxes by {self.boxes:.2%} of the image"


@torch.no_grad()
def answers(network: Network, pixels: np.ndarray) -> Answers:
    """What the network says of (N, H, W, 3) uint8 images, in plain float32 PyTorch."""
    boxes, scores = EndToEnd(network)(torch.from_numpy(pixels))
    return boxes.numpy(), scores.numpy()


def difference(runner: OnnxRunner, pixels: np.ndarray, expected: Answers) -> Difference:
    """The first image goes alone and the others together, which tries two batch sizes."""
    parts = [runner(batch) for batch in (pixels[:1], pixels[1:]) if len(batch)]
    boxes, scores = (np.concatenate(found, dtype=np.float64) - wanted for found, wanted in zip(zip(*parts), expected))
    energy = np.square(expected[1], dtype=np.float64)
    weights = energy.max(axis=2) + 1e-12
    return Difference(
        float(np.sqrt(np.square(scores).sum() / max(energy.sum(), len(pixels)))),
        float(np.sqrt(np.average(np.square(boxes).mean(axis=2), weights=weights))),
    )
