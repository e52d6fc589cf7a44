"""`yolov1 import-darknet`."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from yolov1_cli.cli.console import JsonFlag, print_json


def import_darknet(
    cfg: Annotated[Path, typer.Argument(metavar="CFG", help="The network's .cfg file.")],
    weights: Annotated[Path, typer.Argument(metavar="WEIGHTS", help="Its .weights file.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .safetensors file to write.")],
    names: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Class names, one a line. Default: VOC's 20, COCO's 80, or numbers."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite that file.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Turn an original Darknet YOLOv1, or its backbone, into a weights file."""
    from yolov1_cli.model import importing

    result = importing.import_darknet(cfg, weights, out, names=names, force=force)
    if as_json:
        print_json(asdict(result))
        return
    file = shlex.quote(str(result.file))
    print(f"{result.file}: {result.parameters:,} parameters, {result.bytes / 1e6:,.1f} MB")
    if result.backbone_only:
        recipe = f"--config {result.backbone}.yaml" if result.backbone != "darknet" else "--data PATH"
        print(f"A backbone only. To train on it: yolov1 train {recipe} --weights {file}")
    else:
        layout = f"S={result.grid}, B={result.boxes}, C={len(result.classes)}"
        print(f"{result.width} x {result.height} pixels, {layout}. To try it: yolov1 predict PHOTO --weights {file}")
