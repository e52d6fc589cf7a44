"""Changing a loaded dataset: cutting new splits, and keeping, dropping, renaming and merging classes."""

import math
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from yolov1_cli.annotations.records import CocoSource, Dataset, Sample
from yolov1_cli.errors import YoloError


def cut_splits(samples: Sequence[Sample], shares: Mapping[str, float], seed: int) -> dict[str, list[Sample]]:
    """Deal the images out at random, in proportion to `shares`. Each split keeps the order of `samples`.

    The result rests on the seed and the file names, not on where the dataset lies or how it is ordered.
    While there are enough images, every positive share gets at least one.
    """
    total = sum(shares.values())
    if not 0 < total < math.inf or min(shares.values()) < 0:
        raise YoloError(f"The split shares {dict(shares)} must be positive numbers, as in train=0.9,val=0.1.")
    paths = sorted({sample.path for sample in samples}, key=lambda path: (path.stem, path.parts))
    random.Random(seed).shuffle(paths)
    exact = {name: len(paths) * share / total for name, share in shares.items()}
    counts = {name: int(value) for name, value in exact.items()}
    for name in sorted(exact, key=lambda name: counts[name] - exact[name])[: len(paths) - sum(counts.values())]:
        counts[name] += 1
    for name, share in shares.items():
        largest = max(counts, key=lambda other: counts[other])
        if share > 0 and counts[name] == 0 and counts[largest] > 1:
            counts[name], counts[largest] = 1, counts[largest] - 1
    home = dict(zip(paths, (name for name, count in counts.items() for _ in range(count))))
    return {name: [sample for sample in samples if home[sample.path] == name] for name in shares}


def edit_classes(
    dataset: Dataset, keep: Sequence[str] = (), drop: Sequence[str] = (), rename: Mapping[str, str] | None = None
) -> Dataset:
    """A copy with other classes. All names are the dataset's own; those renamed to one name are merged.

    A name may list several classes with commas. `keep` also sets the order. Images that lose every object stay.
    """
    dropped = _known(dataset, drop)
    new_names = {old: new.strip() for olds, new in (rename or {}).items() for old in _known(dataset, [olds])}
    mapping = {old: new_names.get(old, old) for old in _known(dataset, keep) or dataset.classes if old not in dropped}
    if not mapping or not all(name.isprintable() and name for name in new_names.values()):
        raise YoloError(f"{dataset.source}: this leaves no class, or one with no usable name. Check the class options.")
    index = {name: label for label, name in enumerate(dict.fromkeys(mapping.values()))}
    labels = np.array([index[mapping[old]] if old in mapping else -1 for old in dataset.classes], dtype=np.int64)
    edited = {sample: _relabel(sample, labels) for split in dataset.splits.values() for sample in split}
    splits, subsets = (
        {name: [edited[sample] for sample in samples] for name, samples in group.items()}
        for group in (dataset.splits, dataset.subsets)
    )
    coco = {name: _renamed_source(source, mapping) for name, source in dataset.coco.items()}
    return replace(dataset, classes=list(index), splits=splits, subsets=subsets, coco=coco)


def _known(dataset: Dataset, asked: Iterable[str]) -> list[str]:
    names = [name.strip() for text in asked for name in ([text] if text in dataset.classes else text.split(","))]
    for name in names:
        if name not in dataset.classes:
            raise YoloError(
                f"{dataset.source}: has no class {name!r}. Choose from: {', '.join(dataset.classes):.2000}."
            )
    return names


def _relabel(sample: Sample, new_labels: np.ndarray) -> Sample:
    labels = new_labels[sample.labels]
    kept = labels >= 0
    return replace(
        sample,
        boxes=sample.boxes[kept],
        labels=labels[kept],
        difficult=sample.difficult[kept],
        crowd=sample.crowd[kept],
        areas=None if sample.areas is None else sample.areas[kept],
        annotation_ids=sample.annotation_ids and list(compress(sample.annotation_ids, kept)),
        details=sample.details and list(compress(sample.details, kept)),
    )


def _renamed_source(source: CocoSource, mapping: Mapping[str, str]) -> CocoSource:
    """A merged class takes the id of its first member."""
    members = [(old, new) for old, new in reversed(list(mapping.items())) if old in source.category_ids]
    parents = {new: source.supercategories[old] for old, new in members if old in source.supercategories}
    return CocoSource(source.path, {new: source.category_ids[old] for old, new in members}, parents)
