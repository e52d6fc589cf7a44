"""Reading PASCAL VOC datasets: one XML file an image, in a devkit tree or in any folder."""

import re
from collections import Counter, defaultdict
from pathlib import Path

from yolov1_cli.annotations.class_names import names_files, read_names
from yolov1_cli.annotations.draft import Content, Draft, Entry
from yolov1_cli.annotations.folders import File, with_suffix
from yolov1_cli.annotations.membership import MAX_LIST_BYTES, Splits, from_folders, from_lists, plain_lists
from yolov1_cli.annotations.naming import fold, place
from yolov1_cli.annotations.pairing import Pair, pair_up, warn_of_shared_labels, warn_of_strays
from yolov1_cli.annotations.parallel import spread
from yolov1_cli.annotations.voc_xml import is_voc, read_xml
from yolov1_cli.files import read_text
from yolov1_cli.images import IMAGE_SUFFIXES


def read_voc(draft: Draft, root: Path, files: list[File]) -> None:
    """Fill `draft` from the files below `root`. Each folder with split lists of its own is one part, such as a year."""
    parts = _parts(draft, root, files)
    for folder, own in parts.items():
        splits = _read_part(draft, folder, own)
        year = re.fullmatch(r"voc\W?_?(\d{4})", fold(folder.name))
        for name, entries in splits.items():
            if year:
                draft.subsets.setdefault(f"{year[1]}/{name}", []).extend(entries)
        if union := splits.get("trainval") or splits.get("train", []) + splits.get("val", []):
            draft.subsets.setdefault("trainval", []).extend(union)
        for name, entries in _without_union(draft, folder, splits).items():
            draft.splits.setdefault(name, []).extend(entries)
    found = {row.name for entry in draft.entries() for row in entry.rows}
    for file in names_files(files)[:1]:
        names = read_names(draft, file.path)
        if found.intersection(names) or not found:
            backdrop = {"background", "__background__"} if fold(file.name) != "classes.txt" else set()
            draft.add_classes([name for name in names if name in found or name not in backdrop])
    draft.add_classes(sorted(found))


def _parts(draft: Draft, root: Path, files: list[File]) -> dict[Path, list[File]]:
    owners = {}
    for name in dict.fromkeys(file.folder for file in files):
        above = [folder for folder in (Path(name), *Path(name).parents) if folder.is_relative_to(root)]
        owners[name] = next((folder for folder in above if draft.disk.find(folder, ["ImageSets"])), root)
    parts = defaultdict(list)
    for file in files:
        parts[owners[file.folder]].append(file)
    return {folder: own for folder, own in parts.items() if with_suffix(own, ".xml")}


def _read_part(draft: Draft, root: Path, files: list[File]) -> dict[str, list[Entry]]:
    pairs, strays = pair_up(with_suffix(files, *IMAGE_SUFFIXES), with_suffix(files, ".xml"))
    pairs, absent = _pair_by_content(draft, root, pairs, strays)
    splits: Splits = from_lists(draft, root, _split_lists(draft, root), pairs + absent)
    if not splits and any(pair.label for pair in pairs):
        splits = from_folders(draft, root, pairs)
        warn_of_strays(draft, [pair.label for pair in absent if pair.label], [])
    elif not splits:  # labels alone are enough for converting and for scoring
        splits = from_folders(draft, root, absent)
    warn_of_strays(draft, [], files)
    members = list(dict.fromkeys(pair for split in splits.values() for pair in split))
    warn_of_shared_labels(draft, members)
    contents = spread(lambda pair: pair.label and read_xml(pair.label), members, "reading labels", draft.progress)
    entries = {pair: _entry(draft, pair, content) for pair, content in zip(members, contents)}
    return {name: [entries[pair] for pair in split] for name, split in splits.items()}


def _entry(draft: Draft, pair: Pair, content: Content | None) -> Entry:
    image = pair.image
    if content and not pair.present and (suffix := Path(content.filename).suffix).lower() in IMAGE_SUFFIXES:
        image = image._replace(suffix=suffix)
    return draft.entry(image, pair.label, content)


def _pair_by_content(draft: Draft, root: Path, pairs: list[Pair], strays: list[File]) -> tuple[list[Pair], list[Pair]]:
    """The pairs whose image exists, and those whose image does not.

    `<filename>` goes stale when files are renamed, so it decides only where the stem finds no image, or two.
    """
    free = defaultdict(list)
    uses = Counter(pair.label for pair in pairs)
    if not strays and all(count == 1 for label, count in uses.items() if label):
        return pairs, []
    named = {label: fold(read_xml(label).filename) for label, count in uses.items() if label and count > 1}
    decided = {pair.label for pair in pairs if pair.label and named.get(pair.label) == fold(pair.image.name)}
    owner = {}
    for image, label, _ in pairs:
        if label and (label not in decided or named[label] == fold(image.name)):
            owner[image] = label
        else:
            free[fold(image.name)].append(image)
    absent = []
    for label in strays:
        name = read_xml(label).filename if free and is_voc(label) else ""
        images = [image for image in free.get(fold(name), []) if place(image.folder) == place(label.folder)]
        if len(images) == 1 and images[0] not in owner:
            owner[images[0]] = label
        else:
            absent.append(Pair(_expected_image(root, label), label, present=False))
    return [Pair(pair.image, owner.get(pair.image)) for pair in pairs], absent


def _expected_image(root: Path, label: File) -> File:
    below = label.folder.removeprefix(str(root))
    return File(str(root) + re.sub(r"(?<=[\\/])Annotations\b", "JPEGImages", below), label.stem, ".jpg")


def _split_lists(draft: Draft, root: Path) -> list[File]:
    folder = draft.disk.find(root, ["ImageSets", "Main"]) or draft.disk.find(root, ["ImageSets"])
    if folder is None:
        return plain_lists(draft.disk.files(root))
    lists = with_suffix(draft.disk.files(folder), ".txt")
    return [file for file in lists if not _is_class_list(file) and not names_files([file])]


def _is_class_list(file: File) -> bool:
    """`cat_train.txt` marks each image with 1, 0 or -1, and is not a split."""
    lines = read_text(file.path, MAX_LIST_BYTES).split("\n", 20)[:20] if "_" in file.stem else []
    return bool(lines) and all(re.search(r"\s-?[01]\s*$", line) for line in lines if line.strip())


def _without_union(draft: Draft, root: Path, splits: dict[str, list[Entry]]) -> dict[str, list[Entry]]:
    """`trainval` stays a split only for the images that `train` and `val` do not hold."""
    splits = dict(splits)
    if "default" in splits and "train" not in splits:  # CVAT's name for "no split"
        splits["train"] = splits.pop("default")
    halves = [name for name in ("train", "val") if name in splits]
    if halves and "trainval" in splits:
        held = {entry for name in halves for entry in splits[name]}
        if rest := [entry for entry in splits.pop("trainval") if entry not in held]:
            name = next(name for name in ("train", "val", "trainval") if name not in halves)
            splits[name] = rest
            message = f"{len(rest):,} images of trainval are not in {' or '.join(halves)}; they form the split {name}"
            draft.warn("split lists disagree", root, message)
    return splits
