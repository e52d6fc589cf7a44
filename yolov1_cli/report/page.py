"""report.html: one file, with no script, that asks the network for nothing."""

import math
import shlex
from decimal import ROUND_FLOOR, Context
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from yolov1_cli.files import write_text
from yolov1_cli.metrics import Diagnosis
from yolov1_cli.metrics.thresholds import outcome_at, sweep
from yolov1_cli.report import charts, gallery
from yolov1_cli.report.advice import Finding, Rows, Settings, advise
from yolov1_cli.report.confusion import confusion_matrix
from yolov1_cli.runs import REPORT

MOST_CURVES = 100
_FALLBACK_THRESHOLD = 0.25  # with no correct detection, no threshold is better than another
_PROTOCOLS = {"voc12": "AP50", "coco": "COCO AP", "voc07": "VOC2007"}


def write_report(folder: Path, history: Rows, settings: Settings, diagnosis: Diagnosis | None = None) -> Path:
    """Write the report into `folder` and return its path. It shows whichever parts there is something for.

    `history` holds the rows of metrics.jsonl, and `settings` plain values by dotted key, as `Config.flat` gives them.
    """
    scored = _scored(diagnosis) if diagnosis and diagnosis.errors.misses["objects"] else {}
    findings = advise(diagnosis, scored["confusion"].mixups if scored else [], history, settings)
    if diagnosis is None:
        findings.append(_unscored(folder, history))
    page = _template().render(
        subject=_subject(history, settings, diagnosis),
        findings=findings,
        training=_training(history),
        scored=scored,
        sections=_sections(settings),
    )
    # A file name that is not UTF-8 reaches Python as lone surrogates.
    write_text(folder / REPORT, page.encode(errors="backslashreplace").decode())
    return folder / REPORT


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda value, digits=1: "-" if value is None else f"{100 * value:.{digits}f}"
    environment.filters["number"] = "{:,}".format
    environment.globals.update(side=charts.SIDE, most_boxes=gallery.MOST_BOXES)
    return environment.get_template(REPORT)


def _subject(history: Rows, settings: Settings, diagnosis: Diagnosis | None) -> dict[str, Any]:
    """What was trained or scored, and on what. A validation's epoch is known by its scores."""
    data = settings.get("eval.data") or settings.get("data.path") or ""
    epochs = [row["epoch"] for row in history if diagnosis and row.get("map") == diagnosis.scores.map]
    return {
        "name": Path(data).name or data,
        "source": settings.get("eval.weights") or settings.get("eval.detections"),
        "split": settings.get("eval.split") or settings.get("data.val"),
        "images": diagnosis.scores.images if diagnosis else None,
        "epoch": epochs[-1] if epochs else None,
    }


def _unscored(folder: Path, history: Rows) -> Finding:
    validated = any(row.get("map") for row in history)
    return Finding(
        "This report has no detections to judge.",
        "Those of the validations were not kept." if validated else "The run had no validation split.",
        "For scores, errors and pictures, run",
        shlex.join(["yolov1", "eval", "--weights", str(folder), "--out", str(folder / "eval")]),
    )


def _training(history: Rows) -> dict[str, Any]:
    if not history:
        return {}
    epochs, validated = [row["epoch"] for row in history], [row for row in history if row.get("map")]
    losses = [row["loss"] for row in history if row["loss"] is not None]
    terms = dict.fromkeys(name for row in history for name in row["terms"])
    by_term = {name: (epochs, [row["terms"].get(name, math.nan) for row in history]) for name in terms}
    total = epochs, [math.nan if row["loss"] is None else row["loss"] for row in history]
    by_protocol = {
        name: ([row["epoch"] for row in validated], [100 * row["map"][key] for row in validated])
        for key, name in _PROTOCOLS.items()
    }
    return {
        "epochs": epochs[-1],
        "minutes": history[-1]["seconds"] / 60,
        "losses": losses,
        "loss": charts.line_chart({"total": total}, whole_x=True),
        "terms": charts.line_chart(by_term, whole_x=True),
        "scores": charts.line_chart(by_protocol, whole_x=True) if validated else None,
    }


def _scored(diagnosis: Diagnosis) -> dict[str, Any]:
    matching, best = diagnosis.matching, diagnosis.scores.best_threshold
    threshold = _FALLBACK_THRESHOLD if best is None else best
    outcome = outcome_at(matching, threshold)
    lowest, highest = matching.ranking.scores.min(initial=0), matching.ranking.scores.max(initial=1)
    thresholds = np.union1d(np.linspace(lowest, highest, 101), threshold)
    rates = sweep(matching, thresholds)
    return {
        "scores": diagnosis.scores,
        "errors": diagnosis.errors,
        "threshold": _rounded_down(threshold),
        "rates": {name: np.nan_to_num(values[thresholds.searchsorted(threshold)]) for name, values in rates.items()},
        "sweep": charts.line_chart({name: (thresholds, 100 * values) for name, values in rates.items()}, best),
        "classes": _classes(diagnosis),
        "confusion": confusion_matrix(matching, outcome),
        "pictures": gallery.worst_pictures(matching, outcome),
    }


def _classes(diagnosis: Diagnosis) -> list[dict[str, Any]]:
    """The classes with objects, weakest first. The first MOST_CURVES get a precision-recall curve."""
    voc = diagnosis.matching.voc
    envelopes = np.split(voc.envelope, voc.objects.cumsum()[:-1])
    names, rows = diagnosis.matching.classes, list[dict[str, Any]]()
    for label in np.argsort(voc.voc12, kind="stable")[: np.count_nonzero(voc.objects)]:  # NaN sorts last
        name = names[label]
        curve = charts.precision_recall(envelopes[label]) if len(rows) < MOST_CURVES else None
        rows.append({"name": name, "curve": curve} | diagnosis.scores.classes[name] | diagnosis.errors.classes[name])
    return rows


def _rounded_down(threshold: float) -> str:
    """Three digits that still keep the detection whose score this is."""
    return f"{float(Context(3, ROUND_FLOOR).create_decimal(repr(threshold))):g}"


def _sections(settings: Settings) -> dict[str, dict[str, str]]:
    sections: dict[str, dict[str, str]] = {}
    for dotted, value in settings.items():
        section, _, key = dotted.partition(".")
        text = "-" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
        sections.setdefault(section, {})[key] = text
    return sections
