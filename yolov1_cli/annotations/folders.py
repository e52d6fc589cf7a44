"""Finding files: each folder is listed once, litter is skipped, and paths written on other machines are traced."""

import os
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from yolov1_cli.annotations.naming import fold
from yolov1_cli.errors import YoloError

MAX_FOLDER_DEPTH = 32
MAX_FILES = 5_000_000
_LITTER = frozenset({"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"})


class File(NamedTuple):
    """A path in parts. Tens of thousands are sorted and compared, which `Path` does slowly."""

    folder: str
    stem: str
    suffix: str

    @classmethod
    def at(cls, path: Path) -> "File":
        return cls(str(path.parent), path.stem, path.suffix)

    @property
    def name(self) -> str:
        return self.stem + self.suffix

    @property
    def path(self) -> Path:
        return _folder_path(self.folder) / (self.stem + self.suffix)

    def __str__(self) -> str:
        return f"{self.folder}{os.sep}{self.stem}{self.suffix}"


_folder_path = lru_cache(maxsize=256)(Path)


def with_suffix(files: Iterable[File], *suffixes: str) -> list[File]:
    """The files that end in one of these lower-case suffixes, in any letter case."""
    wanted = set(suffixes)
    return [file for file in files if file.suffix.lower() in wanted]


def written_parts(written: str) -> list[str]:
    """The components of a path from a dataset's own file, with either separator."""
    return [part for part in written.replace("\\", "/").split("/") if part not in ("", ".")]


class _Listing(NamedTuple):
    files: list[str]
    folders: list[str]
    spellings: dict[str, str]  # filled on first look-up: each name, and its folded form, to the name


class Disk:
    """A view of the file system for one load."""

    def __init__(self) -> None:
        self._listings: dict[Path, _Listing] = {}
        self._seen = 0

    def files(self, folder: Path) -> list[File]:
        """The files directly in a folder, sorted."""
        place = str(folder)
        parts = (name.rpartition(".") for name in self._list(folder).files)
        return [File(place, stem, dot + end) if stem else File(place, end, "") for stem, dot, end in parts]

    def folders(self, folder: Path) -> list[Path]:
        """The folders directly in a folder, sorted."""
        return [folder / name for name in self._list(folder).folders]

    def walk(self, folder: Path) -> list[File]:
        """Every file at or below a folder. Links are followed, except back to a folder above.

        Our own numbered folders, such as `runs/check/1`, are skipped unless the walk starts at or inside `runs`.
        """
        return self._walk(folder, ())

    def find(self, folder: Path, parts: Sequence[str]) -> Path | None:
        """The file or folder at `parts` below `folder`, in another letter case if need be."""
        for part in parts:
            if part == "..":
                folder = folder.parent
                continue
            files, folders, spellings = self._list(folder)
            if not spellings:
                spellings.update({fold(name): name for name in files + folders} | {n: n for n in files + folders})
            if name := spellings.get(part) or spellings.get(fold(part)):
                folder = folder / name
            elif part.startswith(".") and os.path.lexists(folder / part):
                folder = folder / part
            else:
                return None
        return folder

    def locate(self, bases: Sequence[Path], written: str) -> Path | None:
        """Where a written path leads: as it stands from one of `bases`, else with its stale start cut off."""
        parts = written_parts(written)
        if Path(written).is_absolute() and os.path.exists(written):  # noqa: PTH110 (Path.exists raises on long names)
            return Path(os.path.normpath(written))
        for start in range(max(0, len(parts) - MAX_FOLDER_DEPTH), len(parts) or 1):
            for base in bases:
                if found := self.find(base, parts[start:]):
                    return found
        return None

    def _walk(self, folder: Path, above: tuple[Path, ...]) -> list[File]:
        real = folder.resolve()
        if any(parent.is_relative_to(real) for parent in above):
            return []
        if len(above) > MAX_FOLDER_DEPTH:
            raise YoloError(f"{folder}: is past the limit of {MAX_FOLDER_DEPTH} nested folders. Flatten the dataset.")
        files = self.files(folder)
        holds_output = folder.parent.name == "runs" and len(above) > 1
        for child in self.folders(folder):
            if not (holds_output and child.name.isdecimal()):
                files += self._walk(child, (*above, real))
        return files

    def _list(self, folder: Path) -> _Listing:
        if (listing := self._listings.get(folder)) is not None:
            return listing
        listing = self._listings[folder] = _Listing([], [], {})
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    if not entry.name.startswith(".") and entry.name not in _LITTER:
                        (listing.folders if entry.is_dir() else listing.files).append(entry.name)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            raise YoloError(f"{folder}: cannot be listed ({error.strerror}). Check its permissions.") from error
        self._seen += len(listing.files)
        if self._seen > MAX_FILES:
            raise YoloError(f"{folder}: takes the search past the limit of {MAX_FILES:,} files. Name a smaller folder.")
        listing.files.sort()
        listing.folders.sort()
        return listing
