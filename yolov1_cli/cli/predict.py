"""`yolov1 predict`."""

import sys
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from yolov1_cli.cli.console import ForceFlag, JsonFlag, print_json, progress_bars
from yolov1_cli.cli.options import DeviceOption, PrecisionOption, WeightsOption
from yolov1_cli.errors import YoloError, no_progress

_CLASSES_LISTED = 6


def _fraction(value: float | None) -> float | None:
    if value is not None and not 0 <= value <= 1:
        raise typer.BadParameter(f"{value} is not between 0 and 1.")
    return value


def predict(
    sources: Annotated[
        list[str], typer.Argument(metavar="SOURCE", help="Images, videos, folders, globs or a camera's number.")
    ],
    weights: WeightsOption = None,
    conf: Annotated[
        float | None, typer.Option(callback=_fraction, help="Lowest score to keep. Default: stored with the weights.")
    ] = None,
    iou: Annotated[
        float | None, typer.Option(callback=_fraction, help="Overlap above which the weaker box of a class is dropped.")
    ] = None,
    format: Annotated[
        Literal["json", "csv", "coco", "voc", "yolo"], typer.Option(help="How to save the detections.")
    ] = "json",
    explain: Annotated[
        bool, typer.Option("--explain", help="Also draw the steps: grid, boxes, class map, candidates and result.")
    ] = False,
    out: Annotated[Path | None, typer.Option(help="Output folder. Default: a new one under runs/predict.")] = None,
    force: ForceFlag = False,
    device: DeviceOption = None,
    precision: PrecisionOption = None,
    no_pictures: Annotated[bool, typer.Option("--no-pictures", help="Save no annotated pictures or videos.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Detect objects in images, videos or a camera."""
    from yolov1_cli import prediction

    # On a terminal the result lines show the progress, and would tear a bar.
    with nullcontext(no_progress) if sys.stdout.isatty() else progress_bars() as progress:
        summary = prediction.predict(
            sources,
            weights,
            conf=conf,
            iou=iou,
            format=format,
            out=out,
            force=force,
            device=device,
            precision=precision,
            pictures=not no_pictures,
            explain=explain,
            on_result=print_json if as_json else _print_line,
            progress=progress,
        )
    if summary.failed:
        raise YoloError(f"{len(summary.failed):,} of the sources did not decode; the warnings above name them.")


def _print_line(record: dict[str, Any]) -> None:
    """Such as `street.jpg: 3 person, 1 dog`."""
    counts = Counter(detection["class"] for detection in record["detections"]).most_common()
    found = [f"{number} {name}" for name, number in counts[:_CLASSES_LISTED]]
    if others := sum(number for _, number in counts[_CLASSES_LISTED:]):
        found.append(f"{others} more")
    frame = f", frame {record['frame']}" if "frame" in record else ""
    print(f"{record['source']}{frame}: {', '.join(found) or 'nothing'}", flush=True)
