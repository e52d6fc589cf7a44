"""What is in a dataset: counts, box sizes, damaged and repeated images, the grid report and a contact sheet."""

import hashlib
import math
import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from yolov1_cli.annotations import Dataset, DataWarning, Sample
from yolov1_cli.boxes import area
from yolov1_cli.data.coverage import GRID_SIZES, Coverage, Objects, recommend_grid
from yolov1_cli.errors import Progress, Tick, YoloError, no_progress
from yolov1_cli.images import read_image, stretch
from yolov1_cli.report.drawing import draw_boxes

SHEET_IMAGES = 24
_SHEET_COLUMNS, _TILE, _GAP = 6, 320, 4
_THUMBNAIL = 32
_SAME_PICTURE = 4  # the most that a thumbnail's pixel may differ by, out of 255, between two copies
_RIVALS = 50  # comparisons an image, so that thousands of blank frames cannot take for ever
_COCO_SIDES = (32, 96)


class _Fingerprint(NamedTuple):
    key: bytes  # coarse enough to survive another JPEG encoding, most of the time
    thumbnail: np.ndarray


def inspect_dataset(dataset: Dataset, decode: bool = True, progress: Progress = no_progress) -> dict[str, Any]:
    """The findings as plain values, ready for JSON.

    `decode` reads every image, which finds those that are cut off and those copied under other names.
    """
    samples = _all_samples(dataset)
    prints, damaged = _fingerprints(samples, progress) if decode else ({}, [])
    grid_split = next((name for name in ("train", "trainval") if name in dataset.splits), next(iter(dataset.splits)))
    trained, count = dataset.split(grid_split), len(dataset.classes)
    objects = Objects.of(trained)
    sides, labels = _sides(samples)
    sizes = np.bincount(np.searchsorted(_COCO_SIDES, sides, side="right"), minlength=3).tolist()
    warnings = dataset.warnings + damaged + _untrained_classes(dataset, grid_split, objects)
    return {
        "source": str(dataset.source),
        "format": dataset.format,
        "splits": {name: _split_counts(split) for name, split in dataset.splits.items()},
        "classes": _class_counts(dataset, sides, labels),
        "box_sizes": dict(zip(("small", "medium", "large"), sizes)),
        "grid_split": grid_split,
        "grids": [_grid_row(objects.coverage(count, size), dataset.classes) for size in GRID_SIZES],
        "recommended_grid": recommend_grid(trained, count),
        "repeated": _repeated(dataset, prints),
        "warnings": [{"kind": item.kind, "path": str(item.path), "message": item.message} for item in warnings],
    }


def _all_samples(dataset: Dataset) -> list[Sample]:
    return list(dict.fromkeys(sample for split in dataset.splits.values() for sample in split))


def _split_counts(samples: list[Sample]) -> dict[str, int]:
    return {
        "images": len(samples),
        "background": sum(sample.labelled and not len(sample.labels) for sample in samples),
        "unlabelled": sum(not sample.labelled for sample in samples),
        "boxes": sum(len(sample.labels) for sample in samples),
        "difficult": int(np.concatenate([sample.difficult for sample in samples]).sum()),
        "crowd": int(np.concatenate([sample.crowd for sample in samples]).sum()),
    }


def _sides(samples: list[Sample]) -> tuple[np.ndarray, np.ndarray]:
    """For each box in an image of known size: the side in pixels of a square of its area, and its label."""
    sized = np.repeat([sample.sized for sample in samples], [len(sample.labels) for sample in samples])
    boxes, labels = np.concatenate([s.boxes for s in samples]), np.concatenate([s.labels for s in samples])
    return np.sqrt(area(boxes[sized])), labels[sized]


def _class_counts(dataset: Dataset, sides: np.ndarray, labels: np.ndarray) -> dict[str, dict[str, Any]]:
    counts = {
        name: np.bincount(np.concatenate([sample.labels for sample in split]), minlength=len(dataset.classes))
        for name, split in dataset.splits.items()
    }
    rows = {}
    for label, name in enumerate(dataset.classes):
        own = sides[labels == label]
        spread = np.percentile(own, [0, 50, 100]).round(1).tolist() if len(own) else [None] * 3
        rows[name] = {
            "boxes": {split: int(numbers[label]) for split, numbers in counts.items()},
            "side": dict(zip(("min", "median", "max"), spread)),
        }
    return rows


def _grid_row(coverage: Coverage, classes: list[str]) -> dict[str, Any]:
    def counts(objects: int, lost: int, tiny: int) -> dict[str, float]:
        return {"objects": objects, "lost": lost, "lost_share": lost / max(objects, 1), "tiny": tiny}

    table = np.stack([coverage.objects, coverage.lost, coverage.tiny], axis=1)
    by_class = {name: counts(*row) for name, row in zip(classes, table.tolist())}
    return {"size": coverage.size, **counts(*table.sum(axis=0).tolist()), "classes": by_class}


def _untrained_classes(dataset: Dataset, split: str, objects: Objects) -> list[DataWarning]:
    seen = set(objects.labels.tolist())
    return [
        DataWarning("class with nothing to learn from", dataset.source, f"{name!r} has no usable box in {split}")
        for label, name in enumerate(dataset.classes)
        if label not in seen
    ]


def _fingerprints(samples: list[Sample], progress: Progress) -> tuple[dict[Path, _Fingerprint], list[DataWarning]]:
    paths = list(dict.fromkeys(sample.path for sample in samples if sample.readable))
    prints, damaged = {}, []
    pool = ThreadPoolExecutor(min(8, os.cpu_count() or 1))
    try:
        for done, (path, result) in enumerate(zip(paths, pool.map(_fingerprint, paths))):
            progress(Tick("decoding images", done, len(paths)))
            if isinstance(result, str):
                damaged.append(DataWarning("image does not decode", path, result))
            else:
                prints[path] = result
    finally:
        pool.shutdown(cancel_futures=True)
    return prints, damaged


def _fingerprint(path: Path) -> _Fingerprint | str:
    """Or else the reason why the image does not decode."""
    try:
        pixels = read_image(path, at_least=(8 * _THUMBNAIL, 8 * _THUMBNAIL))
    except YoloError as error:
        return str(error).removeprefix(f"{path}: ")
    thumbnail = stretch(pixels, _THUMBNAIL, _THUMBNAIL)
    blocks = thumbnail.reshape(4, _THUMBNAIL // 4, 4, -1).mean(axis=(1, 3))
    return _Fingerprint(np.packbits(blocks > blocks.mean()).tobytes(), thumbnail)


def _repeated(dataset: Dataset, prints: dict[Path, _Fingerprint]) -> list[list[dict[str, str]]]:
    """Groups of the same file, or the same picture, that have members in more than one split."""
    originals = _originals(prints)
    groups = defaultdict(list)
    for name, split in dataset.splits.items():
        for sample in split:
            groups[originals.get(sample.path, sample.path)].append({"split": name, "path": str(sample.path)})
    return [group for group in groups.values() if len({member["split"] for member in group}) > 1]


def _originals(prints: dict[Path, _Fingerprint]) -> dict[Path, Path]:
    """For each image, the first one that shows the same picture."""
    exact: dict[bytes, Path] = {}
    alike: dict[bytes, list[Path]] = defaultdict(list)
    originals = {}
    for path, (key, thumbnail) in prints.items():
        digest = hashlib.sha256(thumbnail.data).digest()
        if digest not in exact:
            rivals = alike[key][-_RIVALS:]
            close = (rival for rival in rivals if _same_picture(thumbnail, prints[rival].thumbnail))
            exact[digest] = next(close, path)
            if exact[digest] == path:
                alike[key].append(path)
        originals[path] = exact[digest]
    return originals


def _same_picture(a: np.ndarray, b: np.ndarray) -> bool:
    return (np.maximum(a, b) - np.minimum(a, b)).max() <= _SAME_PICTURE


def contact_sheet(dataset: Dataset) -> np.ndarray | None:
    """A page of labelled images that shows every class that it has room for. None if no image decodes."""
    tiles = []
    for sample in _sheet_order(dataset):
        try:
            tiles.append(_tile(sample, dataset.classes))
        except YoloError:
            continue  # the warnings name it
        if len(tiles) == SHEET_IMAGES:
            break
    if not tiles:
        return None
    columns, step = min(_SHEET_COLUMNS, len(tiles)), np.max([tile.shape[:2] for tile in tiles], axis=0) + _GAP
    sheet = np.full((*(step * (math.ceil(len(tiles) / columns), columns) + _GAP), 3), 32, np.uint8)
    for index, tile in enumerate(tiles):
        top, left = step * divmod(index, columns) + (step + _GAP - tile.shape[:2]) // 2
        sheet[top : top + tile.shape[0], left : left + tile.shape[1]] = tile
    return sheet


def _sheet_order(dataset: Dataset) -> list[Sample]:
    """A seeded shuffle of the images with boxes, in which those that bring a new class come first."""
    readable = [sample for sample in _all_samples(dataset) if sample.readable]
    samples = [sample for sample in readable if len(sample.labels)] or readable
    shown: set[int] = set()
    first: list[Sample] = []
    rest: list[Sample] = []
    for index in np.random.default_rng(0).permutation(len(samples)):
        labels = samples[index].labels.tolist()
        (rest if shown.issuperset(labels) else first).append(samples[index])
        shown.update(labels)
    return first + rest


def _tile(sample: Sample, classes: list[str]) -> np.ndarray:
    scale = _TILE / max(sample.width, sample.height)
    size = max(1, round(sample.width * scale)), max(1, round(sample.height * scale))
    return draw_boxes(stretch(read_image(sample.path, size), *size), sample.boxes * scale, sample.labels, classes)
