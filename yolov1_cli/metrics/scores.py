"""All three protocols from one pass."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from yolov1_cli.annotations.records import Sample
from yolov1_cli.boxes import Detections
from yolov1_cli.metrics.coco import score_coco
from yolov1_cli.metrics.curves import class_mean
from yolov1_cli.metrics.matching import Matching, match


@dataclass(frozen=True, slots=True)
class Scores:
    """Scores are fractions. A class with no objects has None for its scores and is left out of the means."""

    images: int
    map: dict[str, float]  # "voc07", "voc12", "coco"; 0 when no class has objects
    coco: dict[str, float]  # the twelve figures; -1 where pycocotools gives -1
    classes: dict[str, dict[str, Any]]  # name to the keys of `map`, and "objects": those neither difficult nor crowd
    best_threshold: float | None  # keeping scores from here up gives the best mean F1; None when nothing was found

    def as_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        return asdict(self)


def score(samples: Sequence[Sample], detections: Sequence[Detections], classes: Sequence[str]) -> Scores:
    """Score `detections[i]` against `samples[i]`. The labels of both index `classes`."""
    return score_matching(match(samples, detections, classes))


def score_matching(matching: Matching) -> Scores:
    voc, classes = matching.voc, matching.classes
    coco = score_coco(matching.objects, matching.ranking, matching.overlaps, len(classes))
    protocols = {"voc07": voc.voc07, "voc12": voc.voc12, "coco": coco.classes}
    return Scores(
        images=len(matching.samples),
        map={
            "voc07": class_mean(voc.voc07, empty=0.0),
            "voc12": class_mean(voc.voc12, empty=0.0),
            "coco": max(coco.figures["AP"], 0.0),
        },
        coco=coco.figures,
        classes={
            name: {key: _optional(values[label]) for key, values in protocols.items()}
            | {"objects": int(voc.objects[label])}
            for label, name in enumerate(classes)
        },
        best_threshold=voc.best_threshold,
    )


def _optional(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
