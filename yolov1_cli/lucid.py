"""The paper's model with the calling convention of Lucid's, for people who write their own loop."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from yolov1_cli.config import PAPER_LOSS, ModelConfig
from yolov1_cli.detector import select
from yolov1_cli.errors import YoloError
from yolov1_cli.loss import loss_terms
from yolov1_cli.model.network import Network


@dataclass(frozen=True)
class YOLOV1Config:
    model_type: ClassVar[str] = "yolo_v1"

    num_classes: int = 20
    in_channels: int = 3
    split_size: int = 7
    num_boxes: int = 2
    lambda_coord: float = 5.0
    lambda_noobj: float = 0.5
    score_thresh: float = 0.5
    nms_thresh: float = 0.5
    tiny: bool = False
    batch_norm: bool = False


@dataclass
class ObjectDetectionOutput:
    """Boxes are in the order row, column, box."""

    logits: Tensor  # (N, S*S*B, C) raw class values, the same for the boxes of a cell
    pred_boxes: Tensor  # (N, S*S*B, 4) corners in pixels of image_size, clipped
    objectness: Tensor  # (N, S*S*B) confidence, clamped to 0..1
    loss: Tensor | None  # the paper's sum for each image, averaged over the batch
    unit_boxes: Tensor = field(repr=False)  # corners as shares of the image, unclipped
    image_size: tuple[int, int]


def _in_pixels(boxes: Tensor, image_size: tuple[int, int]) -> Tensor:
    height, width = image_size
    return boxes.clamp(0, 1) * boxes.new_tensor([width, height, width, height])


class YOLOV1ForObjectDetection(nn.Module):
    """The paper's network, or Fast YOLO if `config.tiny`. Inputs of any size are pooled to the grid."""

    def __init__(self, config: YOLOV1Config) -> None:
        super().__init__()
        self.config = config
        architecture = ModelConfig(
            backbone="fast" if config.tiny else "paper",
            neck="none" if config.tiny else "paper",
            head="linear",
            bottleneck=256 if config.tiny else 0,
            input_size=448,
            grid=config.split_size,
            boxes=config.num_boxes,
            dropout=0.5,
            batch_norm=config.batch_norm,
            outputs="raw",
        )
        classes = [str(label) for label in range(config.num_classes)]
        self.network = Network(architecture, classes, in_channels=config.in_channels)

    @property
    def darknet(self) -> nn.Sequential:
        return nn.Sequential(*self.network.backbone.body, *self.network.neck.get_submodule("body").children())

    @property
    def pool(self) -> nn.Module:
        return self.network.head.pool

    @property
    def fc1(self) -> nn.Module:
        return self.network.head.get_submodule("fc1")

    @property
    def fc2(self) -> nn.Module:
        return self.network.head.out

    def forward(
        self,
        x: Tensor,
        targets: Sequence[Mapping[str, Any]] | None = None,
        image_size: tuple[int, int] | None = None,
    ) -> ObjectDetectionOutput:
        """`x` is (N, channels, H, W). A target has "boxes", (M, 4) corners in 0..1, and "labels", (M,) from 0.

        `image_size` is the (H, W) that boxes are scaled to; by default that of `x`.
        """
        grid, image_size = self.network.grid, image_size or (x.shape[2], x.shape[3])
        output = self.network(x)
        loss = None
        if targets is not None:
            if len(targets) != len(x):
                raise YoloError(f"targets: {len(targets)} for {len(x)} images. Give one an image, empty if need be.")
            target = torch.from_numpy(np.stack([self._encode(one) for one in targets])).to(x.device)
            weights = PAPER_LOSS.replace(box_weight=self.config.lambda_coord, no_object_weight=self.config.lambda_noobj)
            loss = torch.stack(list(loss_terms(output, target, grid, weights).values())).sum() / len(x)
        boxes, confidence, classes = grid.decode(output)
        pixels = _in_pixels(boxes, image_size)
        return ObjectDetectionOutput(classes, pixels, confidence.clamp(0, 1), loss, boxes, image_size)

    def _encode(self, target: Mapping[str, Any]) -> np.ndarray:
        boxes = torch.as_tensor(target["boxes"]).detach().cpu().double().reshape(-1, 4).numpy()
        labels = torch.as_tensor(target["labels"]).cpu().long().reshape(-1).numpy()
        if not (np.abs(boxes - 0.5) <= 0.6).all() or (boxes[:, 2:] < boxes[:, :2]).any():
            raise YoloError(
                "targets: boxes must be (x_min, y_min, x_max, y_max) from 0 to 1. Divide pixels by the size."
            )
        if len(labels) != len(boxes) or ((labels < 0) | (labels >= self.config.num_classes)).any():
            raise YoloError(f"targets: each box needs one label from 0 to {self.config.num_classes - 1}.")
        return self.network.grid.encode(boxes.clip(0, 1), labels)

    @torch.no_grad()
    def postprocess(
        self, output: ObjectDetectionOutput, image_size: tuple[int, int] | None = None
    ) -> list[dict[str, Tensor]]:
        """For each image, "boxes" in pixels of `image_size` (H, W), "scores" and integer "labels", best first."""
        results = []
        all_scores = output.logits * output.objectness[..., None]
        for boxes, scores in zip(output.unit_boxes.cpu(), all_scores.cpu()):
            boxes, scores, labels = select(boxes, scores, self.config.score_thresh, self.config.nms_thresh, True)
            found = {"boxes": _in_pixels(boxes, image_size or output.image_size), "scores": scores, "labels": labels}
            results.append({key: value.to(all_scores.device) for key, value in found.items()})
        return results


def yolo_v1(pretrained: bool = False, **overrides: Any) -> YOLOV1ForObjectDetection:
    """The paper's 24-conv model, untrained. Keywords override fields of `YOLOV1Config`."""
    if pretrained:
        raise YoloError("there are no pretrained weights for this model. Use Detector.load for trained weights.")
    return YOLOV1ForObjectDetection(YOLOV1Config(**overrides))


def yolo_v1_tiny(pretrained: bool = False, **overrides: Any) -> YOLOV1ForObjectDetection:
    """Fast YOLO, with 9 convs."""
    return yolo_v1(pretrained, **{"tiny": True, **overrides})
