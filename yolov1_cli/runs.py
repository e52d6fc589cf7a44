"""The files of a run folder, and finding the run or weights that a user means."""

import json
from pathlib import Path
from typing import NamedTuple

from yolov1_cli.errors import YoloError, log
from yolov1_cli.files import numbered_folders, read_bytes

CONFIG = "config.yaml"
METRICS = "metrics.jsonl"
BEST = "best.safetensors"
LAST = "last.safetensors"
STATE = "state.pt"
IMAGES = "images.json"
REPORT = "report.html"
BUNDLED = Path(__file__).with_name("bundled") / "voc.safetensors"  # beside it, the config and images of its run
_MAX_LIST_BYTES = 2**30


def find_weights(weights: str | Path | None = None) -> Path:
    """A weights file, the best of a run folder, or `bundled`. None is the latest run with weights, else bundled."""
    if str(weights) == "bundled" and not Path("bundled").exists():
        return BUNDLED
    if weights is None:
        for run in numbered_folders("train"):
            if found := _weights_in(run):
                log.info(f"Using {found}, from the latest run")
                return found
        log.info("Using the bundled model, which knows PASCAL VOC's 20 classes, since runs/train holds no weights")
        return BUNDLED
    path = Path(weights)
    if path.is_dir():
        if found := _weights_in(path):
            return found
        raise YoloError(f"{path}: holds no {BEST} or {LAST}. Give a run folder or a weights file.")
    if not path.is_file():
        raise YoloError(f"{path}: no such weights file. Give a file or a run folder that `yolov1 train` made.")
    return path


def _weights_in(run: Path) -> Path | None:
    return next((run / name for name in (BEST, LAST) if (run / name).is_file()), None)


def run_of(weights: Path) -> Path | None:
    """The run folder that a weights file lies in, if it does. A config.yaml alone may be anybody's."""
    return weights.parent if all((weights.parent / name).is_file() for name in (CONFIG, IMAGES)) else None


class RunImages(NamedTuple):
    """The content of images.json."""

    validation: list[str]  # paths from the dataset's folder
    trained: list[str]  # fingerprints
    inherited: list[str]  # fingerprints of what the weights had been trained on before this run

    @property
    def seen(self) -> set[str]:
        return {*self.trained, *self.inherited}


def read_images(run: Path | None) -> RunImages:
    """What a run validated and trained on; nothing, if there is no run."""
    if run is None:
        return RunImages([], [], [])
    try:
        return RunImages(**json.loads(read_bytes(run / IMAGES, _MAX_LIST_BYTES)))
    except (ValueError, TypeError) as error:
        raise YoloError(f"{run / IMAGES}: is damaged. Restore it, or use the weights from another folder.") from error


def find_run(run: str | Path | None = None) -> Path:
    """A run folder, or with None the latest."""
    for folder in numbered_folders("train") if run is None else [Path(run)]:
        if (folder / CONFIG).is_file():
            return folder
    raise YoloError(f"{run or 'runs/train'}: no run is there ({CONFIG} is missing). Give a run's folder, or start one.")
