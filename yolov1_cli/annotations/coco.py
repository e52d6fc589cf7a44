"""Reading COCO: one JSON file a split."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from yolov1_cli.annotations.coco_images import find_images, warn_of_unlisted
from yolov1_cli.annotations.draft import Draft, Entry, Row, declared_size, flag, object_details, sort_attributes
from yolov1_cli.annotations.folders import File, with_suffix
from yolov1_cli.annotations.naming import fold, in_split_order, split_in, split_name, split_of_folder
from yolov1_cli.annotations.records import CocoSource
from yolov1_cli.errors import YoloError
from yolov1_cli.files import read_bytes

MAX_JSON_BYTES = 2**30
_OTHER_TASKS = ("captions_", "image_info", "panoptic_", "stuff_", "person_keypoints_", "labels_")
_FAULTS = (KeyError, TypeError, ValueError, AttributeError, OverflowError)
_MARKS = ("pose", "truncated", "occluded")
_PLAIN_KEYS = frozenset({"id", "image_id", "category_id", "bbox", "area", "iscrowd", "segmentation"})


def coco_files(files: list[File]) -> list[File]:
    """The JSON files that look like COCO boxes, by name or by their start. Keypoint files count when alone."""
    documents = with_suffix(files, ".json")
    for skipped in (_OTHER_TASKS, _OTHER_TASKS[:4]):
        if found := [file for file in documents if not fold(file.stem).startswith(skipped) and _looks_like_coco(file)]:
            return found
    return []


def _looks_like_coco(file: File) -> bool:
    if not file.path.is_file():
        return False
    if fold(file.stem).startswith(("instances", "_annotations")) or split_of_folder([file.stem]):
        return True
    try:
        with file.path.open("rb") as stream:
            start = stream.read(2**20).replace(b"\0", b"")
    except OSError:
        return True  # reading it says why
    return b'"file_name"' in start or (b'"annotations"' in start and (b'"image_id"' in start or b'"images"' in start))


def read_coco(draft: Draft, root: Path, paths: list[Path]) -> None:
    """Fill `draft` from COCO files at or below `root`."""
    groups = defaultdict(list)
    for path in paths:
        groups[_split_of(root, path)].append(path)
    if {"train", "trainval"} & groups.keys():
        for path in groups.pop("", []) + (groups.pop("trainval", []) if {"train", "val"} <= groups.keys() else []):
            draft.warn("file left out", path, "other files here hold the splits; left out")
    elif "" in groups:
        groups["train"] = groups.pop("")
    for name in in_split_order(groups):
        entries = draft.splits[name] = []
        for path in groups[name]:
            own, source = _read_file(draft, root, path, name)
            if entries and not {entry.image for entry in entries}.isdisjoint(entry.image for entry in own):
                raise YoloError(
                    f"{path}: labels the same images as {groups[name][0]}. Name one file, or move one away."
                )
            entries += own
        if len(groups[name]) == 1:
            draft.coco[name] = source
        else:  # each file's ids are its own
            for number, entry in enumerate(entries, 1):
                entry.id = number
            draft.warn("files merged", groups[name][0], f"{len(groups[name])} files form {name}; its ids are new")
    warn_of_unlisted(draft)


def _split_of(root: Path, path: Path) -> str:
    """The split that the file's name or folder gives, or an empty name."""
    own = split_name(path.stem[len("instances_") :]) if fold(path.stem).startswith("instances_") else ""
    if own and not split_of_folder([own]) and not fold(own).startswith("default") and path.parent.name == "annotations":
        return own
    return split_in(path.stem) or split_of_folder(path.relative_to(root).parts[:-1]) or ""


def _parse(draft: Draft, path: Path) -> dict[str, Any]:
    def shed_mask(item: dict[str, Any]) -> dict[str, Any]:
        """Masks are most of a file. Dropped as they are parsed, they never fill the memory."""
        if mask := item.pop("segmentation", None):
            draft.unread["segmentation masks"] += 1
            if not item.get("bbox"):
                item["outline"] = mask
        return item

    try:
        document = json.loads(read_bytes(path, MAX_JSON_BYTES), object_hook=shed_mask)
    except RecursionError as error:
        raise YoloError(f"{path}: is past the limit on nesting; COCO needs 5 levels. Export it again.") from error
    except UnicodeDecodeError as error:
        raise YoloError(f"{path}: byte {error.start} is not UTF-8 text. Save the file as UTF-8.") from error
    except ValueError as error:
        raise YoloError(f"{path}: is not valid JSON: {error}. It may be cut off; export it again.") from error
    for key in ("images", "annotations", "categories"):
        if not isinstance(document, dict) or not isinstance(document.get(key), list):
            raise YoloError(f"{path}: has no `{key}` list, so it is not a COCO dataset. Export the labels as COCO.")
    return document


def _read_file(draft: Draft, root: Path, path: Path, split: str) -> tuple[list[Entry], CocoSource]:
    document = _parse(draft, path)
    categories = _by_id(path, document, "categories", "name")
    images = _by_id(path, document, "images", "file_name")
    located = find_images(draft, root, path, split, [image["file_name"] for image in images.values()])
    origin = File.at(path)
    entries = {
        key: Entry(found, origin, image["id"], declared_size(image.get("width"), image.get("height")))
        for (key, image), found in zip(images.items(), located)
    }
    names = {key: category["name"].strip() for key, category in categories.items()}
    used = set()
    annotations = document.pop("annotations")
    for index, item in enumerate(annotations):
        annotations[index] = None  # frees the memory as we go
        try:
            image, category = _key(item["image_id"]), _key(item["category_id"])
            if image not in entries:
                raise ValueError(f"its image_id {image:.40} is not in `images`")
            if category not in names:
                raise ValueError(f"its category_id {category:.40} is not in `categories`")
            entries[image].rows.append(_row(draft, path, item, names[category]))
            used.add(category)
        except _FAULTS as error:
            raise _fault(path, "annotations", index, item, error) from error
    return list(entries.values()), _classes(draft, path, categories, used)


def _key(value: Any) -> str:
    """Ids compare as text, so 7, 7.0 and "7" are one id."""
    if isinstance(value, int | str):
        return str(value)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    raise ValueError(f"{value!r:.40} is not an id")


def _by_id(path: Path, document: dict[str, Any], section: str, text: str) -> dict[str, dict[str, Any]]:
    items: dict[str, dict[str, Any]] = {}
    for index, item in enumerate(document[section]):
        try:
            key = _key(item["id"])
            if isinstance(item["id"], float):
                item["id"] = int(key)
            if isinstance(item[text], int):
                item[text] = str(item[text])
            if not isinstance(item[text], str) or not item[text].strip() or "\0" in item[text]:
                raise ValueError(f"its `{text}` is not a name")
            if items.setdefault(key, item) != item:
                raise ValueError("an earlier item has the same id")
        except _FAULTS as error:
            raise _fault(path, section, index, item, error) from error
    return items


def _fault(path: Path, section: str, index: int, item: Any, error: Exception) -> YoloError:
    reason = f"it has no `{error.args[0]}`" if isinstance(error, KeyError) else str(error)
    if not isinstance(item, dict):
        item, reason = {}, "it is not an object"
    own = f" (id {item['id']!s:.40})" if "id" in item else ""
    return YoloError(f"{path}: {section}[{index}]{own}: {reason:.200}. Correct or remove it.")


def _row(draft: Draft, path: Path, item: dict[str, Any], name: str) -> Row:
    try:
        box = _around(item["outline"]) if "outline" in item else item["bbox"]
        x, y, width, height = box if isinstance(box, list) else []
        numbers = float(x), float(y), float(width), float(height)
    except _FAULTS:
        raise ValueError(f"its `bbox` must be [x, y, width, height], not {item.get('bbox')!r:.80}") from None
    difficult, details = False, None
    if not item.keys() <= _PLAIN_KEYS:
        if isinstance(item.get("attributes"), dict):
            flags, extras = sort_attributes(item["attributes"])
            item = flags | item
            draft.note(path, extras)
        draft.unread["sets of keypoints"] += bool(item.get("keypoints"))
        difficult, details = flag(item.get("difficult")), object_details(*(str(item.get(key) or "") for key in _MARKS))
    area, own = item.get("area"), item.get("id")
    area = float(area) if isinstance(area, int | float) else float("nan")
    return Row(
        name, numbers, difficult, flag(item.get("iscrowd", 0)), details, area, own if isinstance(own, int | str) else ""
    )


def _around(polygons: list[list[float]]) -> list[float]:
    xs, ys = ([float(value) for polygon in polygons for value in polygon[axis::2]] for axis in (0, 1))
    return [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]


def _classes(draft: Draft, path: Path, categories: dict[str, dict[str, Any]], used: set[str]) -> CocoSource:
    """Add the file's classes to `draft`, in the order of their ids."""
    source = CocoSource(path, {})
    parents = [category.get("supercategory") for key, category in categories.items() if key != "0"]
    for key in sorted(categories, key=lambda key: (len(key), key) if key.isdecimal() else (2**31, "")):
        category = categories[key]
        name, parent = category["name"].strip(), category.get("supercategory")
        if key == "0" and key not in used and parent == "none" and category["name"] in parents:
            continue  # Roboflow's heading for the real classes
        if name in source.category_ids:
            draft.warn("class named twice", path, f"several categories are named {name!r}; they are merged")
        if name not in source.category_ids or (key in used and str(source.category_ids[name]) not in used):
            source.category_ids[name] = category["id"]
        if parent and isinstance(parent, str):
            source.supercategories[name] = parent
    draft.add_classes(list(source.category_ids))
    return source
