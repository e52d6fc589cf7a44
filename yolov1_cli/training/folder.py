"""Writing a run folder. Every file is replaced whole, by the one process that holds the folder's lock."""

import json
import pickle
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from yolov1_cli import runs
from yolov1_cli.config import Config
from yolov1_cli.data.splits import Splits, sample_names
from yolov1_cli.errors import YoloError
from yolov1_cli.files import atomic_file, remove_partials, write_text, writing
from yolov1_cli.training.state import State

STATE_FORMAT = 1
CACHE = "cache"
_CURVES = "tensorboard"


@contextmanager
def locked(run: Path) -> Iterator[None]:
    """The operating system frees the lock when its holder ends, however it ends."""
    lock = FileLock(run / ".lock")
    with writing(run):
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise YoloError(f"{run}: another process is training this run. Wait for it, or stop it first.") from None
    try:
        remove_partials(run)
        yield
    finally:
        lock.release()


def begin(run: Path, config: Config, splits: Splits, inherited: set[str]) -> None:
    """Delete what an earlier run left, so that none of it passes for the new run's, and describe the new one."""
    with writing(run):
        for name in runs.STATE, runs.CONFIG, runs.BEST, runs.LAST, runs.METRICS, runs.REPORT:
            (run / name).unlink(missing_ok=True)
        for events in (run / _CURVES).glob("events.out.tfevents.*"):
            events.unlink()
    trained = [splits.fingerprints[sample.path] for sample in splits.train]
    images = runs.RunImages(sample_names(splits.dataset, splits.val), trained, sorted(inherited))
    write_text(run / runs.IMAGES, json.dumps(images._asdict(), indent=1))
    write_text(run / runs.CONFIG, config.to_yaml())  # last: from here on the run can be resumed


def remove_cache(folder: Path) -> None:
    """Delete one backbone's features from the run folder, and `cache` itself if that leaves it empty."""
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):  # it holds something else, or another process of the job was first
        folder.parent.rmdir()


def save_state(run: Path, state: State, learner: dict[str, Any]) -> None:
    with atomic_file(run / runs.STATE) as scratch, scratch.open("wb") as file:
        try:
            torch.save({"format": STATE_FORMAT, "state": vars(state), "learner": learner}, file)
        except RuntimeError as error:  # torch hides a failed write behind its failure to close the archive
            if isinstance(error.__context__, OSError):
                raise error.__context__ from None
            raise


def load_state(run: Path) -> tuple[State, dict[str, Any]] | None:
    """None if the run stopped before its first save."""
    path = run / runs.STATE
    if not path.exists():
        if (run / runs.METRICS).exists():
            raise YoloError(f"{path}: is missing. Restore it, or fine-tune in a new run with --weights {run}.")
        return None
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
        if saved["format"] > STATE_FORMAT:
            raise YoloError(f"{path}: has format {saved['format']}, from a later release. Upgrade yolov1 to resume.")
        return State(**saved["state"]), saved["learner"]
    except (RuntimeError, OSError, EOFError, KeyError, TypeError, IndexError, pickle.UnpicklingError) as error:
        raise YoloError(
            f"{path}: is cut off, or is not a run's state. Restore it, or fine-tune in a new run with --weights {run}."
        ) from error


def write_metrics(run: Path, history: list[dict[str, Any]]) -> None:
    write_text(run / runs.METRICS, "".join(json.dumps(row) + "\n" for row in history))


class Curves:
    """The rows of metrics.jsonl, for TensorBoard. Points past `step`, from before a kill, are discarded."""

    def __init__(self, run: Path, step: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self.writer = SummaryWriter(str(run / _CURVES), purge_step=step + 1)

    def add(self, row: dict[str, Any]) -> None:
        points = {name: row[name] for name in ("loss", "lr", "images_per_second")}
        points |= {f"{part}/{name}": value for part in ("terms", "map") for name, value in row.get(part, {}).items()}
        for name, value in points.items():
            if value is not None:
                self.writer.add_scalar(name, value, row["step"])
        self.writer.flush()

    def close(self) -> None:
        self.writer.close()
