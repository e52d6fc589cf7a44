"""Score a model, or saved detections, on a split. Saved detections are scored without importing torch."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from yolov1_cli import metrics, runs
from yolov1_cli.annotations import Dataset, Sample, require_images
from yolov1_cli.boxes import Detections
from yolov1_cli.config import DataConfig, ModelConfig, load_config
from yolov1_cli.data.examples import Inputs, Source
from yolov1_cli.data.fingerprints import fingerprint
from yolov1_cli.data.prefetch import prefetched
from yolov1_cli.data.splits import HOLDOUT, default_scoring_split, open_dataset, sample_names, skip_unlabelled
from yolov1_cli.errors import Progress, Tick, YoloError, log, no_progress
from yolov1_cli.files import check_vacant, output_folder, write_text

if TYPE_CHECKING:
    from yolov1_cli.detector import Detector
    from yolov1_cli.group import Group

SCORING_CONF = 0.001
SCORING_IOU = 0.5


@dataclass(frozen=True, slots=True)
class Evaluation:
    scores: metrics.Scores
    errors: metrics.ErrorAnalysis
    settings: dict[str, Any]  # what was scored, on what, and how
    verified: dict[str, Any] | None  # pycocotools' figures and the largest difference

    def as_dict(self) -> dict[str, Any]:
        verified = {"pycocotools": self.verified} if self.verified else {}
        return self.scores.as_dict() | {"errors": self.errors.as_dict()} | self.settings | verified


def evaluate(
    weights: str | Path | None = None,
    *,
    detections: str | Path | None = None,
    config: str | Path | None = None,
    data: str | Path | None = None,
    split: str | None = None,
    verify: bool = False,
    out: str | Path | None = None,
    force: bool = False,
    device: str | None = None,
    precision: str | None = None,
    progress: Progress = no_progress,
) -> Evaluation:
    """Score `weights` (by default the latest run's) or saved `detections`. Files are written only if `out` is given.

    The data is `data`, else that of the `config` file, else that of the run that the weights come from.
    """
    if out:
        check_vacant(Path(out), force)
    path = Path(detections) if detections else runs.find_weights(weights)
    run = None if detections else runs.run_of(path)
    dataset, split, samples = _choose_samples(run, config, Path(data) if data else None, split, progress)
    settings: dict[str, Any] = {"data": str(dataset.source), "split": split}
    writes, model = True, None
    if detections:
        found = metrics.read_detections(path, dataset, split, samples)
        settings["detections"] = str(path)
    else:
        from yolov1_cli.detector import Detector, is_onnx
        from yolov1_cli.group import joined

        require_images(samples)
        with joined(device or ("cpu" if is_onnx(path) else None), precision) as (group, runtime):
            detector = Detector.load(path, str(runtime.device), precision)
            found, writes = _run_model(detector, path, dataset, samples, group, progress), group.first
        model = detector.runner.card.model
        settings |= {"weights": str(path), "conf": SCORING_CONF, "iou": SCORING_IOU}
        settings |= {"device": detector.device, "precision": detector.precision}
    diagnosis = metrics.diagnose(samples, found, dataset.classes, model.grid if model else None)
    verified = metrics.verify(dataset, split, samples, found, diagnosis.scores) if verify else None
    result = Evaluation(diagnosis.scores, diagnosis.errors, settings, verified)
    if out and writes:
        folder = output_folder(Path(out), "eval", force)
        write_text(folder / "scores.json", json.dumps(result.as_dict(), indent=2) + "\n")
        if not detections:
            with metrics.detection_writer("json", folder, dataset.classes) as write:
                for sample, some in zip(samples, found):
                    write(str(sample.path), sample.path.stem, sample.width, sample.height, some)
        _write_report(folder, diagnosis, settings, run, model)
    return result


def _write_report(
    folder: Path, diagnosis: metrics.Diagnosis, scored: dict[str, Any], run: Path | None, model: ModelConfig | None
) -> None:
    """With the curves and settings of the run that the weights lie in, if there is one."""
    from yolov1_cli.report.history import read_history
    from yolov1_cli.report.page import write_report

    settings = {f"eval.{key}": value for key, value in scored.items()}
    if run:
        settings |= load_config(run / runs.CONFIG).flat()
    if model:
        settings |= {f"model.{key}": value for key, value in model.model_dump(mode="json").items()}
    write_report(folder, read_history(run) if run and run != runs.BUNDLED.parent else [], settings, diagnosis)


def _choose_samples(
    run: Path | None, config: str | Path | None, data: Path | None, split: str | None, progress: Progress
) -> tuple[Dataset, str, list[Sample]]:
    recipe = load_config(config).data if config else DataConfig()
    trained = load_config(run / runs.CONFIG).data if run else DataConfig()
    given = data or recipe.path
    is_own = given is None or (trained.path is not None and given.resolve() == trained.path.resolve())
    if not (given or trained.path):
        raise YoloError("no dataset is given, and there is no run to take one from. Add --data PATH.")
    settings = (trained if is_own and not config else recipe).replace(path=given or trained.path)
    dataset = open_dataset(settings, progress)
    record = runs.read_images(run)
    if split == HOLDOUT and trained.val != HOLDOUT:
        raise YoloError("--split holdout: these weights lie in no run that cut a hold-out. Name a split of the data.")
    # Data given by name is scored as it is; the validation images belong to the run.
    if split == HOLDOUT or (record.validation and not (split or settings.eval or given)):
        return dataset, str(trained.val), _validated_on(set(record.validation), dataset)
    split = split or settings.eval or default_scoring_split(dataset, record.seen)
    samples = skip_unlabelled(dataset.split(split), settings)
    if not samples:
        raise YoloError(f"{dataset.source}: {split} has no images. Choose another with --split.")
    if (seen := record.seen) and (count := sum(fingerprint(sample.path) in seen for sample in samples)):
        log.warning(f"these weights trained on {count} of the {len(samples)} images of {split}: the score is too high")
    return dataset, split, samples


def _validated_on(wanted: set[str], dataset: Dataset) -> list[Sample]:
    """By the run's own list: cutting the hold-out again from data that has grown would let training images in."""
    everything = [sample for samples in dataset.splits.values() for sample in samples]
    by_name = {name: sample for name, sample in zip(sample_names(dataset, everything), everything) if name in wanted}
    if missing := sorted(wanted - by_name.keys()):
        raise YoloError(
            f"{dataset.source}: {len(missing)} of the run's validation images are gone, such as {missing[0]}. "
            "Restore them, or name the data with --data and --split."
        )
    return list(by_name.values())


def _run_model(
    detector: "Detector", weights: Path, dataset: Dataset, samples: list[Sample], group: "Group", progress: Progress
) -> list[Detections]:
    """Detections labelled with the data's classes. Those of classes that the data lacks are dropped."""
    labels = {name: label for label, name in enumerate(dataset.classes)}
    renumber = np.array([labels.get(name, -1) for name in detector.classes])
    if (renumber < 0).all():
        raise YoloError(
            f"{weights}: none of its classes ({', '.join(detector.classes[:5])}) is among those of {dataset.source} "
            f"({', '.join(dataset.classes[:5])}). Classes are matched by name: rename them with convert-annotations."
        )
    if unknown := sorted(labels.keys() - set(detector.classes)):
        log.warning(f"the model lacks these classes, which score 0: {', '.join(unknown)}")

    def detect(inputs: Inputs, sizes: list[tuple[int, int]]) -> list[Detections]:
        for fault in inputs.faults.values():
            raise YoloError(f"{fault} Scoring stops, since the score would change without it.")
        found = detector.detect(list(inputs.values), sizes, SCORING_CONF, SCORING_IOU, every_class=True)
        renamed = [Detections(some.boxes, some.scores, renumber[some.labels]) for some in found]
        return [some[some.labels >= 0] for some in renamed]

    source = Source(samples, detector.sizing)
    return detect_all(source, len(samples), detector.batch_size, detect, group, lambda: False, progress) or []


def detect_all(
    source: Source,
    count: int,
    batch: int,
    detect: Callable[[Inputs, list[tuple[int, int]]], Sequence[Detections]],
    group: "Group",
    stopped: Callable[[], bool],
    progress: Progress,
) -> list[Detections] | None:
    """Detections for the first `count` images, or None if any process stopped early.

    Whole batches are dealt out to the processes, so no image is repeated and their number cannot change the answer.
    """
    batches = [list(range(start, min(start + batch, count))) for start in range(0, count, batch)]
    found: dict[int, Detections] = {}
    for inputs in prefetched(source.load, batches[group.rank :: group.size], ahead=4):
        if stopped():
            break
        sizes = [(source.samples[index].width, source.samples[index].height) for index in inputs.indices]
        found.update(zip(inputs.indices, detect(inputs, sizes)))
        progress(Tick("scoring", inputs.indices[-1] + 1, count))
    found = {index: some for part in group.gather(found) for index, some in part.items()}
    return [found[index] for index in range(count)] if len(found) == count else None
