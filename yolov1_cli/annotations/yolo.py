"""Reading YOLO labels: one text file an image, with a row `class x y width height` in fractions for each object."""

from pathlib import Path

from yolov1_cli.annotations.class_names import names_files, read_names
from yolov1_cli.annotations.draft import Content, Draft, Row
from yolov1_cli.annotations.folders import File, with_suffix
from yolov1_cli.annotations.membership import Splits, from_folders, from_lists, plain_lists, warn_of_unlisted
from yolov1_cli.annotations.naming import fold, holds_images, holds_labels
from yolov1_cli.annotations.pairing import Pair, pair_up, warn_of_shared_labels, warn_of_strays
from yolov1_cli.annotations.parallel import spread
from yolov1_cli.annotations.yolo_config import MAX_CLASSES, YoloConfig, listed_images, read_config
from yolov1_cli.errors import YoloError
from yolov1_cli.files import read_text
from yolov1_cli.images import IMAGE_SUFFIXES, UNSUPPORTED_SUFFIXES

MAX_LABEL_BYTES = 2**24
_MAX_FRACTION = 1.5  # a box may hang over the edge; beyond this the numbers are pixels


def read_yolo(draft: Draft, root: Path, files: list[File]) -> None:
    """Fill `draft` from the files below `root`, with no config."""
    _read_labels(draft, _discover(draft, root, files), files, None)


def read_configured_yolo(draft: Draft, path: Path) -> None:
    """Fill `draft` from a `data.yaml` or a Darknet `.data` file."""
    config = read_config(draft, path)
    if not config.splits:  # it gives only the names
        files = draft.disk.walk(config.bases[0])
        return _read_labels(draft, _discover(draft, config.bases[0], files), files, config)
    listed, folders = listed_images(draft, config)
    images = dict.fromkeys(image for split in listed.values() for image in split)
    files = _neighbours(draft, folders, {Path(folder) for folder in {image.folder for image in images}})
    pairs = _pairs(draft, list(images | dict.fromkeys(with_suffix(files, *IMAGE_SUFFIXES))), files)
    by_image = {pair.image: pair for pair in pairs}
    splits = {
        name: [by_image[image] for image in split if image.suffix.lower() not in UNSUPPORTED_SUFFIXES]
        for name, split in listed.items()
    }
    warn_of_unlisted(draft, pairs, splits)
    _read_labels(draft, splits, files + draft.disk.files(path.parent), config)


def label_files(files: list[File]) -> list[File]:
    """The text files that are named after an image."""
    texts = with_suffix(files, ".txt")
    stems = {
        fold(name)
        for image in with_suffix(files if texts else [], *IMAGE_SUFFIXES)
        for name in (image.stem, image.name)
    }
    return [file for file in texts if fold(file.stem) in stems]


def _neighbours(draft: Draft, named: list[Path], holding: set[Path]) -> list[File]:
    """The files of the image folders, and of the label folders that mirror them."""
    trees = set(named)
    for folder in holding:
        for top in [above for above in (folder, *folder.parents) if holds_images(above.name)][:1]:
            mirrors = [sibling for sibling in draft.disk.folders(top.parent) if holds_labels(sibling.name)]
            trees.update([top, *mirrors] if mirrors else [])
        if not any(map(holds_images, folder.parts[-3:])):
            near = draft.disk.folders(folder) + draft.disk.folders(folder.parent)
            trees.update(other for other in near if holds_labels(other.name))
    files = [file for tree in sorted(trees) for file in draft.disk.walk(tree)]
    return list(dict.fromkeys(files + [file for folder in sorted(holding) for file in draft.disk.files(folder)]))


def _pairs(draft: Draft, images: list[File], files: list[File]) -> list[Pair]:
    pairs, strays = pair_up(images, with_suffix(files, ".txt"))
    used = {pair.label.folder for pair in pairs if pair.label}
    others = {*names_files(strays), *plain_lists(strays)}
    strays = [
        file
        for file in strays
        if file not in others
        and not fold(file.stem).startswith(("readme", "license"))
        and (file.folder in used or any(map(holds_labels, Path(file.folder).parts[-2:])))
    ]
    warn_of_strays(draft, strays, files)
    return pairs


def _discover(draft: Draft, root: Path, files: list[File]) -> Splits:
    pairs = _pairs(draft, with_suffix(files, *IMAGE_SUFFIXES), files)
    labels = {pair.label for pair in pairs}
    lists = [file for file in plain_lists(files) if file not in labels]
    lists = [file for file in lists if file.folder == min((other.folder for other in lists), key=len)]
    return from_lists(draft, root, lists, pairs) or from_folders(draft, root, pairs)


def _read_labels(draft: Draft, splits: Splits, files: list[File], config: YoloConfig | None) -> None:
    pairs = list(dict.fromkeys(pair for split in splits.values() for pair in split))
    labels = {pair.label for pair in pairs if pair.label}
    if pairs and not labels:
        raise YoloError(
            f"{pairs[0].image.folder}: none of the images has a label file. "
            "Put each .txt beside its image, or in a `labels` folder that mirrors the `images` folder."
        )
    warn_of_shared_labels(draft, pairs)
    sources = [file for file in names_files(files) if file not in labels]
    names = _names_by_folder(draft, sorted({label.folder for label in labels}), sources, config)
    keypoints = bool(config and config.keypoints)

    def read(pair: Pair) -> Content | None:
        return _read_rows(str(pair.label), names[pair.label.folder], keypoints) if pair.label else None

    contents = spread(read, pairs, "reading labels", draft.progress)
    entries = {pair: draft.entry(pair.image, pair.label, content) for pair, content in zip(pairs, contents)}
    draft.splits = {name: [entries[pair] for pair in split] for name, split in splits.items()}
    if labels and not draft.classes:
        count = max((int(row.name) + 1 for entry in entries.values() for row in entry.rows), default=0)
        draft.add_classes([str(index) for index in range(count)])
        message = "no class names were found, so classes are named by index. Add a classes.txt, one name a line"
        draft.warn("no class names", Path(min(label.folder for label in labels)), message)


def _names_by_folder(
    draft: Draft, folders: list[str], sources: list[File], config: YoloConfig | None
) -> dict[str, list[str] | None]:
    """Each label folder's names. labelImg keeps a classes.txt in every folder, and their orders can differ."""
    lists: dict[Path, list[str]] = {}
    if config and config.names:
        for file in sources:
            if file.folder in folders and (own := read_names(draft, file.path)) != config.names[: len(own)]:
                draft.warn("class names disagree", file.path, f"differs from {config.path.name}, whose names are used")
        lists[config.path] = config.names
    else:
        lists = {file.path: names for file in sources if (names := read_names(draft, file.path))}
    if not lists and config and config.count:
        draft.warn("no class names", config.path, "has no `names`, so classes are named by index")
        lists[config.path] = [str(index) for index in range(config.count)]
    chosen = {folder: _nearest(Path(folder), lists) for folder in folders}
    for path in [path for path in lists if path in chosen.values()]:
        if len(set(lists[path])) < len(lists[path]):
            draft.warn("class named twice", path, "gives one name to several classes; they are merged")
        draft.add_classes(lists[path])
    return {folder: lists[path] if path else None for folder, path in chosen.items()}


def _nearest(folder: Path, lists: dict[Path, list[str]]) -> Path | None:
    above = [path for path in lists if folder.is_relative_to(path.parent)]
    deepest = max((len(path.parts) for path in above), default=0)
    rivals = [path for path in above if len(path.parts) == deepest] or list(lists)
    for other in rivals[1:]:
        if lists[other] != lists[rivals[0]]:
            raise YoloError(
                f"{folder}: its class names may be those of {rivals[0]} or of {other}. Keep one of the two."
            )
    return rivals[0] if rivals else None


def _read_rows(path: str, names: list[str] | None, keypoints: bool) -> Content:
    rows, extras = [], []
    for number, line in enumerate(read_text(path, MAX_LABEL_BYTES).splitlines(), 1):
        if not (fields := line.partition("#")[0].split()):
            continue
        if len(fields) > 5:
            extras.append("sets of keypoints" if keypoints else "polygons")
        try:
            numbers = _box(fields[1:5] if keypoints else fields[1:])
            rows.append(Row(_class_name(fields[0], names), numbers))
        except ValueError as error:
            raise YoloError(f"{path}, line {number}: {error}.") from error
    return Content(rows, extras)


def _class_name(field: str, names: list[str] | None) -> str:
    count = len(names) if names else MAX_CLASSES
    try:
        index = float(field)  # NumPy saves classes as 1.0 or 1.000e+00
    except ValueError:
        index = -1.0
    if not (0 <= index < count and index.is_integer()):
        raise ValueError(f"the class {field!r:.40} is not one of 0 to {count - 1}. Correct the row or the class names")
    return names[int(index)] if names else str(int(index))


def _box(fields: list[str]) -> tuple[float, float, float, float]:
    """Centre and size. A polygon or a rotated box, which is a row of points, gives the box around it."""
    if len(fields) != 4 and (len(fields) < 6 or len(fields) % 2):
        hint = "Remove the score or track id" if len(fields) == 5 else "Correct the row, with spaces between values"
        raise ValueError(f"has {len(fields) + 1} values, not `class x y width height` or a polygon. {hint}")
    try:
        values = [float(field) for field in fields]
    except ValueError as error:
        raise ValueError(f"{error!s:.80}. Write numbers such as 0.25, with spaces between them") from None
    for value in values:
        if not abs(value) <= _MAX_FRACTION:
            raise ValueError(f"{value:g} is not a fraction of the image. Divide pixel values by its width and height")
    if len(values) == 4:
        return values[0], values[1], values[2], values[3]
    left, right, top, bottom = min(values[::2]), max(values[::2]), min(values[1::2]), max(values[1::2])
    return (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
