"""Set a run up, new or resumed, and hand it to the trainer."""

import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from yolov1_cli import runs
from yolov1_cli.config import Config, load_config
from yolov1_cli.data.features import FeatureCache
from yolov1_cli.data.loading import Order
from yolov1_cli.data.splits import Splits, open_dataset, provide, training_splits
from yolov1_cli.devices import Runtime, out_of_memory
from yolov1_cli.errors import Progress, YoloError, counted, log, no_progress
from yolov1_cli.files import check_vacant, output_folder, write_text
from yolov1_cli.group import Group, joined
from yolov1_cli.model.darknet import BACKBONES
from yolov1_cli.model.int8 import quantise_backbone
from yolov1_cli.model.network import Network
from yolov1_cli.model.weights import read_card, transfer_weights
from yolov1_cli.report.page import write_report
from yolov1_cli.training import folder
from yolov1_cli.training.feed import feature_cache
from yolov1_cli.training.learner import Learner
from yolov1_cli.training.plan import plan, with_architecture
from yolov1_cli.training.signals import stop_requests
from yolov1_cli.training.state import State
from yolov1_cli.training.trainer import Trainer

_LESS_MEMORY = (
    "Pass each batch in more pieces with --set train.accumulate=4 (or more), which --resume accepts too, "
    "or lower model.input_size."
)


@dataclass(frozen=True, slots=True)
class TrainResult:
    run: Path
    weights: Path
    epochs: float
    seconds: float
    images_per_second: float
    map: dict[str, float] | None  # of the best weights, on validation
    skipped_steps: int
    unreadable_images: int


def train(
    config: Config,
    out: str | Path | None = None,
    *,
    force: bool = False,
    download: bool = False,
    device: str | None = None,
    precision: str | None = None,
    started: float | None = None,
    progress: Progress = no_progress,
) -> TrainResult:
    """Train in `out`, or in a new folder under runs/train. Ctrl-C and SIGTERM save the run and raise `Interrupted`.

    `started` is the time.monotonic() from which a time budget counts; by default, now.
    """
    started, out = started or time.monotonic(), Path(out) if out else None
    with joined(device, precision) as (group, runtime), out_of_memory(_LESS_MEMORY), ExitStack() as stack:
        if out:
            group.from_first(lambda: check_vacant(out, force))
        if group.local_rank == 0:
            provide(config.data, download, progress)
        group.gather(None)
        weights = runs.find_weights(config.train.weights).absolute() if config.train.weights else None
        if out and weights and weights.resolve().parent == out.resolve():
            raise YoloError(f"{out}: holds the weights to fine-tune, which would be overwritten. Choose another --out.")
        inherited = runs.read_images(runs.run_of(weights) if weights else None).seen
        config = config.replace(train=config.train.replace(weights=weights))
        config, splits = _prepare(with_architecture(config), inherited, runtime, group, progress)
        if weights == runs.BUNDLED:  # by name, so that config.yaml serves in another installation
            config = config.replace(train=config.train.replace(weights=Path("bundled")))
        learner = _learner(config, splits, runtime, group)

        def claim() -> Path:
            run = output_folder(out, "train", force)
            stack.enter_context(folder.locked(run))
            return run

        run = group.from_first(claim)
        cache = _cache(run, splits, learner)  # it may be refused, so before an earlier run is cleared away
        group.from_first(lambda: folder.begin(run, config, splits, inherited))
        return _fit(run, splits, learner, State.start(config, splits), cache, started, progress)


def resume(
    run: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    device: str | None = None,
    precision: str | None = None,
    started: float | None = None,
    progress: Progress = no_progress,
) -> TrainResult:
    """Go on with a run, by default the latest, from the step at which it was saved.

    `overrides` may lengthen it, as {"train.epochs": 50} does, or change what does not affect the result.
    """
    started = started or time.monotonic()
    with joined(device, precision) as (group, runtime), out_of_memory(_LESS_MEMORY), ExitStack() as stack:

        def reopen() -> tuple[Path, Config, set[str], tuple[State, dict[str, Any]] | None]:
            path = runs.find_run(run)
            stack.enter_context(folder.locked(path))
            inherited = set(runs.read_images(path).inherited)
            return path, load_config(path / runs.CONFIG, overrides), inherited, folder.load_state(path)

        path, config, inherited, saved = group.from_first(reopen)
        log.info(f"Resuming {path} from step {saved[0].step if saved else 0}")
        config, splits = _prepare(config, inherited, runtime, group, progress)
        state = State.start(config, splits)
        if saved:
            saved[0].carry_on(state, path, _order(config, splits).steps)
            state = saved[0]
        learner = _learner(config, splits, runtime, group, saved[1] if saved else None)
        del saved
        cache = None if state.finished else _cache(path, splits, learner)
        group.from_first(lambda: write_text(path / runs.CONFIG, config.to_yaml()))
        return _fit(path, splits, learner, state, cache, started, progress)


def _prepare(
    config: Config, inherited: set[str], runtime: Runtime, group: Group, progress: Progress
) -> tuple[Config, Splits]:
    if config.train.tensorboard and not find_spec("tensorboard"):
        raise YoloError("train.tensorboard: TensorBoard is not installed. Run `pip install tensorboard`.")
    splits = training_splits(open_dataset(config.data, progress), config.data, config.train.seed, inherited)
    validation = f"{len(splits.val)} of {splits.config.val} for validation" if splits.val else "no validation"
    images, classes = counted(len(splits.train), "image"), counted(len(splits.dataset.classes), "class", "classes")
    log.info(f"Training on {images} of {splits.config.train}, {validation}, {classes}")
    config = group.from_first(lambda: plan(config, splits, runtime, group.size))
    order = _order(config, splits)
    if order.size(order.steps - 1) < group.size:
        raise YoloError(f"train.batch: some of the {group.size} processes would get no image. Raise it, or use fewer.")
    return config, splits


def _order(config: Config, splits: Splits) -> Order:
    assert config.train.batch
    return Order(len(splits.train), config.train.batch, config.train.seed)


def _learner(
    config: Config, splits: Splits, runtime: Runtime, group: Group, saved: dict[str, Any] | None = None
) -> Learner:
    torch.manual_seed(config.train.seed)
    if runtime.device.type == "cuda":
        torch.backends.cudnn.benchmark = True
    weights = runs.find_weights(config.train.weights) if config.train.weights and not saved else None
    # A weights file ends at its last layer in use, so deeper ones come from the pretrained backbone.
    supplied = saved or (weights and max(read_card(weights).model.layers or [0]) >= max(config.model.layers or [0]))
    network = Network(config.model, splits.dataset.classes, config.model.pretrained and not supplied)
    if weights:
        transfer_weights(weights, network)
    elif config.model.backbone in BACKBONES and not saved:
        log.warning("starting from random weights. The paper started from ImageNet's, so expect a far lower score")
    network.freeze(config.train.freeze or 0)
    learner = Learner(network, config, runtime, group)
    if saved:
        learner.load_state_dict(saved)
    if runtime.precision == "int8":  # after loading, since it copies the weights
        if not network.backbone_is_frozen:
            raise YoloError("precision int8 cannot train a backbone. Leave it out, or add --set train.freeze=all.")
        for copy in {network, learner.result}:
            quantise_backbone(copy)
    total = sum(parameter.numel() for parameter in network.parameters())
    trained = sum(parameter.numel() for parameter in learner.parameters)
    processes = f", {group.size} processes" if group.size > 1 else ""
    log.info(f"{total:,} parameters, {trained:,} of them trained, on {runtime}{processes}")
    return learner


def _cache(run: Path, splits: Splits, learner: Learner) -> FeatureCache | None:
    settings, sizing = learner.config.train, learner.network.sizing
    if not (settings.cache and learner.network.backbone_is_frozen and sizing.width == sizing.height):
        return None
    cache = feature_cache(settings.cache_dir or run / folder.CACHE, learner.network, learner.runtime)
    views = settings.views or 1
    cache.prepare(views * len(splits.train) + len(splits.val))
    first = (
        f"{views} epochs are slow, as each caches a view" if views > 1 else "epoch is slow, as it caches the features"
    )
    log.info(f"The backbone is frozen: the first {first} of every image")
    return cache


def _fit(
    run: Path,
    splits: Splits,
    learner: Learner,
    state: State,
    cache: FeatureCache | None,
    started: float,
    progress: Progress,
) -> TrainResult:
    log.info(f"Writing to {run}")
    trainer, first_step = Trainer(run, splits, learner, state, cache, started, progress), state.step
    with stop_requests() as stop, _explained(run), ExitStack() as stack:
        if trainer.curves:
            stack.enter_context(closing(trainer.curves))
        trainer.fit(stop)
    if learner.group.first and (trainer.best or not (run / runs.REPORT).exists() or state.step > first_step):
        write_report(run, state.history, learner.config.flat(), trainer.best)
    learner.group.gather(None)
    if cache and not learner.config.train.cache_dir:
        folder.remove_cache(cache.folder)
    scores = [row["map"] for row in reversed(state.history) if "map" in row]
    return TrainResult(
        run=run,
        weights=run / runs.BEST,
        epochs=round(state.step / trainer.order.steps, 4),
        seconds=round(trainer.clock.elapsed, 1),
        images_per_second=round(state.images / state.training_seconds, 2),
        map=max(scores, key=lambda score: score["voc12"] + score["coco"], default=None),
        skipped_steps=state.skipped,
        unreadable_images=len(state.unreadable),
    )


@contextmanager
def _explained(run: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if "more than 1 value per channel" not in str(error):
            raise
        raise YoloError("batch norm got one image on a 1 x 1 map. Raise train.batch or model.input_size.") from error
    except RuntimeError as error:
        if not str(error).startswith("DataLoader worker"):
            raise
        raise YoloError(
            "a worker that loads images has died, most often for lack of memory. Go on from the last save with "
            f"`yolov1 train --resume {run} --set train.workers=0`, or with a lower data.memory_gb."
        ) from error
