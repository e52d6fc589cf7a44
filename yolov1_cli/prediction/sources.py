"""What to predict on: from files, folders, globs and camera numbers to sources, each with a name of its own."""

# Path's methods raise for a forbidden or overlong name and glob into hidden files; those of os.path and glob do not.
# ruff: noqa: PTH111, PTH112, PTH113, PTH207

import glob
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from os.path import isdir, isfile
from pathlib import Path

from yolov1_cli.annotations.folders import Disk
from yolov1_cli.annotations.naming import fold
from yolov1_cli.errors import YoloError, log
from yolov1_cli.images import IMAGE_SUFFIXES, UNSUPPORTED_SUFFIXES
from yolov1_cli.video import VIDEO_SUFFIXES, VideoReader

_LONGEST_NAME_BYTES = 200  # leaves room for a counter, a frame number and a suffix


@dataclass(frozen=True, slots=True)
class Source:
    """An image, a video or a camera."""

    origin: Path | int  # a file, or a camera's number
    name: str  # the stem of its output files, which no other source or frame of the run has

    @property
    def moving(self) -> bool:
        return _moving(self.origin)

    def frame_name(self, frame: int) -> str:
        return f"{self.name}_{frame:06}"


def find_sources(requests: Sequence[str | Path | int]) -> list[Source]:
    """Every source once, in the order asked for. A request that leads to nothing is an error."""
    found: dict[Path | int, Path | int] = {}
    for request in requests:
        for origin in _expand(str(request)):
            found.setdefault(origin.absolute() if isinstance(origin, Path) else origin, origin)
    return _named(list(found.values()))


def check_outside(sources: Sequence[Source], out: Path) -> None:
    """Refuse an output folder that holds a source or a link to one, since results take their sources' names."""
    if not isdir(out):
        return
    folder = out.resolve()
    for path in (source.origin for source in sources if isinstance(source.origin, Path)):
        if path.resolve().is_relative_to(folder) or path.parent.resolve().is_relative_to(folder):
            raise YoloError(f"{out}: holds the input {path}, and inputs are never overwritten. Choose another --out.")


def _moving(origin: Path | int) -> bool:
    return isinstance(origin, int) or origin.suffix.lower() in VIDEO_SUFFIXES


def _expand(request: str) -> Sequence[Path | int]:
    """A real file wins over a camera or a glob of the same spelling, and is tried whatever its suffix."""
    if isfile(request):
        return [Path(request)]
    if re.fullmatch(r"[0-9]{1,2}", request) and not isdir(request):
        VideoReader(int(request)).close()
        return [int(request)]
    disk = Disk()
    matches = [Path(request)] if isdir(request) else _matches(request, disk)
    if not matches:
        raise YoloError(f"{request}: no such file or folder, and nothing matches it as a pattern. Check the path.")
    files = {file for match in matches for file in _files_at(match, disk)}
    for file in sorted(file for file in files if file.suffix.lower() in UNSUPPORTED_SUFFIXES):
        log.warning(f"{file}: is left out, since this kind of picture cannot be read. Convert it to JPEG or PNG.")
    if usable := [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES or _moving(file)]:
        return sorted(usable, key=_natural)
    suffixes = " ".join(sorted(IMAGE_SUFFIXES) + sorted(VIDEO_SUFFIXES))
    raise YoloError(f"{request}: holds no images or videos. Check the path; these kinds are read: {suffixes}.")


def _matches(pattern: str, disk: Disk) -> list[Path]:
    """What a glob matches. The folders that it starts with are taken as spelt, so that they may hold brackets."""
    path = Path(os.path.expanduser(pattern))
    root = next(filter(isdir, path.parents), None)
    if root is None:
        return []
    found = map(Path, glob.iglob(str(path.relative_to(root)), root_dir=root, recursive=True))
    return [root / match for match in found if disk.find(root, match.parts)]  # the disk does not list litter


def _files_at(path: Path, disk: Disk) -> list[Path]:
    """The file itself, or all below the folder but litter and the results of earlier predictions."""
    if not isdir(path):
        return [path]
    files = (file.path for file in disk.walk(path))
    return [file for file in files if ("runs", "predict") not in pairwise(file.parts[len(path.parts) :])]


def _natural(path: Path) -> tuple[list[list[str | int]], Path]:
    """Sorts img2 before img10, whatever the case."""
    pieces = [re.split(r"([0-9]+)", part.casefold()) for part in path.parts]
    return [[int(text) if index % 2 else text for index, text in enumerate(part)] for part in pieces], path


def _named(origins: Sequence[Path | int]) -> list[Source]:
    """Name each source by its stem. Repeats get -2, -3 and so on, passing over names that other sources have."""
    stems = [_stem(origin) for origin in origins]
    keys = set(map(fold, stems))
    frame_like = {match[1] for key in keys if (match := re.fullmatch(r"(.*)_[0-9]{6,}", key))}
    uses: Counter[str] = Counter()
    sources = []
    for origin, stem in zip(origins, stems):
        while True:
            uses[fold(stem)] += 1
            number = uses[fold(stem)]
            name = stem if number == 1 else f"{stem}-{number}"
            if (number == 1 or fold(name) not in keys) and not (_moving(origin) and fold(name) in frame_like):
                break
        sources.append(Source(origin, name))
    return sources


def _stem(origin: Path | int) -> str:
    if isinstance(origin, int):
        return f"camera{origin}"
    return os.fsencode(origin.stem)[:_LONGEST_NAME_BYTES].decode(errors="ignore") or "unnamed"
