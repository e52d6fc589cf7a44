"""Every object and every detection of a split in flat arrays, ordered as scoring needs them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from yolov1_cli.annotations.records import Sample
from yolov1_cli.boxes import Detections


@dataclass(frozen=True, slots=True, eq=False)
class Objects:
    """All M objects, image after image. A group is one class in one image."""

    boxes: np.ndarray  # (M, 4)
    labels: np.ndarray  # (M,)
    images: np.ndarray  # (M,)
    groups: np.ndarray  # (M,)
    box_areas: np.ndarray  # (M,) for overlaps
    areas: np.ndarray  # (M,) for COCO's size ranges: the file's own where it has them
    difficult: np.ndarray  # (M,) bool
    crowd: np.ndarray  # (M,) bool

    @property
    def counted(self) -> np.ndarray:
        """(M,) bool: the objects that VOC's rules ask a detector to find."""
        return ~(self.difficult | self.crowd)


@dataclass(frozen=True, slots=True, eq=False)
class Ranking:
    """All K detections, class after class, best first. Equal scores go by image id, then in the order given."""

    boxes: np.ndarray  # (K, 4)
    labels: np.ndarray  # (K,)
    images: np.ndarray  # (K,)
    groups: np.ndarray  # (K,)
    box_areas: np.ndarray  # (K,)
    scores: np.ndarray  # (K,)
    places: np.ndarray  # (K,) how many detections of the same group come before this one


def image_order(samples: Sequence[Sample]) -> list[int]:
    """Indices of `samples` as pycocotools orders them: by id, numbers by value and text by character.

    Data of another format has the ids of its conversion to COCO: stems if all are numbers, else the order given.
    """
    ids = [sample.id for sample in samples]
    if all(sample.annotation_ids is None for sample in samples):
        ids = [int(id) for id in ids] if all(str(id).isdecimal() for id in ids) else [0] * len(ids)
    elif len(set(map(type, ids))) > 1:
        ids = [str(id) for id in ids]
    return sorted(range(len(ids)), key=ids.__getitem__)


def stated_sizes(boxes: np.ndarray) -> np.ndarray:
    """(K, 4) corners to (K, 2) widths and heights, to the last bit as a COCO file stated them.

    (x + w) - x is often not quite w, which would move a box of exactly 32 x 32, or an IoU of exactly 0.5, to the other
    side of a limit from where pycocotools puts it. A short decimal that gives the same far corner is the stated one.
    """
    sizes = boxes[:, 2:] - boxes[:, :2]
    short = sizes.round(9)
    return np.where(boxes[:, :2] + short == boxes[:, 2:], short, sizes)


def gather_objects(samples: Sequence[Sample], classes: int) -> Objects:
    """The objects of `samples`, which are in image order."""
    boxes = _join([sample.boxes for sample in samples], np.float64, (0, 4))
    labels = _join([sample.labels for sample in samples], np.int64)
    images = _owners([len(sample.labels) for sample in samples])
    box_areas = _box_areas(boxes)
    areas = box_areas.copy()
    stated = np.array([sample.areas is not None for sample in samples], bool)
    areas[stated[images]] = _join([sample.areas for sample in samples if sample.areas is not None], np.float64)
    difficult = _join([sample.difficult for sample in samples], np.bool_)
    crowd = _join([sample.crowd for sample in samples], np.bool_)
    return Objects(boxes, labels, images, images * classes + labels, box_areas, areas, difficult, crowd)


def join_detections(detections: Sequence[Detections]) -> tuple[Detections, np.ndarray]:
    """The K detections of all images as one, in float64, and the (K,) index of the image that each is from."""
    joined = Detections(
        _join([found.boxes for found in detections], np.float64, (0, 4)),
        _join([found.scores for found in detections], np.float64),
        _join([found.labels for found in detections], np.int64),
    )
    return joined, _owners([len(found.scores) for found in detections])


def rank_detections(detections: Sequence[Detections], classes: int) -> Ranking:
    """Sort `detections`, which are in image order."""
    found, images = join_detections(detections)
    if len(found) and not 0 <= found.labels.min() <= found.labels.max() < classes:
        raise ValueError(f"detection labels must index the {classes} classes of the data")
    order = np.argsort(-found.scores, kind="stable")
    order = order[stable_order(found.labels[order])]
    boxes, labels, images = found.boxes.take(order, axis=0), found.labels[order], images[order]
    groups = images * classes + labels
    by_group = stable_order(images)
    places = np.empty_like(by_group)
    places[by_group] = places_in_runs(groups[by_group])
    return Ranking(boxes, labels, images, groups, _box_areas(boxes), found.scores[order], places)


def stable_order(keys: np.ndarray) -> np.ndarray:
    """A stable argsort of integers from 0. In 16 bits or fewer NumPy uses a radix sort, which is far faster."""
    return np.argsort(keys.astype(np.min_scalar_type(keys.max(initial=0))), kind="stable")


def run_starts(keys: np.ndarray) -> np.ndarray:
    """(K,) bool: where a run of equal keys begins."""
    starts = np.ones(len(keys), bool)
    starts[1:] = keys[1:] != keys[:-1]
    return starts


def places_in_runs(keys: np.ndarray) -> np.ndarray:
    """(K,) 0, 1, 2... along each run of equal keys."""
    index = np.arange(len(keys))
    return index - np.maximum.accumulate(index * run_starts(keys))


def _box_areas(boxes: np.ndarray) -> np.ndarray:
    sizes = stated_sizes(boxes)
    return sizes[:, 0] * sizes[:, 1]


def _owners(counts: list[int]) -> np.ndarray:
    return np.repeat(np.arange(len(counts)), np.array(counts, np.int64))


def _join(parts: list[np.ndarray], dtype: type, empty: tuple[int, ...] = (0,)) -> np.ndarray:
    return np.concatenate([np.empty(empty, dtype), *filter(len, parts)], dtype=dtype)
