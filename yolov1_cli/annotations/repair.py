"""From a draft to samples: sizes are checked against the images, and boxes are ordered, clipped and thinned.

All boxes of a dataset are handled as one array, and each sample gets a slice of it.
"""

from pathlib import Path

import numpy as np

from yolov1_cli.annotations.coordinates import from_coco, from_voc, from_yolo
from yolov1_cli.annotations.draft import Draft, Entry
from yolov1_cli.annotations.folders import File
from yolov1_cli.annotations.parallel import spread
from yolov1_cli.annotations.records import Format, Sample
from yolov1_cli.errors import YoloError
from yolov1_cli.images import Header, read_header

MIN_SIDE = 0.005  # pixels; a thinner box is empty
_STAND_IN_SIDE = 1000
_FAR_OUTSIDE = 0.1  # of the image's side; a smaller overhang is clipped without a word


def build_samples(draft: Draft, format: Format) -> dict[Entry, Sample]:
    """The sample of each entry. What is repaired goes into `draft.warnings`."""
    entries = draft.entries()
    headers = _read_headers(draft, entries)
    sizes = [_size(draft, entry, header) for entry, header in zip(entries, headers)]
    rows = [row for entry in entries for row in entry.rows]
    owner = np.repeat(np.arange(len(entries)), [len(entry.rows) for entry in entries])
    index = {name: label for label, name in enumerate(draft.classes)}
    labels = np.array([index[row.name] for row in rows], dtype=np.int64)
    difficult = np.array([row.difficult for row in rows], dtype=bool)
    crowd = np.array([row.crowd for row in rows], dtype=bool)

    boxes = _Boxes(draft, entries, owner, np.array([row.numbers for row in rows], dtype=np.float64).reshape(-1, 4))
    frames = np.array(sizes, dtype=np.float64).reshape(-1, 2)[owner]
    boxes.to_corners(format, frames)
    boxes.turn_upright(headers)
    boxes.clip(frames)
    kept = boxes.worth_keeping(labels * 4 + difficult * 2 + crowd)

    rows = [rows[position] for position in kept.tolist()]
    corners, labels, difficult, crowd = boxes.values[kept], labels[kept], difficult[kept], crowd[kept]
    areas = np.array([row.area for row in rows], dtype=np.float64)
    areas = np.where(np.isfinite(areas) & (areas >= 0), areas, (corners[:, 2:] - corners[:, :2]).prod(axis=1))
    ids, details = [row.id for row in rows], [row.details or {} for row in rows]
    ends = np.searchsorted(owner[kept], np.arange(len(entries) + 1)).tolist()
    samples = {}
    for entry, header, size, start, end in zip(entries, headers, sizes, ends, ends[1:]):
        own = slice(start, end)
        sample = samples[entry] = Sample(entry.image, *size, corners[own], labels[own], difficult[own], crowd[own])
        sample.id, sample.labelled = entry.id, entry.origin is not None
        sample.readable, sample.sized = header is not None, bool(header or entry.size)
        sample.details = details[own] if any(details[own]) else None
        if format == "coco":
            sample.areas, sample.annotation_ids = areas[own], ids[own]
    return samples


def _read_headers(draft: Draft, entries: list[Entry]) -> list[Header | None]:
    results = spread(_header_or_warning, [entry.image for entry in entries], "reading image sizes", draft.progress)
    for entry, result in zip(entries, results):
        if not isinstance(result, Header):
            draft.warn(result[0], entry.image, result[1])
    return [result if isinstance(result, Header) else None for result in results]


def _header_or_warning(path: Path) -> Header | tuple[str, str]:
    try:
        return read_header(path)
    except YoloError as error:
        if isinstance(error.__cause__, FileNotFoundError | NotADirectoryError):
            return "image absent", "this image is not there"
        return "image does not decode", str(error).removeprefix(f"{path}: ")


def _size(draft: Draft, entry: Entry, header: Header | None) -> tuple[int, int]:
    if header is None:
        reach = max((2 * abs(number) for row in entry.rows for number in row.numbers if abs(number) < 2**30), default=0)
        return entry.size or (max(_STAND_IN_SIDE, int(reach)),) * 2
    if entry.size not in (None, header.size) and entry.origin:
        outcome = "its boxes are rotated with it" if _before_rotation(entry, header) else "the image's size is used"
        sizes = "declared as {} x {} but is {} x {}".format(*entry.size or (), *header.size)
        draft.warn("wrong declared size", entry.origin, f"{entry.image.name} is {sizes}; {outcome}")
    return header.size


def _before_rotation(entry: Entry, header: Header) -> bool:
    return entry.size == (header.width, header.height) != header.size


class _Boxes:
    """The (M, 4) numbers of a whole dataset. `owner` (M,) rises, and indexes `entries`."""

    def __init__(self, draft: Draft, entries: list[Entry], owner: np.ndarray, values: np.ndarray) -> None:
        self.draft, self.entries, self.owner, self.values = draft, entries, owner, values
        for position in np.flatnonzero(~(np.abs(values) < 2**31).all(axis=1))[:1]:
            path, subject = self._describe(position)
            raise YoloError(f"{path}: {subject} has a value that is not a usable number. Correct or remove it.")

    def to_corners(self, format: Format, frames: np.ndarray) -> None:
        numbers = self.values
        if format != "yolo" and len(numbers) and 0 < numbers.max() <= 1 and (numbers % 1).any():
            self._warn("boxes look like fractions", np.arange(len(numbers)) == 0, "and all others lie within one pixel")
        if format == "voc":
            # Corners are ordered before the shift. Less than a pixel backwards is a box under one pixel wide.
            backwards = numbers[:, :2] - numbers[:, 2:] >= 1
        else:
            backwards = numbers[:, 2:] < 0
            # Six decimals of a fraction leave noise in the pixels; rounding it off makes the formats agree.
            numbers = from_coco(numbers) if format == "coco" else from_yolo(numbers, frames).round(3)
        self._warn("swapped corners", backwards.any(axis=1), "has its corners swapped; they are put in order")
        numbers = np.where(np.tile(backwards, 2), numbers[:, [2, 3, 0, 1]], numbers)
        self.values = from_voc(numbers) if format == "voc" else numbers

    def turn_upright(self, headers: list[Header | None]) -> None:
        for number, (entry, header) in enumerate(zip(self.entries, headers)):
            if header and _before_rotation(entry, header):
                own = slice(*np.searchsorted(self.owner, [number, number + 1]))
                self.values[own] = header.upright_boxes(self.values[own])

    def clip(self, frames: np.ndarray) -> None:
        limits = np.tile(frames, 2)
        clipped = self.values.clip(0, limits) + 0.0  # no negative zero
        far = (np.abs(clipped - self.values) > _FAR_OUTSIDE * limits + 1).any(axis=1)
        self.values = clipped
        self._warn("box far outside the image", far & ~self._empty(), "reaches far outside the image; clipped")

    def worth_keeping(self, kinds: np.ndarray) -> np.ndarray:
        """The positions of the boxes that are not empty, and do not repeat one of the same kind in their image."""
        empty = self._empty()
        keys = np.column_stack([self.values, kinds, self.owner])
        order = np.lexsort(keys.T)
        repeated = np.zeros(len(keys), dtype=bool)
        repeated[order[1:]] = (keys[order[1:]] == keys[order[:-1]]).all(axis=1)
        self._warn("empty box", empty, "is empty or outside the image; dropped")
        self._warn("repeated box", repeated & ~empty, "repeats an earlier one; dropped")
        return np.flatnonzero(~(empty | repeated))

    def _empty(self) -> np.ndarray:
        return (self.values[:, 2:] - self.values[:, :2] < MIN_SIDE).any(axis=1)

    def _warn(self, kind: str, mask: np.ndarray, predicate: str) -> None:
        for position in np.flatnonzero(mask).tolist():
            path, subject = self._describe(position)
            self.draft.warn(kind, path, f"{subject} {predicate}")

    def _describe(self, position: int) -> tuple[Path | File, str]:
        entry = self.entries[self.owner[position]]
        number = position - int(np.searchsorted(self.owner, self.owner[position]))
        row = entry.rows[number]
        which = f"box {number + 1}" if row.id == "" else f"annotation {row.id}"
        return entry.origin or entry.image, f"{which} ({row.name}) of {entry.image.name}"
