"""`yolov1 eval`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from yolov1_cli.cli.console import ForceFlag, JsonFlag, is_speaker, print_json, print_table, progress_bars
from yolov1_cli.cli.options import ConfigOption, DataOption, DeviceOption, PrecisionOption, WeightsOption

if TYPE_CHECKING:
    from yolov1_cli.evaluation import Evaluation


def evaluate(
    weights: WeightsOption = None,
    detections: Annotated[
        Path | None, typer.Option(help="Score saved detections: COCO JSON, a VOC or YOLO folder, or predict's output.")
    ] = None,
    config: ConfigOption = None,
    data: DataOption = None,
    split: Annotated[str | None, typer.Option(help="Default: the recipe's, else the validation split.")] = None,
    verify: Annotated[bool, typer.Option("--verify", help="Run pycocotools too, and fail on a difference.")] = False,
    out: Annotated[Path | None, typer.Option(help="Also save the scores and the detections in this folder.")] = None,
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
    if is_speaker():
        print_json(result.as_dict()) if as_json else _print(result)


def _percent(value: float | None) -> str:
    return "-" if value is None or value < 0 else f"{100 * value:.1f}"


def _print(result: "Evaluation") -> None:
    scores = result.scores
    total = {**scores.map, "objects": sum(row["objects"] for row in scores.classes.values())}
    print(
        f"{scores.images:,} images of {result.settings['split']}, {result.settings['data']}. Scores are in percent.\n"
    )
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
