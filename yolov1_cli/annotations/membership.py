"""Which images form which split, where no config says so: from split lists, else from the names of folders."""

import re
from collections import defaultdict
from pathlib import Path

from yolov1_cli.annotations.draft import Draft
from yolov1_cli.annotations.folders import File, with_suffix, written_parts
from yolov1_cli.annotations.naming import SPLITS, fold, holds_images, place, split_name, split_of_folder
from yolov1_cli.annotations.pairing import Pair
from yolov1_cli.errors import YoloError
from yolov1_cli.files import read_text
from yolov1_cli.images import IMAGE_SUFFIXES

MAX_LIST_BYTES = 2**28
Splits = dict[str, list[Pair]]


def read_list(path: Path) -> list[str]:
    """The lines of a split list, less blank ones, comments and the quotes that Windows puts round a path."""
    lines = (line.strip().strip('"') for line in read_text(path, MAX_LIST_BYTES).splitlines())
    return [line for line in lines if line and not line.startswith("# ")]


def plain_lists(files: list[File]) -> list[File]:
    """Those of `files` with a name such as `train.txt`."""
    return [file for file in with_suffix(files, ".txt") if split_name(file.stem) in SPLITS]


def from_lists(draft: Draft, root: Path, lists: list[File], pairs: list[Pair]) -> Splits:
    """The splits that these lists name among the pairs below `root`. Empty if the lists are."""
    index = _Index(root, pairs)
    splits: Splits = {}
    for file in lists:
        if lines := read_list(file.path):
            listed = [index.look_up(line, file) for line in lines]
            splits.setdefault(split_name(file.stem), []).extend(listed)
        else:
            draft.warn("empty split list", file, "lists no images")
    if splits:
        if index.missed == sum(map(len, splits.values())):
            raise YoloError(f"{lists[0].path}: names no image or label file in {root}. Correct or remove the lists.")
        warn_of_unlisted(draft, pairs, splits)
    return splits


def warn_of_unlisted(draft: Draft, pairs: list[Pair], splits: Splits) -> None:
    """Name the labelled images that no split holds."""
    listed = {pair.label for split in splits.values() for pair in split}
    for pair in pairs:
        if pair.label and pair.label not in listed:
            path = (pair.image if pair.present else pair.label).path
            draft.warn("labelled image in no split", path, "is labelled but in no split; left out")


def from_folders(draft: Draft, root: Path, pairs: list[Pair]) -> Splits:
    """Splits from folders such as `valid/` or `images/val/`. With none, everything is `train`."""
    by_folder = defaultdict(list)
    for pair in pairs:
        by_folder[pair.image.folder, pair.label.folder if pair.label else ""].append(pair)
    belonging = _dataset_folders(root, pairs)
    groups = defaultdict(list)
    for (folder, label_folder), group in by_folder.items():
        if folder not in belonging:
            draft.warn("folder left out", Path(folder), f"none of its {len(group):,} images has a label file; left out")
            continue
        groups[split_of_folder(_below(root, folder) + _below(root, label_folder)) or ""].extend(group)
    loose = groups.pop("", [])
    if any(pair.label for pair in loose) and not {"train", "trainval"} & groups.keys():
        groups["train"], loose = loose, []
    for pair in loose:
        draft.warn("image in no split", pair.image.path, "lies in no split's folder; left out")
    return {name: sorted(group, key=lambda pair: pair.image) for name, group in groups.items()}


def _dataset_folders(root: Path, pairs: list[Pair]) -> set[str]:
    """Folders with no label at all may be masks, previews or results: these are the ones that are not."""
    labelled = {pair.image.folder for pair in pairs if pair.label}
    others = {pair.image.folder for pair in pairs} - labelled
    if not others:
        return labelled
    stems = {pair.image.stem for pair in pairs if pair.label}
    copies = {pair.image.folder for pair in pairs if not pair.label and pair.image.stem in stems}
    beside = any(pair.label and pair.label.folder == pair.image.folder for pair in pairs)
    for folder in others:
        parts = _below(root, folder)
        named = bool(split_of_folder(parts)) or any(map(holds_images, parts))
        plainly_named = all(split_of_folder([part]) or not place(part) for part in parts)
        if parts[:1] != ("runs",) and (plainly_named and named if folder in copies else named or beside):
            labelled.add(folder)
    return labelled


def _below(root: Path, folder: str) -> tuple[str, ...]:
    return Path(folder).relative_to(root).parts if Path(folder).is_relative_to(root) else ()


class _Index:
    """Finds the pair that a line means, be it an id, a file name or a path from another machine."""

    def __init__(self, root: Path, pairs: list[Pair]) -> None:
        self.root, self.missed = root, 0
        self.depth = len(place(str(root)))
        self.by_stem = defaultdict(list)
        for pair in pairs:
            self.by_stem[fold(pair.image.stem)].append(pair)
            if pair.label and pair.label.stem != pair.image.stem:
                self.by_stem[fold(pair.label.stem)].append(pair)

    def look_up(self, line: str, source: File) -> Pair:
        # Some tools put the label file, or a 1, after the image.
        if pair := self._match(line, source) or self._match(re.sub(r"\s+(\S+\.xml|-?[01])$", "", line), source):
            return pair
        self.missed += 1
        name = Path(*written_parts(line) or ["_"]).name
        name += "" if Path(name).suffix.lower() in IMAGE_SUFFIXES else ".jpg"
        return Pair(File.at(self.root / "JPEGImages" / name), None, present=False)

    def _match(self, line: str, source: File) -> Pair | None:
        if len(rivals := self.by_stem.get(fold(line), [])) == 1:
            return rivals[0]
        folder, _, name = line.replace("\\", "/").rpartition("/")
        stem, _, suffix = name.rpartition(".")
        rivals = self.by_stem.get(fold(name), [])
        if not rivals and f".{suffix.lower()}" in {*IMAGE_SUFFIXES, ".xml", ".txt"}:
            rivals = self.by_stem.get(fold(stem), [])
        fits = {pair: fit for pair in rivals if (fit := self._fit(pair, folder, name, split_name(source.stem)))}
        best = [pair for pair, fit in fits.items() if fit == max(fits.values())]
        if len(best) > 1 and best[0].label != best[1].label:
            raise YoloError(
                f"{source.path}: {line!r} may mean {best[0].image.path} or {best[1].image.path}. Add its folder."
            )
        return best[0] if best else None

    def _fit(self, pair: Pair, folder: str, name: str, split: str) -> tuple[int, ...] | None:
        """How well a pair fits a line. None unless the one folder path is the end of the other."""
        written, actual = place(folder), place(pair.image.folder)[self.depth :]
        shared = min(len(written), len(actual))
        if shared and written[-shared:] != actual[-shared:]:
            return None
        exact = name in (pair.image.name, pair.image.stem)
        return shared, split_of_folder(actual) == split, written == actual, exact, pair.label is not None
