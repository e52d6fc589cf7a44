"""What the three writers share: safe file names, placing images, and a count of what could not be carried."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from yolov1_cli.annotations.naming import fold
from yolov1_cli.annotations.parallel import spread
from yolov1_cli.annotations.records import Sample
from yolov1_cli.errors import Progress
from yolov1_cli.images import IMAGE_SUFFIXES

ImageMode = Literal["link", "copy", "none"]
# Separators, control characters, what Windows forbids, and the edges that a list or a hidden file would lose.
_UNSAFE = re.compile(r'[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff/\\:*?"<>|]|^[.\s]|^#(?= )|\s$')
_MAX_STEM_BYTES = 200


def safe_name(text: str) -> str:
    """`text` as one harmless component of a path."""
    clean = _UNSAFE.sub("_", text).encode()
    return clean[:_MAX_STEM_BYTES].decode(errors="ignore").rstrip() or "_"


def _link(source: str, link: str) -> None:
    try:
        os.symlink(source, link)  # noqa: PTH211
    except OSError as error:  # exFAT drives, and Windows outside developer mode, have no links
        raise OSError(error.errno, f"{error.strerror}; `--images copy` needs no links") from error


@dataclass(slots=True)
class Output:
    """A dataset being written into `root`. `losses` counts what did not come through as it was."""

    root: Path
    images: ImageMode
    progress: Progress
    losses: Counter[str] = field(default_factory=Counter)

    def folder(self, *parts: str) -> Path:
        folder = self.root.joinpath(*parts)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def place_images(self, samples: Sequence[Sample], *parts: str, suffix: str | None = None) -> list[str]:
        """Put the images into one folder, under stems that differ in any letter case. Returns their file names."""
        folder = f"{self.folder(*parts)}{os.sep}"
        files = [os.path.splitext(sample.path.name) for sample in samples]  # noqa: PTH122 (Path is slow in bulk)
        ends = [suffix or (own if own.lower() in IMAGE_SUFFIXES else ".jpg") for _, own in files]
        names = [stem + end for stem, end in zip(self._distinct([stem for stem, _ in files]), ends)]
        changed = sum(end != own for end, (_, own) in zip(ends, files))
        self.losses["images given the suffix .jpg, with their content unchanged"] += changed
        if self.images != "none":
            place = shutil.copyfile if self.images == "copy" else _link
            moves = [(str(sample.path), folder + name) for sample, name in zip(samples, names) if sample.readable]
            spread(lambda move: place(*move), moves, "placing images", self.progress)
            missing = len(samples) - len(moves)
            self.losses["images that are absent or do not decode, of which only the labels were written"] += missing
        return names

    def write_labels(self, folder: Path, files: Mapping[str, Sample], render: Callable[[Sample], str]) -> None:
        """Write one file for each sample, under its name in `files`."""
        spread(
            lambda name: (folder / name).write_bytes(render(files[name]).encode()),
            list(files),
            "writing labels",
            self.progress,
        )

    def note_unlabelled(self, samples: Iterable[Sample]) -> None:
        self.losses["images with no label file, now labelled as background"] += sum(not s.labelled for s in samples)

    def _distinct(self, originals: list[str]) -> list[str]:
        stems = list(map(safe_name, originals))
        taken = set(map(fold, stems))
        uses: Counter[str] = Counter()
        for position, stem in enumerate(stems if len(taken) < len(stems) else []):
            key = fold(stem)
            uses[key] += 1
            if uses[key] > 1:
                while f"{key}_{uses[key]}" in taken:
                    uses[key] += 1
                stems[position] = f"{stem}_{uses[key]}"
                taken.add(fold(stems[position]))
        renamed = sum(stem != original for stem, original in zip(stems, originals))
        self.losses["images renamed, as their names clashed or were not safe"] += renamed
        return stems
