"""What a run remembers besides its tensors, and telling what has changed since."""

import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from yolov1_cli.annotations import Sample
from yolov1_cli.config import Config
from yolov1_cli.data.splits import Splits, sample_names
from yolov1_cli.errors import YoloError, log

_LENGTH = ("train.epochs", "train.time")
# Settings that a resumed run may change. `data.path` is among them because the data itself is compared.
_FREE = (
    *_LENGTH,
    "data.path",
    "data.eval",
    "data.memory_gb",
    "train.accumulate",
    "train.cache_dir",
    "train.patience",
    "train.save_every",
    "train.tensorboard",
    "train.workers",
)


@dataclass
class State:
    """Plain values only. The step alone fixes the place in the data, the augmentation and the dropout."""

    settings: dict[str, Any]
    classes: list[str]
    data: dict[str, int]  # a checksum for each "split: image"
    threshold: float
    step: int = 0
    images: int = 0
    seconds: float = 0  # of the whole run, over all its sittings
    training_seconds: float = 0  # of its steps alone
    finished: bool = False
    skipped: int = 0
    bad_streak: int = 0
    unreadable: list[str] = field(default_factory=list)
    sums: dict[str, float] = field(default_factory=dict)  # loss terms, steps, images and seconds since the last row
    history: list[dict[str, Any]] = field(default_factory=list)  # the rows of metrics.jsonl
    val_images: int | None = None
    best: float | None = None
    stale: int = 0  # validations since the best

    @classmethod
    def start(cls, config: Config, splits: Splits) -> "State":
        data = {
            f"{split}: {name}": _checksum(sample, splits.fingerprints[sample.path])
            for split, samples in (("train", splits.train), ("val", splits.val))
            for name, sample in zip(sample_names(splits.dataset, samples), samples)
        }
        return cls(config.flat(), list(splits.dataset.classes), data, config.train.threshold)

    def carry_on(self, now: "State", run: Path, epoch_steps: int) -> None:
        """Take the free settings of `now`. Any other difference would change the result, and is an error."""
        changed = {
            key: f"{key} from {old} to {now.settings[key]}"
            for key, old in self.settings.items()
            if now.settings[key] != old
        }
        faults = [text for key, text in changed.items() if key not in _FREE] or self._data_changes(now)
        if faults:
            raise YoloError(
                f"{run}: cannot be resumed, because this has changed: {'; '.join(faults)}. "
                f"Undo that, or fine-tune in a new run with `yolov1 train --weights {run} --data PATH`."
            )
        epochs, (total, budget) = self.step / epoch_steps, (now.settings[key] for key in _LENGTH)
        spent = epochs >= total if total else self.seconds >= budget
        if spent and changed.keys() & _LENGTH:
            raise YoloError(
                f"{run}: has run {epochs:g} epochs already, in {self.seconds:.0f} s. "
                "--epochs and --time give the total, so ask for more than that."
            )
        if changed:
            log.info(f"Changed: {'; '.join(changed.values())}")
        if not spent and changed.keys() & {*_LENGTH, "train.patience"}:
            self.finished, self.stale = False, 0
        if self.finished:
            log.info(f"{run} is finished. To go on, raise --epochs or, if it stopped early, train.patience")
        self.settings = now.settings

    def _data_changes(self, now: "State") -> list[str]:
        if self.classes != now.classes:
            return [f"the classes, from {self.classes} to {now.classes}"]
        kinds = {
            "added": [name for name in now.data if name not in self.data],
            "removed": [name for name in self.data if name not in now.data],
            "with other labels or pixels": [
                name for name in now.data if self.data.get(name) not in (None, now.data[name])
            ],
        }
        found = [f"{len(names)} image(s) {kind} ({', '.join(names[:3])})" for kind, names in kinds.items() if names]
        return found or ([] if list(self.data) == list(now.data) else ["the order of the images"])


def _checksum(sample: Sample, fingerprint: str) -> int:
    labels = sample.boxes.tobytes() + sample.labels.tobytes() + sample.trainable.tobytes()
    return zlib.crc32(fingerprint.encode() + labels)
