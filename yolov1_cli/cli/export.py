"""`yolov1 export`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from yolov1_cli.cli.console import JsonFlag, print_json, progress_bars
from yolov1_cli.cli.options import WeightsOption


def export(
    weights: WeightsOption = None,
    int8: Annotated[bool, typer.Option("--int8", help="Quantise: a smaller file that is faster on a CPU.")] = False,
    data: Annotated[
        Path | None, typer.Option(help="A dataset whose training images calibrate and check. Default: the run's.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An .onnx file. Default: beside the weights.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite that file.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Write a model as one ONNX file, checked against PyTorch."""
    from yolov1_cli import exporting

    with progress_bars() as progress:
        result = exporting.export(weights, int8=int8, data=data, out=out, force=force, progress=progress)
    if as_json:
        print_json(asdict(result))
    else:
        print(f"{result.file}: {result.precision}, {result.bytes / 1e6:,.1f} MB")
        print(f"Against PyTorch on {result.checked_on}, {result.difference}")
