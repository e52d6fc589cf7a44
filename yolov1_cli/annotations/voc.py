"""Reading PASCAL VOC: one XML file an image, in a devkit tree or in any folder."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from lxml import etree

from yolov1_cli.annotations.class_names import names_files, read_names
from yolov1_cli.annotations.draft import Draft, Entry, Row, declared_size, flag, object_details
from yolov1_cli.annotations.folders import File, with_suffix, written_parts
from yolov1_cli.annotations.membership import Splits, from_folders, from_lists, plain_lists, read_list
from yolov1_cli.annotations.naming import fold, place
from yolov1_cli.annotations.pairing import Pair, pair_up, warn_of_shared_labels, warn_of_strays
from yolov1_cli.errors import YoloError
from yolov1_cli.files import read_bytes
from yolov1_cli.images import IMAGE_SUFFIXES

MAX_XML_BYTES = 2**24
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_PARSER = etree.XMLParser(
    resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True, remove_blank_text=True
)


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


def is_voc(file: File) -> bool:
    """Whether an XML file is well formed and a VOC annotation."""
    try:
        return _tag(_parse(file.path)) == "annotation"
    except YoloError:
        return False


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
    entries = dict.fromkeys(pair for split in splits.values() for pair in split)
    warn_of_shared_labels(draft, entries)
    read = {}
    for done, pair in enumerate(entries):
        draft.tick("reading labels", done, len(entries))
        read[pair] = _read_entry(draft, pair)
    return {name: [read[pair] for pair in split] for name, split in splits.items()}


def _pair_by_content(draft: Draft, root: Path, pairs: list[Pair], strays: list[File]) -> tuple[list[Pair], list[Pair]]:
    """The pairs whose image exists, and those whose image does not.

    `<filename>` goes stale when files are renamed, so it decides only where the stem finds no image, or two.
    """
    by_label = defaultdict(list)
    for pair in pairs:
        by_label[pair.label].append(pair)
    free = defaultdict(list)
    for pair in by_label.pop(None, []):
        free[fold(pair.image.name)].append(pair.image)
    owner: dict[File, File | None] = {}
    for label, rivals in by_label.items():
        name = fold(_filename(label)) if label and len(rivals) > 1 else ""
        owner |= {
            pair.image: label for pair in [pair for pair in rivals if name and fold(pair.image.name) == name] or rivals
        }
    absent = []
    for label in strays:
        name = _filename(label) if free else ""
        images = [image for image in free.get(fold(name), []) if place(image.folder) == place(label.folder)]
        if len(images) == 1 and images[0] not in owner:
            owner[images[0]] = label
        else:
            absent.append(Pair(_expected_image(root, label), label, present=False))
    return [Pair(pair.image, owner.get(pair.image)) for pair in pairs], absent


def _filename(label: File) -> str:
    return "".join(written_parts((_parse(label.path).findtext("filename") or "").strip())[-1:])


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
    return "_" in file.stem and all(re.search(r"\s-?[01]$", line) for line in read_list(file.path, first=20))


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


def _parse(path: Path) -> Any:
    try:
        root = etree.fromstring(read_bytes(path, MAX_XML_BYTES), _PARSER)
    except etree.XMLSyntaxError as error:
        raise YoloError(f"{path}: is not well-formed XML: {error.msg}. Correct it, or export it again.") from error
    if (doctype := root.getroottree().docinfo.internalDTD) is not None and doctype.entities():
        raise YoloError(f"{path}: declares XML entities, which are never expanded. Write their text out.")
    return root


def _tag(element: Any) -> str:
    return str(element.tag).rpartition("}")[2].lower()


def _texts(element: Any) -> dict[str, str | None]:
    return {child.tag: child.text for child in element}


def _read_entry(draft: Draft, pair: Pair) -> Entry:
    if pair.label is None:
        return Entry(pair.image.path, None, pair.image.stem)
    path = pair.label.path
    root = _parse(path)
    if root.tag != "annotation" or root.find("object") is None:
        for element in root.iter("{*}*"):  # a namespace or capitals must not hide the objects
            element.tag = _tag(element)
    if root.tag != "annotation":
        raise YoloError(f"{path}: starts with <{root.tag}>, not <annotation>. Export the labels as PASCAL VOC.")
    size = next(map(_texts, root.iterchildren("size")), {})
    image = pair.image
    if (
        not pair.present
        and (suffix := Path((root.findtext("filename") or "").strip()).suffix).lower() in IMAGE_SUFFIXES
    ):
        image = image._replace(suffix=suffix)
    entry = Entry(image.path, path, image.stem, declared_size(size.get("width"), size.get("height")))
    for element in root.iter("object"):
        try:
            entry.rows += _read_object(draft, path, element)
        except ValueError as error:
            raise YoloError(f"{path}, line {element.sourceline}: {error}. Correct or remove this <object>.") from error
    return entry


def _read_object(draft: Draft, path: Path, element: Any) -> list[Row]:
    fields = {child.tag.lower(): child.text for child in element if isinstance(child.tag, str)}
    if not (name := (fields.get("name") or "").strip()):
        raise ValueError("the object has no <name>")
    if "part" in fields:
        draft.unread["parts of objects"] += len(element.findall("part"))
    if "attributes" in fields:  # CVAT's
        extra = {item.findtext("name"): item.findtext("value") for item in element.iterfind("attributes/attribute")}
        fields = {**fields, **draft.attributes(path, extra)}
    difficult, details = flag(fields.get("difficult")), object_details(fields)
    rows = [Row(name, _corners(_texts(box)), difficult, False, details) for box in element.iterchildren("bndbox")]
    if not rows:
        raise ValueError("the object has no <bndbox>")
    return rows


def _corners(box: dict[str, Any]) -> tuple[float, float, float, float]:
    try:
        return float(box["xmin"]), float(box["ymin"]), float(box["xmax"]), float(box["ymax"])
    except (KeyError, TypeError, ValueError):
        written = ", ".join(f"{key}={box.get(key)!r:.20}" for key in _CORNERS)
        raise ValueError(f"<bndbox> needs four numbers such as 12 or 12.5, but has {written}") from None
