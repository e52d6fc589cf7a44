"""Getting PASCAL VOC from its official archives."""

import hashlib
import shutil
import tarfile
from collections.abc import Iterator, Sequence
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from filelock import FileLock

from yolov1_cli.errors import Progress, Tick, YoloError, log, no_progress
from yolov1_cli.files import atomic_folder, writing

VOC_PARTS = {"2007/trainval": "2007", "2007/test": "2007-test", "2012/trainval": "2012"}
"""Each part's key in torchvision's table of addresses and checksums."""

_CHUNK_BYTES = 2**18
_TIMEOUT_SECONDS = 60


class _NetworkFault(Exception):
    """Keeps the network's OSErrors apart from the disk's."""


def download_voc(root: Path, parts: Sequence[str], progress: Progress = no_progress) -> None:
    """Add the `parts` that it lacks to the VOCdevkit folder `root`. A second call resumes an interrupted one.

    A part is present when its image list is, so that list is the last file to arrive.
    """
    if unknown := [part for part in parts if part not in VOC_PARTS]:
        raise YoloError(f"{unknown[0]}: not a part of VOC that can be downloaded. Choose from {', '.join(VOC_PARTS)}.")
    with writing(root):
        for part in parts:
            year, split = part.split("/")
            image_list = root / f"VOC{year}" / "ImageSets" / "Main" / f"{split}.txt"
            if image_list.exists():
                continue
            root.mkdir(parents=True, exist_ok=True)
            with FileLock(root / ".download.lock"):
                if not image_list.exists():  # another process may have held the lock to get this very part
                    _install(part, root, image_list, progress)


def _install(part: str, root: Path, image_list: Path, progress: Progress) -> None:
    from torchvision.datasets.voc import DATASET_YEAR_DICT

    official = DATASET_YEAR_DICT[VOC_PARTS[part]]
    url, archive = official["url"], root / f".{official['filename']}.download"
    by_hand = f"or unpack that archive yourself so that {image_list} exists"
    for leftover in root.glob(".*.partial"):  # from an unpacking that was killed
        shutil.rmtree(leftover, ignore_errors=True)
    log.info(f"Downloading VOC {part} from {url}")
    try:
        _fetch(url, archive, f"downloading VOC {part}", progress)
    except _NetworkFault as fault:
        raise YoloError(
            f"{url}: cannot be downloaded ({fault}). Check the connection and run the command again to resume, "
            f"{by_hand}."
        ) from fault
    if _md5(archive) != official["md5"]:
        archive.unlink()
        raise YoloError(
            f"{url}: the download does not match the official checksum and was deleted. Run the command again, "
            f"{by_hand}."
        )
    _unpack(archive, image_list, f"unpacking VOC {part}", progress)
    archive.unlink()


def _fetch(url: str, archive: Path, stage: str, progress: Progress) -> None:
    """Complete `archive`. A broken transfer is tried again for as long as each try gets further than the last."""
    archive.touch()
    while True:
        held = archive.stat().st_size
        try:
            with archive.open("r+b") as file:
                for offset, chunk, total in _chunks(url, held):
                    file.seek(offset)
                    file.write(chunk)
                    progress(Tick(stage, file.tell() // 10**6, total // 10**6 or None, "MB"))
            return
        except _NetworkFault:
            if archive.stat().st_size <= held:
                raise


def _chunks(url: str, start: int) -> Iterator[tuple[int, bytes, int]]:
    """(offset, bytes, total size or 0) from `start` on, or from 0 if the server ignores ranges."""
    request = Request(url, headers={"User-Agent": "yolov1"} | ({"Range": f"bytes={start}-"} if start else {}))
    try:
        with urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
            offset = start if response.status == HTTPStatus.PARTIAL_CONTENT else 0
            total = 0 if response.length is None else offset + response.length
            while chunk := response.read(_CHUNK_BYTES):
                yield offset, chunk, total
                offset += len(chunk)
    except (OSError, HTTPException) as error:
        if isinstance(error, HTTPError) and error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # nothing lies past `start`
        raise _NetworkFault(error if isinstance(error, HTTPError) else getattr(error, "reason", error)) from error
    if offset < total:
        raise _NetworkFault(f"the connection closed after {offset:,} of {total:,} bytes")


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _unpack(archive: Path, image_list: Path, stage: str, progress: Progress) -> None:
    """Extract plain files out of sight, then move in the images and annotations, the other lists and `image_list`."""
    year = image_list.parents[2]
    top = Path("VOCdevkit", year.name)
    with (
        tarfile.open(archive) as tar,
        atomic_folder(year) as last,
        atomic_folder(year) as lists,
        atomic_folder(year) as first,
    ):
        members = [member for member in tar if not member.isdir()]
        for done, member in enumerate(members, 1):
            path = Path(member.name)
            if not member.isfile() or not path.is_relative_to(top) or ".." in path.parts:
                raise YoloError(f"{archive}: {member.name} is not a plain file under {top}. Unpack VOC yourself.")
            path = path.relative_to(top)
            target = (last if year / path == image_list else lists if "ImageSets" in path.parts else first) / path
            target.parent.mkdir(parents=True, exist_ok=True)
            tar.makefile(member, str(target))
            progress(Tick(stage, done, len(members), "file"))
