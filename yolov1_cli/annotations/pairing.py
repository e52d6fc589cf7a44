"""Which label file belongs to which image, for the formats that have one file an image."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from yolov1_cli.annotations.draft import Draft
from yolov1_cli.annotations.folders import File, with_suffix
from yolov1_cli.annotations.naming import fold, holds_labels, place, split_of_folder
from yolov1_cli.errors import YoloError
from yolov1_cli.images import UNSUPPORTED_SUFFIXES


class Pair(NamedTuple):
    """An image and its label file. `present` is False when the image's path is only where it should be."""

    image: File
    label: File | None
    present: bool = True


def pair_up(images: list[File], labels: list[File]) -> tuple[list[Pair], list[File]]:
    """A pair for each image, and the label files left over.

    A label has its image's stem, or whole name, in the same folder or a mirrored one (`images/a`, `labels/a`).
    """
    by_place = defaultdict(list)
    for label in labels:
        by_place[place(label.folder), fold(label.stem)].append(label)
    found: dict[File, File] = {}
    for image in images:
        where = place(image.folder)
        if rivals := by_place.get((where, fold(image.stem))) or by_place.get((where, fold(image.name))):
            found[image] = rivals[0] if len(rivals) == 1 else max(rivals, key=lambda label: _fit(image, label))
    _undo_loose_pairs(found)
    found |= _across_folders(images, labels, found)
    used = set(found.values())
    return [Pair(image, found.get(image)) for image in images], [label for label in labels if label not in used]


def _fit(image: File, label: File) -> tuple[bool, int, bool]:
    """Exact spelling first, then the folder spelt most like the image's, then a folder meant for labels."""
    shared = set(Path(image.folder).parts) & set(Path(label.folder).parts)
    own_words = [part for part in Path(label.folder).parts if part not in shared and not holds_labels(part)]
    return label.stem == image.stem, -len(own_words), holds_labels(Path(label.folder).name)


def _undo_loose_pairs(found: dict[File, File]) -> None:
    """`A.jpg` does not take `a.txt` from `a.jpg`."""
    loose = [image for image, label in found.items() if label.stem != image.stem]
    exact = {label for image, label in found.items() if label.stem == image.stem} if loose else set()
    for image in loose:
        if found[image] in exact:
            del found[image]


def _across_folders(images: list[File], labels: list[File], found: dict[File, File]) -> dict[File, File]:
    """Pair by stem alone between folders whose names say nothing, such as `shots` and `boxes`."""
    settled = {image.folder for image in found}
    taken = {label.folder for label in found.values()} | {image.folder for image in images}
    free_images = _by_stem(image for image in images if image.folder not in settled)
    free_labels = _by_stem(label for label in labels if label.folder not in taken)
    pairs = {}
    for stem in sorted(free_images.keys() & free_labels.keys()):
        for image in free_images[stem]:
            rivals = [label for label in free_labels[stem] if _compatible(image, label)]
            if len(rivals) > 1 or (rivals and sum(_compatible(other, rivals[0]) for other in free_images[stem]) > 1):
                raise YoloError(
                    f"{rivals[0].path}: may or may not belong to {image.path}, as other files have that name. "
                    "Keep labels beside their images, or in a `labels` folder that mirrors an `images` folder."
                )
            if rivals:
                pairs[image] = rivals[0]
    return pairs


def _compatible(image: File, label: File) -> bool:
    """False where the two paths part into different splits."""
    a, b = place(image.folder), place(label.folder)
    splits = {split_of_folder(part for part in one if part not in other) for one, other in ((a, b), (b, a))}
    return len(splits - {None}) < 2


def _by_stem(files: Iterable[File]) -> dict[str, list[File]]:
    groups = defaultdict(list)
    for file in files:
        groups[fold(file.stem)].append(file)
    return groups


def warn_of_strays(draft: Draft, labels: Iterable[File], files: Iterable[File]) -> None:
    """Name the label files that found no image, and those of `files` that are pictures we cannot read."""
    for label in labels:
        draft.warn("label file with no image", label.path, "no image goes with this label file; left out")
    for file in with_suffix(files, *UNSUPPORTED_SUFFIXES):
        draft.warn("unsupported picture format", file.path, "this format cannot be read; left out. Save it as JPEG")


def warn_of_shared_labels(draft: Draft, pairs: Iterable[Pair]) -> None:
    """Name the label files that serve two images, such as `a.jpg` and `a.png`."""
    first: dict[File, File] = {}
    for image, label, _ in pairs:
        if label and (other := first.setdefault(label, image)) != image:
            draft.warn("label file with two images", label.path, f"is applied to both {other.path} and {image.path}")
