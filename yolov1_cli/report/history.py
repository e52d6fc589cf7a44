"""The lines of a run's metrics.jsonl, as far as the report reads them."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, FiniteFloat, ValidationError

from yolov1_cli.errors import YoloError, log
from yolov1_cli.files import read_text
from yolov1_cli.runs import METRICS

_MAX_BYTES = 2**27


class _Scores(BaseModel):
    voc07: FiniteFloat
    voc12: FiniteFloat
    coco: FiniteFloat


class _Epoch(BaseModel):
    epoch: FiniteFloat
    seconds: FiniteFloat
    loss: FiniteFloat | None
    terms: dict[str, FiniteFloat]
    map: _Scores | None = None


def read_history(run: Path) -> list[dict[str, Any]]:
    """The rows. A missing or damaged file gives none and a warning: it should not cost the user a finished scoring."""
    try:
        lines = read_text(run / METRICS, _MAX_BYTES).splitlines()
        return [_Epoch.model_validate_json(line).model_dump() for line in lines if line.strip()]
    except (YoloError, ValidationError):
        log.warning(f"{run / METRICS}: is missing or damaged, so the report has no training curves")
        return []
