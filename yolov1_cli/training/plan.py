"""Fill in the settings that were left automatic, from the dataset and the machine, never from timings."""

import math
import os
from typing import Any

import torch

from yolov1_cli.config import PAPER_LOSS, Config, LossConfig, ModelConfig, TrainConfig
from yolov1_cli.data.coverage import grid_coverage, recommend_grid
from yolov1_cli.data.splits import Splits
from yolov1_cli.devices import Runtime
from yolov1_cli.errors import YoloError, counted, log
from yolov1_cli.model.darknet import BACKBONES
from yolov1_cli.model.weights import read_card

_FOR_LARGE_OBJECTS = "vit_small_patch14_dinov2.lvd142m"
_FOR_SMALL_OBJECTS = "resnet18.tv_in1k"
_FINE_GRID = 28  # from here on, objects are too small for a transformer's patches
_FEWEST_PATCHES = 16
_FEW_CLASSES = 20  # for more, a narrow neck has too few channels
_IMAGES_A_CORE_SECOND = 4.5  # in float32, about: training ResNet-18 at 320 pixels, or running ViT-S at 224
_SHORT = 8  # passes over the data; in fewer, a frozen conv net's many quick epochs learn more
_MOST_VIEWS = 4
_LOSS_NAMED_FROM = 0.05  # a class is named when it loses this share of its objects to the grid


def with_architecture(config: Config) -> Config:
    """When fine-tuning, the model settings that the user left alone are those of the weights file."""
    if not config.train.weights:
        return config
    chosen = {key: value for key, value in config.model if key in config.model.model_fields_set and value is not None}
    return config.replace(model=read_card(config.train.weights).model.replace(**chosen))


def plan(config: Config, splits: Splits, runtime: Runtime, processes: int) -> Config:
    """The same settings with no automatic field left. Each choice is logged with its reason."""
    model = _plan_model(config.model, splits)
    if model.neck == "context":
        model = _plan_neck(model, len(splits.dataset.classes))
    if model.head == "linear":
        model = _choose(model, "dropout", 0.5, "as in the paper")
    model = _choose(model, "dropout", 0.1 if _is_transformer(model) else 0.0, "for this kind of backbone")
    loss = _plan_loss(config.loss, model)
    train = _plan_training(config.train, model, splits, runtime, processes)
    _report_coverage(splits, model.grid or 0)
    return config.replace(data=splits.config, model=model, loss=loss, train=train)


def _choose(section: Any, key: str, value: Any, reason: str) -> Any:
    """`section` with `key` set to `value`, unless the user set it."""
    if getattr(section, key) is not None:
        return section
    name = type(section).__name__.removesuffix("Config").lower()
    log.info(f"{name}.{key} = {list(value) if isinstance(value, tuple) else value}: {reason}")
    return section.replace(**{key: value})


def _strides(backbone: str | None) -> tuple[int, ...]:
    from yolov1_cli.model.pretrained import stage_strides  # timm is slow to import

    return stage_strides(backbone)


def _is_transformer(model: ModelConfig) -> bool:
    return model.backbone not in BACKBONES and len(set(_strides(model.backbone))) == 1


def _plan_model(model: ModelConfig, splits: Splits) -> ModelConfig:
    if model.backbone in BACKBONES:
        model = _choose(model, "input_size", 448, "as in the paper")
        return _choose(model, "grid", 7, "as in the paper")
    if model.head == "linear":
        model = _choose(model, "grid", 7, "a linear head grows with the square of the grid")
    recommended = recommend_grid(splits.train, len(splits.dataset.classes))
    grid = model.grid or recommended
    if recommended < _FINE_GRID and model.pretrained:
        model = _choose(model, "backbone", _FOR_LARGE_OBJECTS, "the objects are large enough for its patches")
    else:
        model = _choose(model, "backbone", _FOR_SMALL_OBJECTS, "it gives fine maps quickly")
    strides = _strides(model.backbone)
    last = len(strides) - 1
    if _is_transformer(model):
        patches = max(_FEWEST_PATCHES, -(-grid // 2) if model.grid else grid)
        patches = model.input_size // strides[0] if model.input_size else patches
        model = _choose(model, "grid", 2 * patches, "four cells a patch")
        model = _choose(model, "input_size", patches * strides[0], "enough patches for these objects")
        return _choose(model, "layers", (last - len(strides) // 4, last), "two depths, for place and for meaning")
    model = _choose(model, "grid", grid, "the coarsest that suits these objects")
    cell = 8 if grid >= _FINE_GRID else 16 if grid >= 14 else 32
    model = _choose(model, "input_size", max(32, grid * cell), f"{cell} pixels a cell")
    assert model.input_size
    finest = max((stage for stage, stride in enumerate(strides) if stride * grid <= model.input_size), default=0)
    # Small objects gain little from the last stage, which holds most of the weights.
    deepest = last if grid < _FINE_GRID else max(finest, last - 1)
    return _choose(model, "layers", tuple(range(finest, deepest + 1)), "the stage as fine as the grid, and deeper ones")


def _plan_neck(model: ModelConfig, classes: int) -> ModelConfig:
    grid = model.grid
    assert grid and model.input_size
    patches = model.input_size // _strides(model.backbone)[0] if _is_transformer(model) else None
    if patches and grid > patches:
        model = _choose(model, "upsample", True, "the grid is finer than the patches")
    if not patches and grid >= _FINE_GRID and classes <= _FEW_CLASSES:
        return _choose(model, "width", 64, "on a fine grid, a narrow neck learns as much and sooner")
    return _choose(model, "width", 128, "the usual neck")


def _plan_loss(loss: LossConfig, model: ModelConfig) -> LossConfig:
    if model.outputs == "raw":
        loss = PAPER_LOSS.replace(**loss.model_dump(exclude_unset=True, exclude_none=True))
        if loss.confidence != "squared" or loss.classes != "squared":
            raise YoloError("loss: raw outputs need squared confidence and classes. Or set model.outputs=bounded.")
    if _is_transformer(model) and loss.box == "giou":
        return _choose(loss, "neighbours", "all", "large objects teach more through all their cells")
    return _choose(loss, "neighbours", 8, "small objects then weigh about as much as large ones")


def _affordable_passes(train: TrainConfig, model: ModelConfig, images: float, runtime: Runtime) -> float | None:
    """About how often one process can pass its images through the backbone in a time budget on a CPU, if any."""
    if not train.time or runtime.device.type != "cpu":
        return None
    assert model.input_size
    rate = _IMAGES_A_CORE_SECOND * ((224 if _is_transformer(model) else 320) / model.input_size) ** 2
    return train.time * torch.get_num_threads() * rate * (3 if runtime.precision == "bf16" else 1) / images


def _plan_backbone(
    train: TrainConfig, model: ModelConfig, images: int, runtime: Runtime, processes: int
) -> TrainConfig:
    """What is frozen and, if all of it is, how it is cached."""
    if model.backbone in BACKBONES or not model.pretrained:
        return _choose(train, "freeze", 0, "all layers adapt" if train.weights else "the backbone is not pretrained")
    passes = _affordable_passes(train, model, images / processes, runtime)
    if _is_transformer(model):
        train = _choose(train, "freeze", "all", "a transformer's features serve as they are")
    elif train.cache and passes and 1 <= passes < _SHORT:
        train = _choose(train, "freeze", "all", "in so short a time, many epochs on cached features learn more")
    else:
        train = _choose(train, "freeze", 2, "the first stages are general, and the slowest to train")
    if train.freeze != "all" or not train.cache:
        return train
    if passes and passes < 0.5 and "cache" not in train.model_fields_set and not train.cache_dir:
        log.info("train.cache = False: the time is too short to see an image twice")
        return train.replace(cache=False)
    if passes:
        views, reason = passes / (2.5 if _is_transformer(model) else 1), "caching them takes under half of the time"
    else:
        views = min((1000 if runtime.device.type == "cpu" else 20_000) / images, (train.epochs or math.inf) / 3)
        reason = f"for {counted(images, 'image')}"
    return _choose(train, "views", min(_MOST_VIEWS, max(1, int(views))), reason)


def _plan_training(
    train: TrainConfig, model: ModelConfig, splits: Splits, runtime: Runtime, processes: int
) -> TrainConfig:
    images, on_cpu = len(splits.train), runtime.device.type == "cpu"
    train = _plan_backbone(train, model, images, runtime, processes)
    if train.optimizer != "sgd" and model.backbone not in BACKBONES and (model.neck, model.head) == ("context", "conv"):
        train = _choose(train, "lr", 0.006, "batch norm throughout allows a high rate")
    else:
        train = _choose(
            train, "lr", 0.001 if train.optimizer == "sgd" else 0.0002, "the paper's layers need a low rate"
        )
    batch = 4 if images < 400 else 8 if images < 2000 else 16 if images < 20_000 else 32
    train = _choose(train, "batch", max(batch, 2 * processes), f"for {counted(images, 'image')}")
    if not train.time:
        cached = train.cache and train.freeze == "all"
        epochs = min(60 if cached else 200, 400 * images**-0.5 * (3 if cached or not on_cpu else 1))
        where = "on cached features" if cached else "on a CPU" if on_cpu else "on a GPU"
        train = _choose(train, "epochs", float(max(3, round(epochs))), f"for {counted(images, 'image')} {where}")
    every = max(1, round(6 * len(splits.val) / images))
    train = (
        _choose(train, "val_every", every, "validation takes about a twentieth of the time") if splits.val else train
    )
    cores = (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return _choose(train, "workers", min(8, cores // 8 if on_cpu else max(0, cores - 1)), f"for {cores} cores")


def _report_coverage(splits: Splits, grid: int) -> None:
    coverage = grid_coverage(splits.train, len(splits.dataset.classes), grid)
    share = coverage.lost.sum() / coverage.objects.sum()
    log.info(f"On the {grid} x {grid} grid, {share:.1%} of the objects lose their cell to another object")
    for counts, most, trouble in (
        (coverage.lost, _LOSS_NAMED_FROM, "lose their cell"),
        (coverage.tiny, 0.5, "are smaller than a cell"),
    ):
        shares = counts / coverage.objects.clip(min=1)
        worst = [label for label in (-shares).argsort(kind="stable")[:5] if shares[label] >= most]
        if worst:
            named = ", ".join(f"{splits.dataset.classes[label]} {shares[label]:.0%}" for label in worst)
            log.warning(f"many objects {trouble}: {named}. `yolov1 check` compares grids; model.grid sets one")
