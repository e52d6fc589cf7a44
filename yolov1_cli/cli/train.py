"""`yolov1 train`."""

import shlex
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from yolov1_cli.cli.console import ForceFlag, JsonFlag, is_speaker, print_json, progress_bars
from yolov1_cli.cli.options import ConfigOption, DataOption, DeviceOption, PrecisionOption


def train(
    run: Annotated[Path | None, typer.Argument(help="With --resume, the run folder. Default: the latest.")] = None,
    config: ConfigOption = None,
    data: DataOption = None,
    epochs: Annotated[float | None, typer.Option(help="Passes over the data, in all.")] = None,
    budget: Annotated[
        str | None, typer.Option("--time", metavar="10m", help="Fit the whole run into this time: 90s, 10m, 1h30m.")
    ] = None,
    weights: Annotated[Path | None, typer.Option(help="Fine-tune a weights file, a run or `bundled`.")] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a setting, such as train.lr=1e-3.")
    ] = None,
    download: Annotated[bool, typer.Option("--download", help="Get PASCAL VOC if the recipe needs it.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with a run from where it was saved.")] = False,
    out: Annotated[Path | None, typer.Option(help="The run folder. Default: a new one under runs/train.")] = None,
    force: ForceFlag = False,
    device: DeviceOption = None,
    precision: PrecisionOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Train a detector."""
    started = time.monotonic()
    if epochs is not None and budget is not None:
        raise typer.BadParameter("--epochs and --time both set the length. Give one.")
    if run and not resume:
        raise typer.BadParameter(f"a folder on its own goes with --resume. For a dataset, use --data {run}.")
    if resume and (config or weights or out or download or force):
        raise typer.BadParameter("--resume goes on in the run's own folder, with its own config and weights.")
    if config and out and config.is_file() and config.resolve() == (out / "config.yaml").resolve():
        raise typer.BadParameter(f"--out {out} would overwrite --config {config}. Choose another folder.")
    flags = {"data.path": data, "train.epochs": epochs, "train.time": budget, "train.weights": weights}
    overrides = _parse(settings or []) | {key: value for key, value in flags.items() if value is not None}

    from yolov1_cli.config import load_config

    loaded = None if resume else load_config(config, overrides)  # a typo is reported before torch is imported

    from yolov1_cli import training
    from yolov1_cli.runs import REPORT

    try:
        with progress_bars() as progress:
            shared: dict[str, Any] = {
                "device": device,
                "precision": precision,
                "started": started,
                "progress": progress,
            }
            if loaded is None:
                result = training.resume(run, overrides, **shared)
            else:
                result = training.train(loaded, out, force=force, download=download, **shared)
    except training.Interrupted as stop:
        if is_speaker():
            print(f"Saved. To go on: yolov1 train --resume {shlex.quote(str(stop.run))}", file=sys.stderr)
        raise typer.Exit(128 + stop.number) from None
    if as_json and is_speaker():
        print_json(asdict(result))
    elif is_speaker():
        print(f"Trained {result.epochs:.4g} epochs in {result.seconds:.0f} s, {result.images_per_second:.1f} images/s")
        if result.map:
            print(f"Best on validation: AP50 {result.map['voc12']:.1%}, COCO AP {result.map['coco']:.1%}")
        if result.skipped_steps or result.unreadable_images:
            print(f"Skipped: {result.skipped_steps} step(s), {result.unreadable_images} image(s) that did not decode")
        print(f"Weights: {result.weights}")
        if (report := result.run / REPORT).is_file():
            print(f"Report: {report}")


def _parse(settings: list[str]) -> dict[str, Any]:
    from yolov1_cli.files import parse_yaml

    overrides = {}
    for setting in settings:
        key, equals, value = (part.strip() for part in setting.partition("="))
        if not equals:
            raise typer.BadParameter(f"--set {setting} should be KEY=VALUE, such as train.lr=1e-3.")
        overrides[key] = parse_yaml(value, f"--set {key}") if value.startswith("[") else value
    return overrides
