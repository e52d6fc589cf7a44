"""An Ultralytics `data.yaml` or a Darknet `.data` file: the class names, and the images of each split."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from yolov1_cli.annotations.class_names import read_names
from yolov1_cli.annotations.draft import Draft
from yolov1_cli.annotations.folders import File, with_suffix, written_parts
from yolov1_cli.annotations.membership import read_list
from yolov1_cli.annotations.naming import SPLITS, fold, in_split_order, split_name, split_of_folder
from yolov1_cli.errors import YoloError
from yolov1_cli.files import MAX_YAML_BYTES, read_text, read_yaml
from yolov1_cli.images import IMAGE_SUFFIXES

CONFIG_SUFFIXES = (".yaml", ".yml", ".data")
MAX_CLASSES = 100_000
_NOTHING = ("", "null", "~", "None")
SETTINGS = ("path", "names", "nc", "classes", "download", "backup", "labels", "map")


@dataclass(slots=True)
class YoloConfig:
    """`splits` holds each split's entries as written: folders, lists or images."""

    path: Path
    bases: list[Path]  # where relative paths may start, likeliest first
    splits: dict[str, list[str]]
    names: list[str] | None
    count: int | None  # of classes
    keypoints: bool


def is_config(file: File) -> bool:
    """Whether this file describes a dataset. A damaged one counts if its name says so: reading it then explains."""
    try:
        settings = _settings(file.path)
    except YoloError:
        return fold(file.stem) in ("data", "dataset", "obj")
    return "names" in settings or any(isinstance(settings.get(key), str | list) for key in ("train", "val"))


def read_config(draft: Draft, path: Path) -> YoloConfig:
    """Read the settings. Nothing in them is ever run or downloaded."""
    settings = _settings(path)
    bases = [path.parent]
    homes = [path.parent, path.parent / "datasets", path.parent.parent / "datasets"]  # as Ultralytics has them
    if isinstance(root := settings.get("path"), str) and (found := _locate(draft, homes, root)):
        bases.insert(0, found)
    elif path.suffix.lower() == ".data":  # Darknet's paths start above `cfg/` or `data/`
        bases.append(path.parent.parent)
    splits = {}
    for key, value in settings.items():
        entries = value if isinstance(value, list) else [value]
        if not all(isinstance(entry, str) for entry in entries):
            if key in SPLITS:
                raise YoloError(f"{path}: `{key}` must be a path or a list of paths. Correct it.")
        elif key in SPLITS or (key not in SETTINGS and any(fold(Path(e).stem) == fold(key) for e in entries)):
            # Roboflow writes `../train` for the folder beside the file, and another dataset may well lie above.
            splits[key] = [entry.removeprefix("../") if "roboflow" in settings else entry for entry in entries]
    names, count = _classes(draft, path, bases, settings)
    return YoloConfig(path, bases, _without_aliases(draft, path, splits), names, count, "kpt_shape" in settings)


def _settings(path: Path) -> dict[str, Any]:
    if path.suffix.lower() == ".data":
        lines = (line.partition("=") for line in read_text(path, MAX_YAML_BYTES).splitlines())
        settings = {key: value.strip() for key, equals, value in lines if equals and not key.lstrip().startswith("#")}
    elif not isinstance(settings := read_yaml(path), dict):
        raise YoloError(f"{path}: does not describe a dataset. It needs the keys `train`, `val` and `names`.")
    return {_key(key): value for key, value in settings.items() if value not in _NOTHING}


def _key(written: str) -> str:
    key = written.strip()
    return fold(key) if fold(key) in SETTINGS else split_name(key)


def _classes(
    draft: Draft, path: Path, bases: list[Path], settings: dict[str, Any]
) -> tuple[list[str] | None, int | None]:
    names, count = settings.get("names"), settings.get("nc", settings.get("classes"))
    if names is None and isinstance(count, list | dict):
        names, count = count, None
    if isinstance(names, str):
        if (found := draft.disk.locate(bases, names)) is None:
            raise YoloError(f"{path}: the names file {names!r:.200} is not there. Restore it, or list the names.")
        names = read_names(draft, found)
    elif isinstance(names, dict):
        if names.keys() != {str(index) for index in range(len(names))}:
            raise YoloError(f"{path}: `names` must be numbered 0 to {len(names) - 1} with no gap. Renumber them.")
        names = [names[str(index)] for index in range(len(names))]
    if names and not all(isinstance(name, str) and name.strip() for name in names):
        raise YoloError(f"{path}: each of `names` must be text, and not empty. Put quotes round them.")
    if count is not None and not (isinstance(count, str) and count.isdecimal() and float(count) <= MAX_CLASSES):
        raise YoloError(f"{path}: the class count {count!r:.40} is not a number up to {MAX_CLASSES:,}. Correct it.")
    if names and count is not None and int(count) != len(names):
        raise YoloError(f"{path}: declares {count} classes but names {len(names)}. Make the two agree.")
    return [name.strip() for name in names] if names else None, None if count is None else int(count)


def _without_aliases(draft: Draft, path: Path, splits: dict[str, list[str]]) -> dict[str, list[str]]:
    """Ultralytics demands `train` and `val`, so people point both at one folder. That is one split."""
    kept = {}
    for name in in_split_order(splits):
        twins = [other for other in in_split_order(splits) if splits[other] == splits[name]]
        own = [twin for twin in twins if any(split_name(Path(entry).stem) == twin for entry in splits[twin])]
        keeper = own[0] if own else "train" if "train" in twins else name
        if keeper == name:
            kept[name] = splits[name]
        else:
            draft.warn("split given twice", path, f"`{name}` names the same images as `{keeper}`; kept as `{keeper}`")
    return kept


def listed_images(draft: Draft, config: YoloConfig) -> tuple[dict[str, list[File]], list[Path]]:
    """The images of each split, and the folders that were named. An absent image is where its list puts it."""
    splits: dict[str, list[File]] = {}
    folders = []
    for name, entries in config.splits.items():
        images = splits[name] = []
        for entry in entries:
            found = _locate(draft, config.bases, entry)
            if found is None and name == "train":
                raise YoloError(f"{config.path}: `train` names {entry!r:.200}, which is not there. Correct the path.")
            if found is None:  # Roboflow lists a test folder whether or not it exported one
                draft.warn("split not found", config.path, f"`{name}` names {entry!r:.200}, which is not there")
            elif found.is_dir():
                folders.append(found)
                images += with_suffix(draft.disk.walk(found), *IMAGE_SUFFIXES)
            elif found.suffix.lower() in IMAGE_SUFFIXES:
                images.append(File.at(found))
            elif not (lines := read_list(found)):
                draft.warn("empty split list", found, "lists no images")
            else:
                bases = list(dict.fromkeys([found.parent, *config.bases]))
                images += [_listed_image(draft, found, bases, line) for line in lines]
    return splits, folders


def _locate(draft: Draft, bases: list[Path], written: str) -> Path | None:
    """Cutting a stale start off must not cut the split off too: a missing `test/images` is not `images`."""
    found = draft.disk.locate(bases, written)
    split = split_of_folder(written_parts(written)[-3:])
    lost = found and split and not any(split_of_folder([part]) == split for part in found.parts[-3:])
    return None if lost else found


def _listed_image(draft: Draft, source: Path, bases: list[Path], line: str) -> File:
    *folder, name = written_parts(line) or [""]
    if not Path(name).suffix or len(line) > 4096:
        raise YoloError(f"{source}: {line!r:.200} is not the path of an image. List one image file a line.")
    if found := _locate(draft, bases, line):
        return File.at(found)
    parent = _locate(draft, bases, line[: line.rindex(name)]) or bases[0].joinpath(*folder)
    return File.at(parent / name)
