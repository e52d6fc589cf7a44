"""`yolov1 eval`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from yolov1_cli.cli.console import ForceFlag, JsonFlag, is_speaker, print_json, print_table, progress_bars
from yolov1_cli.cli.options import ConfigOption, DataOption, DeviceOption, PrecisionOption, WeightsOption
from yolov1_cli.errors import counted

if TYPE_CHECKING:
    from yolov1_cli.evaluation import Evaluation
    from yolov1_cli.metrics import ErrorAnalysis


def evaluate(
    weights: WeightsOption = None,
    detections: Annotated[
        Path | None, typer.Option(help="Score saved detections: COCO JSON, a VOC or YOLO folder, or predict's output.")
    ] = None,
    config: ConfigOption = None,
    data: DataOption = None,
    split: Annotated[str | None, typer.Option(help="Default: the recipe's, else the validation split.")] = None,
    verify: Annotated[bool, typer.Option("--verify", help="Run pycocotools too, and fail on a difference.")] = False,
    out: Annotated[Path | None, typer.Option(help="Write report.html, the scores and the detections here.")] = None,
    force: ForceFlag = False,
    device: DeviceOption = None,
    precision: PrecisionOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Score a model or saved detections by the VOC2007, VOC2012 and COCO rules."""
    if weights and detections:
        raise typer.BadParameter("--weights and --detections are two things to score. Give one.")

    from yolov1_cli import evaluation

    with progress_bars() as progress:
        result = evaluation.evaluate(
            weights,
            detections=detections,
            config=config,
            data=data,
            split=split,
            verify=verify,
            out=out,
            force=force,
            device=device,
            precision=precision,
            progress=progress,
        )
    if is_speaker() and as_json:
        print_json(result.as_dict())
    elif is_speaker():
        _print(result)
        _print_errors(result.errors)
        print(f"\nReport: {out / 'report.html'}" if out else "\nAdd --out DIR for a report with pictures and advice.")


def _percent(value: float | None) -> str:
    return "-" if value is None or value < 0 else f"{100 * value:.1f}"


def _print(result: "Evaluation") -> None:
    scores = result.scores
    total = {**scores.map, "objects": sum(row["objects"] for row in scores.classes.values())}
    images = counted(scores.images, "image")
    print(f"{images} of {result.settings['split']}, {result.settings['data']}. Scores are in percent.\n")
    print_table(
        ["class", "objects", "VOC2007", "VOC2012 (AP50)", "COCO"],
        [
            [name, row["objects"], *(_percent(row[protocol]) for protocol in scores.map)]
            for name, row in [*scores.classes.items(), ("all (mAP)", total)]
        ],
    )
    print()
    for kind in "AP", "AR":
        figures = (f"{name} {_percent(value)}" for name, value in scores.coco.items() if name.startswith(kind))
        print("COCO  " + "  ".join(figures))
    if result.verified:
        print(f"pycocotools agrees: the largest difference is {result.verified['difference']:.1g}")


def _print_errors(errors: "ErrorAnalysis") -> None:
    if errors.shares:
        paper = errors.paper or {}
        print("\nThe N best detections of each class, where N is its number of objects, in percent:\n")
        print_table(
            ["category", "share", *(f"paper: {name}" for name in paper)],
            [
                [name, *(f"{100 * shares[name]:.2f}" for shares in (errors.shares, *paper.values()))]
                for name in errors.categories
            ],
        )
        if paper:
            print("The paper's are on VOC2007 test, pretrained on ImageNet. voc.yaml's pretraining differs.")
    misses = errors.misses
    line = f"\nMissed: {misses['missed']:,} of {misses['objects']:,} objects"
    if errors.grid:
        line += f". Lost cells of the {errors.grid} x {errors.grid} grid: {misses['lost_cell']:,}"
        line += f". The rest: {misses['rest']:,}"
    print(line + ".")
