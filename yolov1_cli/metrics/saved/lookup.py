"""Finding the image and the class that a saved detection names."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from pathlib import PurePath
from typing import TypeVar

import numpy as np

from yolov1_cli.annotations import naming
from yolov1_cli.annotations.records import CocoSource, Dataset, Sample
from yolov1_cli.errors import YoloError
from yolov1_cli.metrics.saved.rows import Place

Key = TypeVar("Key", bound=Hashable)


class Unmatched(Exception):
    """What is wrong and its remedy; `resolve` adds the place."""


def resolve(keys: Sequence[Key], find: Callable[[Key], int], place: Place) -> np.ndarray:
    """(K,) indices. Each distinct key is looked up once."""
    indices = {}
    for key in dict.fromkeys(keys):
        try:
            indices[key] = find(key)
        except Unmatched as error:
            raise YoloError(f"{place(keys.index(key))}: {error}") from None
    return np.fromiter(map(indices.__getitem__, keys), np.int64, len(keys))


def coco_source(dataset: Dataset, split_name: str) -> CocoSource | None:
    """The COCO file that a split was read from, where it was one file."""
    return dataset.coco.get(split_name) or dataset.coco.get(naming.split_name(split_name))


class Lookup:
    """The images and classes of one split. Each method gives an index, or raises Unmatched."""

    def __init__(self, dataset: Dataset, split_name: str, samples: Sequence[Sample]) -> None:
        self.dataset, self.split_name, self.samples = dataset, split_name, samples
        self._ids = _group([str(sample.id) for sample in samples])
        self._labels = {name: label for label, name in enumerate(dataset.classes)}
        self._paths: dict[int, PurePath] = {}
        self._endings: dict[str, dict[tuple[str, ...], list[int]]] = {}

    @cached_property
    def _stems(self) -> dict[str, list[int]]:
        return _group([sample.path.stem for sample in self.samples])

    @cached_property
    def _numbers(self) -> dict[str, list[int]]:
        return _group([str(sample.id).lstrip("0") or "0" for sample in self.samples])

    def has_stem(self, stem: str) -> bool:
        return stem in self._stems

    def by_id(self, text: str) -> int:
        """By id. An image without an id of its own also answers to its name as a number: 42 for 000042.jpg."""
        numbered = self._numbers.get(text, []) if text not in self._ids and self.dataset.format != "coco" else []
        return self._only(self._ids.get(text, numbered), text)

    def by_name(self, text: str, sources: dict[str, str]) -> int:
        """As VOC and YOLO text name images: by the path in `sources`, else by stem, else by id."""
        if text in sources:
            return self.by_path(sources[text])
        if len(same := self._stems.get(text, [])) == 1:
            return same[0]
        if text in self._ids:
            return self._only(same or self._ids[text], text)
        path = PurePath(text)
        return self._only(self._closest(path.parent, path.name), text)

    def by_path(self, text: str) -> int:
        """By file name. Folders only tell apart images of the same name, so a dataset may move or be converted."""
        path = PurePath(text.replace("\\", "/"))
        closest = self._closest(path.parent, path.stem) or self._stems.get(PurePath(text).stem, [])
        index = self._only([index for index in closest if self.samples[index].path.name == path.name] or closest, text)
        if (other := self._paths.setdefault(index, path)) != path:
            raise Unmatched(
                f"{text!r} and {str(other)!r} both match the image {self.samples[index].path}. "
                f"Keep only the detections for the split {self.split_name!r}."
            )
        return index

    def by_class(self, name: str) -> int:
        if name not in self._labels:
            classes = self.dataset.classes
            listed = ", ".join(classes[:20]) + (", ..." if len(classes) > 20 else "")
            raise Unmatched(f"the data has no class {name!r} (it has {listed}). Rename it or remove its detections.")
        return self._labels[name]

    def _closest(self, folder: PurePath, stem: str) -> list[int]:
        """The images of this stem whose folders end most like `folder`."""
        same = self._stems.get(stem, [])
        if len(same) < 2:
            return same
        if stem not in self._endings:
            self._endings[stem] = defaultdict(list)
            for index in same:
                for ending in _endings(self.samples[index].path.parent):
                    self._endings[stem][ending].append(index)
        return next(filter(None, map(self._endings[stem].get, _endings(folder))), same)

    def _only(self, candidates: list[int], text: str) -> int:
        if len(candidates) == 1:
            return candidates[0]
        if candidates:
            first, second = (self.samples[index].path for index in candidates[:2])
            raise Unmatched(f"the image {text!r} could be {first} or {second}. Name it with its folder.")
        problem = f"the image {text!r} is not in the split {self.split_name!r} of {self.dataset.source}"
        names = {text, PurePath(text).stem}
        for name, samples in self.dataset.splits.items():
            if name != self.split_name and any(names & {str(sample.id), sample.path.stem} for sample in samples):
                raise Unmatched(f"{problem}, but in {name!r}. Pass --split {name}, or remove its detections.")
        raise Unmatched(f"{problem}. Check --data and --split, or remove its detections.")


def _group(keys: list[str]) -> dict[str, list[int]]:
    groups = defaultdict(list)
    for index, key in enumerate(keys):
        groups[key].append(index)
    return groups


def _endings(folder: PurePath) -> list[tuple[str, ...]]:
    """a/b/c, b/c and c."""
    return [folder.parts[start:] for start in range(len(folder.parts))]
