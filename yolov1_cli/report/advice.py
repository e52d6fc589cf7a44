"""The report's opening: what the measurements say limits the model, and what to try."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from yolov1_cli.boxes import area
from yolov1_cli.metrics import Diagnosis
from yolov1_cli.metrics.analysis import CATEGORIES
from yolov1_cli.report.confusion import Mixup

Rows = Sequence[Mapping[str, Any]]
Settings = Mapping[str, Any]

_NOTABLE = 0.03  # a fault that costs a smaller share of the objects is not worth a sentence
_SMALL = 0.1  # the side of a small object's square, as a share of the image's
_ENOUGH = 10  # objects, to compare one kind with another
_FEW = 100  # objects in all, under which a score is rough
_GAP = 0.15  # between two rates, or two APs, that deserves a remark
_TREND = 0.01  # in the mean of AP50 and COCO AP, by which `best` is chosen
_MOST_INPUT = 1280  # a larger input is too slow to recommend
_MOST_GRID = 80  # that is still worth doubling


@dataclass(frozen=True, slots=True)
class Finding:
    claim: str
    evidence: str
    remedy: str
    option: str = ""  # what to type, which ends the remedy's sentence


def advise(diagnosis: Diagnosis | None, mixups: Sequence[Mixup], history: Rows, settings: Settings) -> list[Finding]:
    """The largest fault comes first."""
    if history:  # a run may have been lengthened, or stopped early
        length = ("train.time", "seconds") if settings.get("train.time") else ("train.epochs", "epoch")
        settings = {**settings, length[0]: history[-1][length[1]]}
    training = list(_training(history, settings))
    if diagnosis is None:
        return training
    objects = diagnosis.errors.misses["objects"] or 0
    if not objects:
        evidence = "These images have no objects, or only difficult and crowd ones."
        return [Finding("There is nothing to score.", evidence, "Look at the labels with", "yolov1 check DATA")]
    findings = [*_faults(diagnosis, mixups, settings), *_small(diagnosis, settings), *_weakest(diagnosis), *training]
    if objects < _FEW:
        evidence = f"They rest on {objects} object{'s' * (objects != 1)}."
        findings.append(Finding("These scores are rough.", evidence, "Score more images before trusting a difference."))
    return findings


def _faults(diagnosis: Diagnosis, mixups: Sequence[Mixup], settings: Settings) -> list[Finding]:
    """The costliest fault, and lost cells wherever they are notable. Costs are shares of a class's objects."""
    rows = [row for row in diagnosis.errors.classes.values() if row["objects"]]
    keys = [*CATEGORIES, "lost_cell"]
    costs = dict(zip(keys, np.mean([[(row[key] or 0) / (row["objects"] or 1) for key in keys] for row in rows], 0)))
    shares, misses = diagnosis.errors.shares or dict.fromkeys(CATEGORIES, 0.0), diagnosis.errors.misses
    missed = f"{misses['missed']:,} of the {misses['objects']:,} objects are missed"
    mixup = f" Most often {_named(mixups[0].truth)} is taken for {_named(mixups[0].predicted)}." if mixups else ""
    lost = Finding(
        "The grid is too coarse.",
        f"{missed}, and {misses['lost_cell'] or 0:,} of those share their cell with another object.",
        *_finer_grid(settings),
    )
    candidates = {
        Finding(
            "Loose boxes are the main error.",
            f"{shares['localisation']:.1%} of the best detections have the right class, but overlap their object by "
            "under half or repeat another detection.",
            *_tighter_boxes(settings),
        ): costs["localisation"],
        Finding(
            "Wrong classes are the main error.",
            f"{shares['similar'] + shares['other']:.1%} of the best detections are on another class's object.{mixup}",
            *_better_classes(settings),
        ): costs["similar"] + costs["other"],
        Finding(
            "Boxes on background are the main error.",
            f"{shares['background']:.1%} of the best detections touch no labelled object.",
            *_longer("Look in the worst images for unlabelled objects. Else add such backgrounds, or train", settings),
        ): costs["background"],
        Finding(
            "There are too few detections.",
            f"{missed}, and some classes have fewer detections than objects, at any score.",
            *_more_detections(settings),
        ): 1 - sum(costs[name] for name in CATEGORIES),
        lost: costs["lost_cell"],
    }
    # An object without a cell also leaves a gap among the best detections, which one of the other faults then fills.
    main = lost if 2 * costs["lost_cell"] > 1 - costs["correct"] else max(candidates, key=candidates.__getitem__)
    if candidates[main] < _NOTABLE:
        evidence = f"{shares['correct']:.1%} of the best detections are correct."
        return [Finding("No kind of error stands out.", evidence, "To learn more, score harder images.")]
    return [main, lost] if main is not lost and candidates[lost] >= _NOTABLE else [main]


def _small(diagnosis: Diagnosis, settings: Settings) -> Iterator[Finding]:
    matching = diagnosis.matching
    known = matching.objects.counted & np.array([sample.sized for sample in matching.samples])[matching.objects.images]
    small, missed = area(matching.unit_boxes()[known]) < _SMALL**2, diagnosis.missed[known]
    if min(small.sum(), (~small).sum()) >= _ENOUGH and missed[small].mean() >= missed[~small].mean() + _GAP:
        yield Finding(
            "Small objects are missed more.",
            f"Of the {small.sum():,} that cover under {_SMALL**2:.0%} of their image, {missed[small].mean():.0%} are "
            f"missed, against {missed[~small].mean():.0%} of the others.",
            *(_more_pixels(settings) or ("Use a larger input, or cut the images into tiles.", "")),
        )


def _weakest(diagnosis: Diagnosis) -> Iterator[Finding]:
    scores = diagnosis.scores
    rows = {name: row for name, row in scores.classes.items() if row["objects"]}
    name = min(rows, key=lambda name: (rows[name]["voc12"], -rows[name]["objects"]))
    if rows[name]["voc12"] <= scores.map["voc12"] - _GAP:
        yield Finding(
            f"The weakest class is {_named(name)}.",
            f"Its AP50 is {rows[name]['voc12']:.1%}, where the mean is {scores.map['voc12']:.1%}.",
            "Check its labels, and train on more images of it.",
        )


def _training(history: Rows, settings: Settings) -> Iterator[Finding]:
    scored = [(row["epoch"], row["map"]) for row in history if row.get("map")]
    losses = [row for row in history if row["loss"] is not None]
    if len(scored) >= 2:
        merits = [(scores["voc12"] + scores["coco"]) / 2 for _, scores in scored]
        late = min(len(scored) - 2, int(0.75 * (len(scored) - 1)))
        best = int(np.argmax(merits))
        if merits[-1] >= max(merits[: late + 1]) + _TREND:
            evidence = _change(scored[late], scored[-1])
            yield Finding("It was still improving at the end.", evidence, *_longer("Train", settings))
        elif merits[-1] <= merits[best] - 2 * _TREND:
            evidence = _change(scored[best], scored[-1])
            remedy = "Add images, or stop there:", f"--epochs {math.ceil(scored[best][0])}"
            yield Finding("It got worse after its best epoch.", evidence, *remedy)
    elif len(losses) >= 2 and losses[-1]["loss"] >= losses[0]["loss"] and (rate := settings.get("train.lr")):
        evidence = f"It began at {losses[0]['loss']:.3g} and ended at {losses[-1]['loss']:.3g}."
        yield Finding("The loss did not fall.", evidence, "Lower the rate:", f"--set train.lr={rate / 5:g}")


def _change(before: tuple[float, Any], after: tuple[float, Any]) -> str:
    (start, old), (end, new) = before, after
    return (
        f"From epoch {start:.4g} to {end:.4g}, validation AP50 went from {old['voc12']:.1%} to {new['voc12']:.1%}, "
        f"and COCO AP from {old['coco']:.1%} to {new['coco']:.1%}."
    )


def _named(name: str) -> str:
    """Quoted, and isolated so that a right-to-left name does not reorder the sentence around it."""
    return f"\u201c\u2068{name}\u2069\u201d"


def _longer(start: str, settings: Settings) -> tuple[str, str]:
    if budget := settings.get("train.time"):
        return f"{start} for longer:", f"--time {math.ceil(2 * budget / 60)}m"
    if epochs := settings.get("train.epochs"):
        return f"{start} for longer:", f"--epochs {math.ceil(2 * epochs)}"
    return f"{start} for longer.", ""


def _more_pixels(settings: Settings) -> tuple[str, str] | None:
    """Doubling suits every backbone's stride. A linear head keeps its grid, with which it would grow sixteenfold."""
    size, grid = settings.get("model.input_size"), settings.get("model.grid")
    if not size or not grid or 2 * size > _MOST_INPUT:
        return None
    finer = f" --set model.grid={2 * grid}" if settings.get("model.head") == "conv" and grid <= _MOST_GRID else ""
    return "Train on a larger input, at about four times the cost:", f"--set model.input_size={2 * size}{finer}"


def _finer_grid(settings: Settings) -> tuple[str, str]:
    grid = settings.get("model.grid")
    if not grid or grid > _MOST_GRID:
        return "Look for objects that are labelled twice, and compare grids with", "yolov1 check DATA"
    head = " --set model.head=conv" if settings.get("model.head") == "linear" else ""
    return "Train with a finer one:", f"--set model.grid={2 * grid}{head}"


def _tighter_boxes(settings: Settings) -> tuple[str, str]:
    if settings.get("loss.box") == "squared":
        return "Train with a loss that weighs an error by the size of the box:", "--set loss.box=giou"
    return _more_pixels(settings) or _longer("Check that the labels are tight, and train", settings)


def _better_classes(settings: Settings) -> tuple[str, str]:
    check = "Check that such classes are labelled consistently"
    if settings.get("model.backbone") in ("paper", "fast") or settings.get("model.pretrained") is False:
        return f"{check}, and start from a pretrained backbone, as this does:", "yolov1 train --data DATA"
    if weight := settings.get("loss.class_weight"):
        return f"{check}, and give the class more weight:", f"--set loss.class_weight={2 * weight:g}"
    return f"{check}, and train on more images of them.", ""


def _more_detections(settings: Settings) -> tuple[str, str]:
    if "eval.detections" in settings:
        return "If low scores were cut off when these were saved, keep them:", "yolov1 predict SOURCE --conf 0.001"
    return _longer("Check that the model knows every class, and train", settings)
