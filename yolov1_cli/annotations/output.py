"""What the three writers share: safe file names, placing images, and a count of what could not be carried."""

import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from yolov1_cli.annotations.naming import fold
from yolov1_cli.annotations.records import Sample
from yolov1_cli.errors import Progress, Tick
from yolov1_cli.images import IMAGE_SUFFIXES

ImageMode = Literal["link", "copy", "none"]
# Separators, control characters, what Windows forbids, and the edges that a list or a hidden file would lose.
_UNSAFE = re.compile(r'[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff/\\:*?"<>|]|^[.\s]|^#(?= )|\s$')
_MAX_STEM_BYTES = 200


def safe_name(text: str) -> str:
    """`text` as one harmless component of a path."""
    clean = _UNSAFE.sub("_", text).encode()
    return clean[:_MAX_STEM_BYTES].decode(errors="ignore").rstrip() or "_"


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
        folder = self.folder(*parts)
        names = []
        for sample, stem in zip(self.counting("placing images", samples), self._stems(samples)):
            own = sample.path.suffix
            names.append(stem + (suffix or (own if own.lower() in IMAGE_SUFFIXES else ".jpg")))
            if suffix and own != suffix:
                self.losses[f"images given the suffix {suffix}, with their content unchanged"] += 1
            if self.images == "none":
                continue
            if not sample.readable:
                self.losses["images that are absent or do not decode, of which only the labels were written"] += 1
            elif self.images == "copy":
                shutil.copyfile(sample.path, folder / names[-1])
            else:
                (folder / names[-1]).symlink_to(sample.path.resolve() if sample.path.is_symlink() else sample.path)
        return names

    def counting(self, stage: str, samples: Sequence[Sample]) -> Iterator[Sample]:
        """The samples, with progress reported along the way."""
        for done, sample in enumerate(samples):
            if done % 256 == 0:
                self.progress(Tick(stage, done, len(samples)))
            yield sample

    def note_unlabelled(self, samples: Iterable[Sample]) -> None:
        self.losses["images with no label file, now labelled as background"] += sum(not s.labelled for s in samples)

    def _stems(self, samples: Sequence[Sample]) -> list[str]:
        stems = [safe_name(sample.path.stem) for sample in samples]
        taken = set(map(fold, stems))
        uses: Counter[str] = Counter()
        for position, stem in enumerate(stems):
            key = fold(stem)
            uses[key] += 1
            if uses[key] > 1:
                while f"{key}_{uses[key]}" in taken:
                    uses[key] += 1
                stems[position] = f"{stem}_{uses[key]}"
                taken.add(fold(stems[position]))
        renamed = sum(stem != sample.path.stem for stem, sample in zip(stems, samples))
        self.losses["images renamed, as their names clashed or were not safe"] += renamed
        return stems
