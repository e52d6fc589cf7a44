"""`convert_annotations`: read a dataset, change what was asked, and write it whole or not at all."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from yolov1_cli.annotations.coco_writer import write_coco
from yolov1_cli.annotations.editing import cut_splits, edit_classes
from yolov1_cli.annotations.loading import checked_format, collector_paused, load_dataset
from yolov1_cli.annotations.naming import fold, split_name
from yolov1_cli.annotations.output import ImageMode, Output, safe_name
from yolov1_cli.annotations.records import Dataset, DataWarning, Format
from yolov1_cli.annotations.troubles import require_sizes
from yolov1_cli.annotations.voc_writer import write_voc
from yolov1_cli.annotations.yolo_config import SETTINGS
from yolov1_cli.annotations.yolo_writer import write_yolo
from yolov1_cli.errors import Progress, YoloError, log, no_progress
from yolov1_cli.files import atomic_folder, check_vacant

_WRITERS = {"voc": write_voc, "coco": write_coco, "yolo": write_yolo}


@dataclass(frozen=True, slots=True)
class Conversion:
    """What was written. `not_carried` counts, by description, what the target could not hold as it was."""

    destination: Path
    source_format: Format
    format: Format
    classes: list[str]
    splits: dict[str, dict[str, int]]  # each split's "images" and "boxes"
    not_carried: dict[str, int]
    warnings: list[DataWarning]


def convert_annotations(
    src: str | Path,
    dst: str | Path,
    to: str,
    *,
    format: str | None = None,
    images: ImageMode = "link",
    keep: Sequence[str] = (),
    drop: Sequence[str] = (),
    rename: Mapping[str, str] | None = None,
    splits: Mapping[str, float] | None = None,
    seed: int = 0,
    force: bool = False,
    progress: Progress = no_progress,
) -> Conversion:
    """Write the dataset at `src` into the folder `dst`, in the format `to`.

    `keep`, `drop` and `rename` are those of `edit_classes`. `splits` pools all images and cuts them anew.
    """
    target, destination = checked_format(to), Path(dst).expanduser()
    if images not in get_args(ImageMode):
        raise YoloError(f"{images!r} is not a way to place images. Choose link, copy or none.")
    _check_apart(Path(src).expanduser(), destination)
    check_vacant(destination, force)
    with collector_paused():
        dataset = load_dataset(src, format, progress)
        require_sizes(sample for split in dataset.splits.values() for sample in split)
        if destination.exists() and any(destination.iterdir()):
            _check_no_inputs(dataset, destination)
            log.warning("%s: files already here stay unless overwritten, and may be read as part of it", destination)
        if keep or drop or rename:
            dataset = edit_classes(dataset, keep, drop, rename)
        dataset = _recut(dataset, splits, seed) if splits else _with_safe_splits(dataset)
        with atomic_folder(destination) as scratch:
            output = Output(scratch, images, progress, dataset.unread.copy())
            _WRITERS[target](dataset, output)
    if dataset.format == "coco" and target != "coco":
        own_ids = sum(len(sample.labels) for split in dataset.splits.values() for sample in split)
        output.losses["annotations' COCO ids and areas"] += own_ids
    counts = _counts(dataset, with_crowd=target != "yolo")
    return Conversion(
        destination, dataset.format, target, dataset.classes, counts, dict(+output.losses), dataset.warnings
    )


def _check_apart(source: Path, destination: Path) -> None:
    a, b = source.resolve(), destination.resolve()
    if a.is_relative_to(b) or b.is_relative_to(a):
        raise YoloError(
            f"{destination}: overlaps the source, {source}, which is never changed. Choose a folder beside it."
        )


def _check_no_inputs(dataset: Dataset, destination: Path) -> None:
    """A config or a link can lead from the source into the destination."""
    inside = destination.resolve()
    for path in (sample.path for split in dataset.splits.values() for sample in split):
        steps = [path, path.parent / path.readlink()] if path.is_symlink() else [path]
        if any(real.is_relative_to(inside) for real in [path.resolve(), *(step.parent.resolve() for step in steps)]):
            raise YoloError(f"{destination}: holds {path}, an image of the source. Choose another folder.")


def _recut(dataset: Dataset, shares: Mapping[str, float], seed: int) -> Dataset:
    for name in shares:
        if not re.fullmatch(r"\w[\w.-]{0,99}", name) or fold(name) in SETTINGS:
            raise YoloError(f"{name!r} cannot name a split. Use a plain word such as train, val or test.")
    named = {split_name(name): share for name, share in shares.items()}
    if len(set(map(fold, named))) < len(shares):
        raise YoloError(f"The splits {', '.join(shares)} name one split twice. Give each once.")
    if len(dataset.splits) > 1:
        log.info("pooling %s before cutting new splits", ", ".join(dataset.splits))
    splits = cut_splits(dataset.split("+".join(dataset.splits)), named, seed)
    first = dict(list(dataset.coco.items())[:1])  # all new splits share one file's category ids
    return replace(dataset, splits={name: samples for name, samples in splits.items() if samples}, coco=first)


def _with_safe_splits(dataset: Dataset) -> Dataset:
    """Split names come from the data, and become folders, files and YAML keys."""
    names: dict[str, str] = {}
    for old in dataset.splits:
        new = safe_name(old)
        while fold(new) in (*SETTINGS, *map(fold, names.values())):
            new += "_"
        names[old] = new
    coco = {names[old]: source for old, source in dataset.coco.items() if old in names}
    return replace(dataset, splits={names[old]: samples for old, samples in dataset.splits.items()}, coco=coco)


def _counts(dataset: Dataset, with_crowd: bool) -> dict[str, dict[str, int]]:
    return {
        name: {
            "images": len(samples),
            "boxes": sum(len(s.labels) if with_crowd else int((~s.crowd).sum()) for s in samples),
        }
        for name, samples in dataset.splits.items()
    }
