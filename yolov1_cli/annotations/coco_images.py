"""Where a COCO file's images lie. The file does not say, and every tool has its own habit."""

import os
from pathlib import Path

from yolov1_cli.annotations.draft import Draft
from yolov1_cli.annotations.folders import with_suffix, written_parts
from yolov1_cli.annotations.naming import fold, holds_images, holds_labels, is_half, split_of_folder
from yolov1_cli.annotations.pairing import warn_of_strays
from yolov1_cli.errors import YoloError, log
from yolov1_cli.images import IMAGE_SUFFIXES


def find_images(draft: Draft, root: Path, path: Path, split: str, names: list[str]) -> list[Path]:
    """A path for each `file_name` of the COCO file at `path`. An absent image is where its fellows are."""
    top = path.parent.parent if holds_labels(path.parent.name) and is_half(path.parent.name) else path.parent
    bases = _usual_folders(draft, list(dict.fromkeys([path.parent, top, root])), path, split)
    found = [draft.disk.locate(bases, name) for name in names]
    if names and not any(found) and (other := _other_folder(draft, top, path, names)):
        bases = [other]
        found = [draft.disk.locate(bases, name) for name in names]
    present = {image for image in found if image}
    folders = {image.parent for image in present}
    home = min(folders) if len(folders) == 1 else None
    return [
        image or (home / parts[-1] if home and parts and home / parts[-1] not in present else bases[0].joinpath(*parts))
        for image, parts in zip(found, map(written_parts, names))
    ]


def _usual_folders(draft: Draft, tops: list[Path], path: Path, split: str) -> list[Path]:
    """Those named after the file or its split come first, since splits often reuse file names."""
    own = fold(path.stem).removeprefix("instances_")
    general = []
    for top in tops:
        general += [top, *(child for child in draft.disk.folders(top) if _is_general(child.name))]
    children = [child for folder in general for child in draft.disk.folders(folder)]
    named = [child for child in children if fold(child.name) == own]
    named += [child for child in children if split_of_folder([child.name]) == split and not holds_labels(child.name)]
    inner = [child for folder in named for child in draft.disk.folders(folder) if _is_general(child.name)]
    return list(dict.fromkeys(named + inner + general))


def _is_general(name: str) -> bool:
    return fold(name) == "data" or (holds_images(name) and not split_of_folder([name]))


def _other_folder(draft: Draft, top: Path, path: Path, names: list[str]) -> Path | None:
    """The one nearby folder that holds these images, unless they are another split's."""
    children = [child for child in draft.disk.folders(top) if os.access(child, os.R_OK)]
    children += [inner for child in children if _is_general(child.name) for inner in draft.disk.folders(child)]
    claimed = {entry.image for entry in draft.entries()}
    fitting = []
    for folder in children:
        found = [image for name in names[:20] if (image := draft.disk.locate([folder], name))]
        if found and claimed.isdisjoint(found):
            fitting.append(folder)
    if len(fitting) > 1:
        raise YoloError(
            f"{path}: its images may be those in {fitting[0]} or {fitting[1]}. Name the right one `images`."
        )
    if fitting:
        log.info("%s: taking its images from %s", path, fitting[0])
    return fitting[0] if fitting else None


def warn_of_unlisted(draft: Draft) -> None:
    """Name the pictures that lie among the listed ones, but are in no file."""
    listed = {str(entry.image) for entry in draft.entries()}
    for folder in sorted({os.path.dirname(image) for image in listed}):  # noqa: PTH120
        files = [file for file in draft.disk.files(Path(folder)) if f"{folder}{os.sep}{file.name}" not in listed]
        warn_of_strays(draft, [], files)
        if images := with_suffix(files, *IMAGE_SUFFIXES):
            message = f"{len(images):,} images, such as {images[0].name}, are in no COCO file that was read; left out"
            draft.warn("images not listed", Path(folder), message)
