"""Files that list class names, one a line."""

from pathlib import Path

from yolov1_cli.annotations.draft import Draft
from yolov1_cli.annotations.folders import File
from yolov1_cli.annotations.naming import fold
from yolov1_cli.files import read_text

MAX_NAMES_BYTES = 2**20
_FILE_NAMES = (
    "classes.txt",
    "_classes.txt",
    "class_names.txt",
    "class_list.txt",
    "names.txt",
    "label_list.txt",
    "labelmap.txt",
    "labels.txt",
)


def names_files(files: list[File]) -> list[File]:
    """Those of `files` that list classes, shallowest first."""
    found = [file for file in files if fold(file.name) in _FILE_NAMES or fold(file.suffix) in (".names", ".labels")]
    return sorted(found, key=lambda file: (len(file.path.parts), fold(file.name) != "classes.txt"))


def read_names(draft: Draft, path: Path) -> list[str]:
    """The names in order. Blank lines do not count, which is said where it moves a class."""
    lines = [line.strip() for line in read_text(path, MAX_NAMES_BYTES).rstrip().splitlines()]
    if "" in lines:
        draft.warn(
            "blank line among names", path, f"line {lines.index('') + 1} is blank, and is not counted as a class"
        )
    names = [line for line in lines if line]
    if fold(path.name) == "labelmap.txt":  # CVAT's lines are name:colour:parts:actions
        names = [line.rsplit(":", 3)[0] for line in names if not line.startswith("#")]
    return names
