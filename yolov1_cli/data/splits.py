"""Which images are trained on, validated on and scored."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from yolov1_cli.annotations import Dataset, Sample, cut_splits, load_dataset, require_images, summarise
from yolov1_cli.config import DataConfig
from yolov1_cli.errors import Progress, YoloError, log, no_progress

HOLDOUT, NONE = "holdout", "none"
_MOST_UNLABELLED = 0.2


def provide(config: DataConfig, download: bool, progress: Progress = no_progress) -> None:
    """Make a recipe's dataset if it is absent: the demo's shapes always, PASCAL VOC only if `download` allows."""
    if download and config.provide != "voc":
        raise YoloError("--download gets PASCAL VOC, for a recipe such as --config voc.yaml. Leave it out here.")
    if config.path and config.provide == "voc" and download:
        from yolov1_cli.data.download import download_voc

        named = "+".join(name for name in (config.train, config.val, config.eval) if name).split("+")
        years = {name.partition("/")[0] for name in named if "/" in name} or {"2007"}
        parts = [f"{year}/trainval" for year in sorted(years)]
        download_voc(config.path, [*parts, "2007/test"] if "2007" in years else parts, progress)
    elif config.path and config.provide == "shapes" and not config.path.exists():
        from yolov1_cli.data.shapes import write_shapes

        log.info(f"Generating the demo's images in {config.path}")
        write_shapes(config.path)


def open_dataset(config: DataConfig, progress: Progress = no_progress) -> Dataset:
    """The dataset that the settings name. Its warnings are logged."""
    if config.path is None:
        raise YoloError("no dataset is given. Add --data PATH, or try --config demo.yaml.")
    if config.provide == "voc" and not (config.path.is_file() or any(config.path.glob("[!.]*"))):
        raise YoloError(
            f"{config.path}: PASCAL VOC is not there. Get it with `yolov1 train --download` and this recipe, "
            "or point to your copy with --data path/to/VOCdevkit."
        )
    dataset = load_dataset(config.path, config.format, progress)
    for line in summarise(dataset.warnings):
        log.warning(line)
    return dataset


def sample_names(dataset: Dataset, samples: Sequence[Sample]) -> list[str]:
    """Paths from the dataset's folder, which stay the same when that folder moves."""
    root = (dataset.source if dataset.source.is_dir() else dataset.source.parent).resolve()
    return [os.path.relpath(sample.path, root).replace(os.sep, "/") for sample in samples]


@dataclass(frozen=True, slots=True)
class Splits:
    dataset: Dataset
    train: list[Sample]
    val: list[Sample]  # empty when there is no validation
    config: DataConfig  # with the path made absolute and the splits named


def training_splits(dataset: Dataset, config: DataConfig, seed: int) -> Splits:
    """What to train and validate on. No validation image is a training image, or a copy of one."""
    train_name = config.train or _first_of(dataset, ("train", "trainval"), "data.train")
    train = _labelled(dataset, dataset.split(train_name), config, train_name)
    require_images(train)
    val_name = config.val or _default_validation(dataset, train_name)
    if "test" in val_name.lower().replace("/", "+").split("+"):
        raise YoloError(
            f"data.val: {val_name} is for final scores, not for choosing weights. Use val, holdout or none."
        )
    val: list[Sample] = []
    if val_name not in (HOLDOUT, NONE):
        listed = skip_unlabelled(dataset.split(val_name), config)
        require_images(listed)
        val = _without_copies(listed, train, val_name)
        if not val:
            log.warning(f"{dataset.source}: {val_name} has no image of its own, so a hold-out is cut in its place")
            val_name = HOLDOUT
    if val_name == HOLDOUT and len(train) > 1:
        parts = cut_splits(train, {"train": 1 - config.holdout, "val": config.holdout}, seed)
        train, val = parts["train"], _without_copies(parts["val"], parts["train"], "the hold-out")
    if not any(sample.trainable.any() for sample in train):
        raise YoloError(f"{dataset.source}: {train_name} has no objects to learn. Check where its label files are.")
    resolved = config.replace(path=dataset.source.absolute(), train=train_name, val=val_name if val else NONE)
    return Splits(dataset, train, val, resolved)


def default_scoring_split(dataset: Dataset, avoiding: str | None = None) -> str:
    """val, else test, else the only split; but test first if `avoiding`, what a model trained on, holds val."""
    return _first_of(dataset, ("test", "val") if avoiding and "val" in avoiding else ("val", "test"), "--split")


def _first_of(dataset: Dataset, names: tuple[str, ...], setting: str) -> str:
    for name in (*names, *dataset.splits) if len(dataset.splits) == 1 else names:
        if name in dataset.splits:
            return name
    raise YoloError(
        f"{dataset.source}: has no {names[0]} split. Name one of {', '.join(dataset.splits)} with {setting}."
    )


def _default_validation(dataset: Dataset, train_name: str) -> str:
    trained_on = {name.rpartition("/")[2] for name in train_name.split("+")}
    if "trainval" in trained_on or {"train", "val"} <= trained_on:
        return NONE
    return "val" if "val" in dataset.splits and "val" not in trained_on else HOLDOUT


def skip_unlabelled(samples: list[Sample], config: DataConfig) -> list[Sample]:
    return [sample for sample in samples if sample.labelled or config.unlabelled != "skip"]


def _labelled(dataset: Dataset, samples: list[Sample], config: DataConfig, name: str) -> list[Sample]:
    if unlabelled := [sample for sample in samples if not sample.labelled]:
        count = f"{len(unlabelled)} of the {len(samples)} images of {name} have no label file"
        if config.unlabelled is None and len(unlabelled) > _MOST_UNLABELLED * len(samples):
            raise YoloError(
                f"{dataset.source}: {count}, such as {unlabelled[0].path.name}. If they hold no objects, "
                "add --set data.unlabelled=background; if they are not labelled yet, --set data.unlabelled=skip."
            )
        log.info(f"{count}, and are {'skipped' if config.unlabelled == 'skip' else 'taken as background'}")
    return skip_unlabelled(samples, config)


def _without_copies(val: list[Sample], train: list[Sample], name: str) -> list[Sample]:
    """Only files of equal size are read."""
    by_size: dict[int, list[Path]] = {}
    for sample in train:
        by_size.setdefault(sample.path.stat().st_size, []).append(sample.path)
    digest = cache(lambda path: hashlib.sha256(path.read_bytes()).digest())
    kept = [
        sample
        for sample in val
        if not any(digest(sample.path) == digest(path) for path in by_size.get(sample.path.stat().st_size, ()))
    ]
    if len(kept) < len(val):
        log.warning(f"{len(val) - len(kept)} images of {name} are also training images, and are left out of validation")
    return kept
