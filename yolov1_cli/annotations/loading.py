"""`load_dataset`: tell the format, run its reader, and finish the dataset."""

import gc
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import cast, get_args

from yolov1_cli.annotations.class_names import names_files
from yolov1_cli.annotations.coco import coco_files, read_coco
from yolov1_cli.annotations.draft import Draft
from yolov1_cli.annotations.folders import File, with_suffix
from yolov1_cli.annotations.naming import fold, holds_images, holds_labels, in_split_order, is_half, place
from yolov1_cli.annotations.records import NOT_TEXT, Dataset, Format
from yolov1_cli.annotations.repair import build_samples
from yolov1_cli.annotations.voc import read_voc
from yolov1_cli.annotations.voc_xml import is_voc
from yolov1_cli.annotations.yolo import label_files, read_configured_yolo, read_yolo
from yolov1_cli.annotations.yolo_config import CONFIG_SUFFIXES, is_config
from yolov1_cli.errors import Progress, YoloError, no_progress
from yolov1_cli.images import IMAGE_SUFFIXES


def load_dataset(path: str | Path, format: str | None = None, progress: Progress = no_progress) -> Dataset:
    """Read a folder, a `data.yaml`, a Darknet `.data` file or a COCO file. `format` overrides detection.

    What can be repaired or left out is listed in `Dataset.warnings`; anything else raises YoloError.
    """
    source = Path(path).expanduser()
    wanted = None if format is None else checked_format(format)
    draft = Draft(progress)
    with collector_paused():
        found = _read_folder(draft, source.resolve(), wanted) if source.is_dir() else _read_file(draft, source, wanted)
        _check(draft, source)
        samples = build_samples(draft, found)
    splits, subsets = (
        {
            name: [samples[entry] for entry in dict.fromkeys(group[name])]
            for name in in_split_order(group)
            if group[name]
        }
        for group in (draft.splits, draft.subsets)
    )
    warnings = list(dict.fromkeys(draft.warnings))
    return Dataset(source, found, draft.classes, splits, warnings, draft.coco, subsets, +draft.unread)


def checked_format(name: str) -> Format:
    """The name of a format, in lower case."""
    if name.lower() not in get_args(Format):
        raise YoloError(f"{name!r} is not a dataset format. Choose voc, coco or yolo.")
    return cast(Format, name.lower())


@contextmanager
def collector_paused() -> Iterator[None]:
    """Reading makes millions of objects and no cycles, so the collector's passes would be pure cost."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _read_file(draft: Draft, source: Path, wanted: Format | None) -> Format:
    if not source.exists():
        raise YoloError(f"{source}: no such file or folder. Check the path.")
    path = source.parent.resolve() / source.name
    if path.suffix.lower() in CONFIG_SUFFIXES and wanted in (None, "yolo"):
        read_configured_yolo(draft, path)
        return "yolo"
    if wanted == "coco" or (path.suffix.lower() == ".json" and wanted is None):
        read_coco(draft, path.parent, [path])
        return "coco"
    raise YoloError(
        f"{source}: is not a {wanted + ' ' if wanted else ''}dataset. "
        "Name the dataset's folder, its data.yaml or .data file, or a COCO .json file."
    )


def _read_folder(draft: Draft, folder: Path, wanted: Format | None) -> Format:
    root, files = _dataset_files(draft, folder)
    configs = [file for file in with_suffix(files, *CONFIG_SUFFIXES) if is_config(file)]
    texts = label_files(files)
    evidence: dict[Format, list[File]] = {"voc": _voc_files(files), "coco": coco_files(files), "yolo": texts or configs}
    present = [name for name, found in evidence.items() if found]
    if wanted not in present if wanted else not present:
        raise YoloError(
            f"{folder}: holds no {wanted or 'VOC, COCO or YOLO'} labels. Name the folder that holds both the images "
            "and their PASCAL VOC .xml, COCO .json or YOLO .txt files; other formats must be exported as one of these."
        )
    configured = any(file.folder == str(root) for file in configs)
    mostly_text = len(texts) > len(evidence["voc"]) > 0
    chosen = wanted or ("yolo" if texts and (configured or mostly_text) else present[0])
    for other in present if wanted is None else []:
        if other != chosen:
            message = (
                f"{other} labels lie here too, but only the {chosen} ones are read. Name the format to change that"
            )
            draft.warn("labels in another format", evidence[other][0].path, message)
    if chosen == "voc":
        read_voc(draft, root, files)
    elif chosen == "coco":
        read_coco(draft, root, [file.path for file in evidence["coco"]])
    elif configs:
        read_configured_yolo(draft, _choose_config(configs))
    else:
        read_yolo(draft, root, files)
    return chosen


def _dataset_files(draft: Draft, folder: Path) -> tuple[Path, list[File]]:
    """The dataset's top folder and its files. Given `Annotations` or `images` alone, add the other half beside it."""
    files = draft.disk.walk(folder)
    if not is_half(folder.name):
        return folder, files
    if holds_labels(folder.name) and not with_suffix(files, *IMAGE_SUFFIXES):
        fits = holds_images
    elif holds_images(folder.name) and not with_suffix(files, ".xml", ".json", ".txt"):
        fits = holds_labels
    else:
        return folder, files
    halves = [other for other in draft.disk.folders(folder.parent) if other != folder and fits(other.name)]
    halves = [half for half in halves if place(half.name) == place(folder.name)]
    if not halves:
        return folder, files
    files += [file for half in halves for file in draft.disk.walk(half)]
    beside = draft.disk.files(folder.parent)
    return folder.parent, files + names_files(beside) + [file for file in beside if fold(file.name) == "data.yaml"]


def _voc_files(files: list[File]) -> list[File]:
    """The XML files, if any of them is VOC. A damaged file counts by having an image."""
    documents = with_suffix(files, ".xml")
    if any(map(is_voc, documents)):
        return documents
    stems = {image.stem for image in with_suffix(files if documents else [], *IMAGE_SUFFIXES)}
    return [file for file in documents if file.stem in stems or Path(file.folder).name == "Annotations"]


def _choose_config(configs: list[File]) -> Path:
    def rank(file: File) -> tuple[int, bool, bool]:
        return len(file.path.parts), fold(file.stem) != "data", fold(file.suffix) == ".data"

    best = [file.path for file in configs if rank(file) == min(map(rank, configs))]
    if len(best) > 1:
        raise YoloError(f"{best[0]} and {best[1]} each describe a dataset. Name the one that you mean.")
    return best[0]


def _check(draft: Draft, source: Path) -> None:
    """The troubles that are alike in every format."""
    entries = draft.entries()
    if not entries:
        reason = f" ({draft.warnings[0]})" if draft.warnings else ""
        raise YoloError(f"{source}: holds no images{reason}. Check the paths and lists of the dataset.")
    spellings: dict[str, str] = {}
    for name in draft.classes:
        if NOT_TEXT.search(name):
            raise YoloError(f"{source}: the class name {name!r:.80} holds a control character. Rename it.")
        if (first := spellings.setdefault(fold(name), name)) != name:
            draft.warn("similar class names", source, f"{first!r} and {name!r} are separate classes")
    for entry in entries:
        if entry.origin is None:
            draft.warn("image with no label file", entry.image, "has no label file, so it counts as background")
    images = {name: Counter(str(entry.image) for entry in split) for name, split in draft.splits.items()}
    for name, counts in images.items():
        for image in [image for image, count in counts.items() if count > 1]:
            draft.warn("image listed twice", Path(image), f"is listed more than once in {name}")
    for a, b in combinations(in_split_order(images), 2):
        for image in sorted(images[a].keys() & images[b].keys()):
            draft.warn("image in two splits", Path(image), f"is in both {a} and {b}")
