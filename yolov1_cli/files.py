"""Reading text within limits, and writing so that a failure never leaves half a file."""

import io
import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from yolov1_cli.errors import YoloError

MAX_YAML_BYTES = 2**20
MAX_YAML_DEPTH = 50
MAX_YAML_NODES = 200_000


def read_bytes(path: Path | str, limit: int) -> bytes:
    """The content of a file of at most `limit` bytes."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a dataset has a great many small files, and Path doubles their cost)
        if not stat.S_ISREG(status.st_mode):  # a pipe or a device has no size, and may never end
            raise YoloError(f"{path}: is not an ordinary file. Name a file.")
        if (size := status.st_size) > limit:
            raise YoloError(f"{path}: {size:,} bytes is past the limit of {limit:,} for this kind of file. Split it.")
        with io.FileIO(path) as file:
            return file.readall()
    except OSError as error:
        raise YoloError(f"{path}: cannot be read ({error.strerror}). Check the path and its permissions.") from error


def read_text(path: Path | str, limit: int) -> str:
    """A UTF-8 text file of at most `limit` bytes, with or without a byte-order mark."""
    try:
        text = read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise YoloError(f"{path}: byte {error.start} is not UTF-8 text. Save the file as UTF-8.") from error
    if "\0" in text:
        raise YoloError(f"{path}: holds zero bytes, so it is UTF-16 or damaged. Save the file as UTF-8.")
    return text


def read_yaml(path: Path) -> Any:
    """A YAML file, read as `parse_yaml` reads it."""
    return parse_yaml(read_bytes(path, MAX_YAML_BYTES), str(path))


def parse_yaml(source: bytes | str, name: str) -> Any:
    """Dicts, lists and text. Every scalar stays text, so `no`, `010` and `1e-3` mean what their reader decides."""
    try:
        _check_yaml_size(source, name)
        return yaml.load(source, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise YoloError(f"{name}{line}: {error.problem}. Correct the YAML there.") from error
    except yaml.YAMLError as error:
        raise YoloError(f"{name}: not YAML text ({str(error).splitlines()[0]}). Save the file as UTF-8.") from error


class _TextLoader(yaml.BaseLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key, _ in node.value:
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value!r} is repeated", problem_mark=key.start_mark)
            seen.add(key.value)
        return mapping


def _check_yaml_size(source: bytes | str, name: str) -> None:
    """Refuse deep nesting, and aliases that multiply, before anything is built."""
    nodes = 0
    anchored: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(source, yaml.BaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, nodes))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            anchored[anchor] = nodes - start
        nodes += anchored.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(opened) > MAX_YAML_DEPTH or nodes > MAX_YAML_NODES:
            raise YoloError(
                f"{name}: past the limit of {MAX_YAML_DEPTH} levels or {MAX_YAML_NODES:,} values, "
                "aliases expanded. Write the settings out plainly."
            )


def _partial(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex[:12]}.partial")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report a failure to write `path` as a message for the user."""
    try:
        yield
    except OSError as error:
        reason = error.strerror or error
        raise YoloError(f"{path}: cannot be written ({reason}). Free some space or choose another place.") from error


@contextmanager
def atomic_file(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` when the block succeeds. `durable` also survives a power cut."""
    scratch = _partial(path)
    with writing(path):
        try:
            yield scratch
            if durable:
                with scratch.open("r+b") as file:
                    os.fsync(file.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Replace `path` with UTF-8 text, whole or not at all."""
    with atomic_file(path) as scratch:
        scratch.write_bytes(text.encode())


def remove_partials(folder: Path) -> None:
    """Delete the scratch files that a killed writer left in `folder`."""
    for path in folder.glob(".*.partial"):
        path.unlink(missing_ok=True)


def check_vacant(folder: Path, force: bool) -> None:
    """Refuse an output folder that already holds something, unless `force` is set."""
    if folder.exists() and not folder.is_dir():
        raise YoloError(f"{folder}: is a file, not a folder. Choose another output folder.")
    if not force and folder.exists() and any(folder.iterdir()):
        raise YoloError(f"{folder}: is not empty. Choose another folder, or add --force to overwrite files in it.")


def output_folder(out: Path | None, kind: str, force: bool = False) -> Path:
    """Make `out`, or else the next numbered folder under `runs/<kind>`, which no other process can also get."""
    if out is not None:
        check_vacant(out, force)
        with writing(out):
            out.mkdir(parents=True, exist_ok=True)
        return out
    parent = Path("runs", kind)
    with writing(parent):
        parent.mkdir(parents=True, exist_ok=True)
        last = max((int(path.name) for path in numbered_folders(kind)), default=0)
        for number in count(last + 1):
            try:
                (parent / str(number)).mkdir()
                break
            except FileExistsError:
                continue
    return parent / str(number)


def numbered_folders(kind: str) -> list[Path]:
    """The folders under `runs/<kind>`, newest first."""
    folders = [path for path in Path("runs", kind).glob("*") if path.name.isdecimal()]
    return sorted(folders, key=lambda path: -int(path.name))


@contextmanager
def atomic_folder(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `folder` when the block succeeds. Other files there stay."""
    target = folder.resolve()
    scratch = _partial(target)
    with writing(folder):
        try:
            scratch.mkdir(parents=True)
            yield scratch
            _merge(scratch, target)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _merge(source: Path, target: Path) -> None:
    if source.is_dir() and target.is_dir() and not target.is_symlink():
        for child in source.iterdir():
            _merge(child, target / child.name)
    else:
        source.replace(target)
