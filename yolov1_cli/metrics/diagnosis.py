"""Scores together with what lies behind them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from yolov1_cli.annotations.records import Sample
from yolov1_cli.boxes import Detections
from yolov1_cli.metrics.analysis import ErrorAnalysis, analyse_errors
from yolov1_cli.metrics.matching import Matching, match
from yolov1_cli.metrics.scores import Scores, score_matching


@dataclass(frozen=True, slots=True, eq=False)
class Diagnosis:
    """Everything that a report needs to know about one split."""

    matching: Matching
    scores: Scores
    errors: ErrorAnalysis
    missed: np.ndarray  # (M,) bool: the objects behind `errors.misses`


def diagnose(
    samples: Sequence[Sample], detections: Sequence[Detections], classes: Sequence[str], grid: int | None = None
) -> Diagnosis:
    """`score`, and the error analysis. `grid` is the S of the model that made the detections, if that is known."""
    matching = match(samples, detections, classes)
    return Diagnosis(matching, score_matching(matching), *analyse_errors(matching, grid))
