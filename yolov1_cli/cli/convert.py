"""`yolov1 convert-annotations`."""

import math
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from yolov1_cli.cli.console import ForceFlag, JsonFlag, print_json, progress_bars
from yolov1_cli.errors import counted, log

FormatName = Literal["voc", "coco", "yolo"]
DatasetArgument = Annotated[Path, typer.Argument(help="A dataset: its folder, data.yaml, .data file or COCO file.")]
FromOption = Annotated[
    FormatName | None, typer.Option("--from", case_sensitive=False, help="The dataset's format. Default: detected.")
]


def convert_annotations(
    src: DatasetArgument,
    dst: Annotated[Path, typer.Argument(help="The folder to write.")],
    to: Annotated[FormatName, typer.Option(case_sensitive=False, help="The format to write.")],
    source_format: FromOption = None,
    images: Annotated[Literal["link", "copy", "none"], typer.Option(help="What to do with the image files.")] = "link",
    keep: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Keep only these classes, in order.")] = None,
    drop: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Leave these classes out.")] = None,
    rename: Annotated[list[str] | None, typer.Option(metavar="OLD=NEW", help="Rename a class.")] = None,
    merge: Annotated[list[str] | None, typer.Option(metavar="A,B=NEW", help="Make several classes one.")] = None,
    split: Annotated[
        str | None, typer.Option(metavar="train=0.9,val=0.1", help="Pool all images and cut new splits.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The seed of --split.")] = 0,
    force: ForceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Convert a dataset between PASCAL VOC, COCO and YOLO, or clean it up within one format."""
    renames = _assignments([*(rename or []), *(merge or [])], "--rename or --merge")
    shares = None if split is None else _shares(split)

    from yolov1_cli import annotations

    with progress_bars() as progress:
        done = annotations.convert_annotations(
            src,
            dst,
            to,
            format=source_format,
            images=images,
            keep=keep or (),
            drop=drop or (),
            rename=renames,
            splits=shares,
            seed=seed,
            force=force,
            progress=progress,
        )
    for text in annotations.summarise(done.warnings):
        log.warning(text)
    if as_json:
        print_json(asdict(replace(done, warnings=[])) | {"warnings": list(map(str, done.warnings))})
        return
    print(f"Converted {done.source_format} to {done.format} in {done.destination}: {len(done.classes):,} classes")
    for name, counts in done.splits.items():
        print(f"  {name}: {counted(counts['images'], 'image')}, {counted(counts['boxes'], 'box', 'boxes')}")
    if done.not_carried:
        print("Not carried over as they were:")
    for what, count in done.not_carried.items():
        print(f"  {count:,} {what}")


def _assignments(texts: list[str], option: str) -> dict[str, str]:
    pairs = {}
    for text in texts:
        left, _, right = (part.strip() for part in text.rpartition("="))
        if not left or not right or left in pairs:
            raise typer.BadParameter(f"{text!r} must be NAME=VALUE, with each name given once.", param_hint=option)
        pairs[left] = right
    return pairs


def _shares(text: str) -> dict[str, float]:
    """Fractions or percentages. Any other total is more likely a slip than a wish."""
    try:
        shares = {name: float(value.rstrip("%")) for name, value in _assignments(text.split(","), "--split").items()}
    except ValueError:
        shares = {}
    total = sum(shares.values())
    if not any(math.isclose(total, whole, rel_tol=0.011) for whole in (1, 100)) or min(shares.values()) < 0:
        raise typer.BadParameter("the shares must add up to 1 or 100, as in train=0.9,val=0.1.", param_hint="--split")
    return shares
