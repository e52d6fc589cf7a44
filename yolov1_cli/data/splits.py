"""Which images are trained on, validated on and scored."""

import os
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from yolov1_cli.annotations import Dataset, Sample, cut_splits, load_dataset, require_images, summarise
from yolov1_cli.config import DataConfig
from yolov1_cli.data.fingerprints import fingerprint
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
            f"{config.path}: PASCAL VOC is not there. Get it with `yolov1 train --download --config voc.yaml` (or your "
            "recipe), or point to your copy with --data path/to/VOCdevkit."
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
    fingerprints: dict[Path, str]


def training_splits(dataset: Dataset, config: DataConfig, seed: int, inherited: Set[str] = frozenset()) -> Splits:
    """What to train and validate on.

    No validation image is a training image, a copy of one, or among the `inherited` fingerprints, which are of the
    images that the starting weights have learnt.
    """
    train_name = config.train or _first_of(dataset, ("train", "trainval"), "data.train")
    train = _labelled(dataset, dataset.split(train_name), config, train_name)
    require_images(train)
    val_name = config.val or _default_validation(dataset, train_name)
    if _is_test(val_name):
        raise YoloError(f"data.val: {val_name} is for final scores, not for choosing weights. Use val or holdout.")
    if _is_test(train_name):
        log.warning(f"{dataset.source}: training on {train_name}, so that split can no longer give a fair score")
    known = cache(fingerprint)
    val: list[Sample] = []
    if val_name not in (HOLDOUT, NONE):
        listed = skip_unlabelled(dataset.split(val_name), config)
        require_images(listed)
        if not (val := _unseen(listed, train, inherited, known, val_name)):
            log.warning(f"{dataset.source}: {val_name} has no labelled image of its own, so a hold-out takes its place")
            val_name = HOLDOUT
    if val_name == HOLDOUT and len(fresh := [sample for sample in train if known(sample.path) not in inherited]) > 1:
        share = min(config.holdout * len(train) / len(fresh), max(config.holdout, 0.5))
        held = cut_splits(fresh, {"train": 1 - share, "val": share}, seed)["val"]
        rest = _without(train, held)
        val = _unseen(held, rest, inherited, known, "the hold-out")
        train = _without(train, val)
    if config.learn_difficult:
        train = [replace(sample, difficult=np.zeros_like(sample.difficult)) for sample in train]
    if not any(sample.trainable.any() for sample in train):
        raise YoloError(f"{dataset.source}: {train_name} has no objects to learn. Check where its label files are.")
    resolved = config.replace(path=dataset.source.absolute(), train=train_name, val=val_name if val else NONE)
    return Splits(dataset, train, val, resolved, {sample.path: known(sample.path) for sample in train + val})


def _is_test(name: str) -> bool:
    return "test" in name.lower().replace("/", "+").split("+")


def _without(samples: list[Sample], others: list[Sample]) -> list[Sample]:
    left_out = set(others)
    return [sample for sample in samples if sample not in left_out]


def _unseen(
    val: list[Sample], train: list[Sample], inherited: Set[str], known: Callable[[Path], str], name: str
) -> list[Sample]:
    """The images of `val` that the weights never learn from; none, if those hold no object to score."""
    seen = inherited | {known(sample.path) for sample in train}
    kept = [sample for sample in val if known(sample.path) not in seen]
    if len(kept) < len(val):
        log.warning(f"{len(val) - len(kept)} images of {name} are also training images, and are left out of validation")
    return kept if any(sample.trainable.any() for sample in kept) else []


def default_scoring_split(dataset: Dataset, learnt: Set[str] = frozenset()) -> str:
    """val, else test, else the only split; but test first if a model has `learnt` the fingerprints of all of val."""
    spent = learnt and all(fingerprint(sample.path) in learnt for sample in dataset.splits.get("val", ()))
    return _first_of(dataset, ("test", "val") if spent else ("val", "test"), "--split")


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
