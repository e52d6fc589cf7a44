"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

WeightsOption = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="A weights file, a run or `bundled`. Default: the latest run, else bundled."),
]
DeviceOption = Annotated[str | None, typer.Option(help="cpu, cuda, cuda:N or mps. Default: CUDA, then MPS, then CPU.")]
PrecisionOption = Annotated[
    Literal["fp32", "bf16", "fp16", "int8"] | None,
    typer.Option(help="Default: the fastest that is safe on the device. int8 is for a frozen transformer on a CPU."),
]
ConfigOption = Annotated[Path | None, typer.Option(help="A YAML file, or the name of a recipe such as voc.yaml.")]
DataOption = Annotated[Path | None, typer.Option(help="A dataset folder, a data.yaml or a COCO file.")]
