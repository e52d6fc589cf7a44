"""Telling the user of a dataset's troubles, and stopping at those that a job cannot go on with."""

import os
from collections import defaultdict
from collections.abc import Iterable

from yolov1_cli.annotations.records import DataWarning, Sample
from yolov1_cli.errors import YoloError

_EXAMPLES = 3


def summarise(warnings: Iterable[DataWarning]) -> list[str]:
    """One text for each kind of warning: the warning itself, or a count and a few examples on lines of their own."""
    kinds = defaultdict(list)
    for warning in warnings:
        kinds[warning.kind].append(warning)
    texts = []
    for kind, group in kinds.items():
        heading = f"{kind} ({len(group):,})" + (", such as:" if len(group) > _EXAMPLES else ":")
        texts.append(str(group[0]) if len(group) == 1 else "\n  ".join([heading, *map(str, group[:_EXAMPLES])]))
    return texts


def require_images(samples: Iterable[Sample]) -> None:
    """Raise YoloError, naming them, if any image files are absent."""
    absent = [sample for sample in samples if not os.path.isfile(sample.path)]  # noqa: PTH113 (names may be too long)
    _refuse(absent, "the image is absent. Restore it, or take it out of the dataset")


def require_sizes(samples: Iterable[Sample]) -> None:
    """Raise YoloError, naming them, if any sizes are neither declared nor to be had from the image."""
    _refuse(
        [sample for sample in samples if not sample.sized],
        "the image is absent or does not decode, and no size is declared. Restore it, or take it out of the dataset",
    )


def _refuse(samples: list[Sample], message: str) -> None:
    if samples:
        others = ", ".join(sample.path.name for sample in samples[1 : 1 + _EXAMPLES])
        rest = f" So it is with {len(samples) - 1:,} more, such as {others}." if others else ""
        raise YoloError(f"{samples[0].path}: {message}.{rest}")
