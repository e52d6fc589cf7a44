"""Typed settings. A field left at None (`auto` in YAML) is chosen from the data and the machine."""

import difflib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from yolov1_cli.errors import YoloError
from yolov1_cli.files import read_yaml

_SECONDS = {"h": 3600, "m": 60, "s": 1}


def _seconds(value: object) -> object:
    """`90`, `90s`, `10m` or `1h30m` as seconds."""
    if not isinstance(value, str):
        return value
    value = value.lower()
    part = r"(\d+(?:\.\d+)?)([hms]|$)"
    if not re.fullmatch(f"(?:{part})+", value):
        raise ValueError("should be a duration such as 90s, 10m or 1h30m")
    return sum(float(number) * _SECONDS[unit or "s"] for number, unit in re.findall(part, value))


Duration = Annotated[PositiveFloat, BeforeValidator(_seconds)]
Fraction = Annotated[float, Field(ge=0, le=1)]
BelowOne = Annotated[float, Field(ge=0, lt=1)]
Factor = Annotated[float, Field(ge=1)]
Neighbours = Annotated[int, Field(ge=0, le=24)] | Literal["all"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _read_text(cls, values: Any) -> Any:
        """YAML scalars arrive as text: read the spellings of "not set", and catch misspelt keys."""
        if not isinstance(values, Mapping):
            return {} if values == "" else values
        if unknown := [key for key in values if key not in cls.model_fields]:
            raise ValueError(cls._about_unknown(unknown))
        optional = {name for name, field in cls.model_fields.items() if type(None) in get_args(field.annotation)}
        unset = ("auto", "null", "~", "")
        return {
            key: None if key in optional and str(value).lower() in unset else value for key, value in values.items()
        }

    @classmethod
    def _about_unknown(cls, keys: list[str]) -> str:
        if {"names", "nc"} & set(keys):
            return "this describes a dataset, not a training run. Give it with --data"
        for name, section in Config.model_fields.items():
            if keys[0] in type(section.default).model_fields:
                return f"{keys[0]!r} belongs under {name}"
        close = difflib.get_close_matches(keys[0].lower(), cls.model_fields, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"The settings here are {', '.join(cls.model_fields)}"
        return f"unknown setting {keys[0]!r}. {hint}"

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class DataConfig(Section):
    path: Path | None = None
    """A dataset folder, a data.yaml or a COCO file."""
    format: Literal["voc", "coco", "yolo"] | None = None
    """Which labels to read, where a folder holds several kinds."""
    provide: Literal["voc", "shapes"] | None = None
    """How to make `path` when it is absent: download PASCAL VOC (with --download), or generate the demo's shapes."""
    train: str | None = None
    """The split to train on; several are joined with `+`."""
    val: str | None = None
    """The validation split: a name, `holdout` to cut one from the training split, or `none`."""
    eval: str | None = None
    """The split that a bare `eval` scores; by default the validation split."""
    holdout: Annotated[float, Field(gt=0, lt=1)] = 0.1
    unlabelled: Literal["background", "skip"] | None = None
    """What to do with training images that have no label file. Unset, they are background up to 20% of the split."""
    learn_difficult: bool = False
    """Make objects marked difficult training targets too. Scoring still ignores them."""
    memory_gb: NonNegativeFloat = 2.0
    """The most that one training process and its workers keep of decoded images."""


Shape = tuple[int, int, int]  # a map's channels, height and width
Side = Annotated[int, Field(ge=32, le=4096)]


class Layer(Section):
    """A layer of the paper's networks or of a Darknet cfg."""

    kind: Literal["conv", "pool", "local", "connected", "dropout"]
    filters: NonNegativeInt = 0
    """Output channels; 0 for a layer without weights."""
    size: PositiveInt = 1
    stride: PositiveInt = 1
    padding: NonNegativeInt = 0
    """Pixels on each side; for a pool, on both sides together."""
    batch_norm: bool = False
    activation: Literal["linear", "leaky", "relu", "logistic"] = "linear"

    def output(self, shape: Shape) -> Shape:
        """What becomes of a map. A side under 1 means that the map is too small."""
        if self.kind == "connected":
            return self.filters, 1, 1
        padding = self.padding if self.kind == "pool" else 2 * self.padding
        height, width = ((side + padding - self.size) // self.stride + 1 for side in shape[1:])
        return self.filters or shape[0], height, width


class DarknetConfig(Section):
    """What an imported cfg says that the other model settings cannot."""

    backbone: tuple[Layer, ...] = ()
    """The layers of the `darknet` backbone."""
    head: tuple[Layer, ...] = ()
    """The layers of the `darknet` head, without the last."""
    head_input: tuple[PositiveInt, PositiveInt] = (7, 7)
    """Height and width of the map that they take."""
    height: Side | None = None
    """Of an input that is not square. `input_size` is then its width."""
    centred: bool = True
    """Inputs run from -1 to 1, not from 0 to 1."""
    sqrt: bool = True
    """Raw outputs hold the roots of width and height."""
    softmax: bool = False
    """Raw class values pass through a softmax."""


class ModelConfig(Section):
    backbone: str | None = None
    """`paper`, `fast`, a timm model with its weight tag, or `darknet` for an imported one."""
    pretrained: bool = True
    layers: tuple[NonNegativeInt, ...] | None = Field(None, min_length=1)
    """Which of a timm backbone's stages or blocks feed the neck, counted from 0. Later ones are cut off."""
    input_size: Side | None = None
    resize: Literal["smooth", "darknet"] = "smooth"
    """How images are stretched. `darknet`: bilinear with aligned corners, and no averaging."""
    grid: Annotated[int, Field(ge=1, le=512)] | None = None
    """S."""
    boxes: PositiveInt = 2
    """B."""
    neck: Literal["context", "paper", "none"] = "context"
    width: Annotated[int, Field(ge=8)] | None = None
    """Channels of the context neck."""
    depth: NonNegativeInt = 2
    """Residual 3x3 convs in the context neck."""
    hourglass: Annotated[int, Field(ge=0, le=4)] = 0
    """Before them, convs on so many ever coarser maps, each of half the side."""
    upsample: bool | None = None
    """End the context neck by doubling its map's side, at half the channels."""
    head: Literal["conv", "linear", "darknet"] = "conv"
    hidden: PositiveInt = 4096
    """Width of the linear head's hidden layer."""
    bottleneck: NonNegativeInt = 0
    """Width of a layer with no activation before that one, as in Fast YOLO; 0 for none."""
    dropout: BelowOne | None = None
    """After the linear head's hidden layer; of whole channels before the context neck."""
    batch_norm: bool = False
    """Batch norm in the paper's convs: the `paper` and `fast` backbones and the `paper` neck."""
    outputs: Literal["bounded", "raw"] = "bounded"
    """`bounded`: sigmoids on root sizes and confidence, softmax on classes. `raw`: none, as in the paper."""
    darknet: DarknetConfig | None = None

    @property
    def is_complete(self) -> bool:
        """Whether no automatic field is left."""
        has_layers = self.layers or self.backbone in ("paper", "fast", "darknet")
        return bool(self.backbone and self.input_size and self.grid and has_layers)


class LossConfig(Section):
    box: Literal["giou", "squared"] = "giou"
    confidence: Literal["focal", "squared"] = "focal"
    classes: Literal["cross_entropy", "squared"] = "cross_entropy"
    box_weight: NonNegativeFloat = 2.0
    object_weight: NonNegativeFloat = 2.0
    no_object_weight: NonNegativeFloat = 2.0
    class_weight: NonNegativeFloat = 0.7
    neighbours: Neighbours | None = None
    """How many of the cells nearest an object's own also learn it, or `all` that lie within it."""
    per: Literal["cell", "image"] = "cell"
    """Divide the sum by the weight of the cells that learn an object, or by twice the images (Darknet's scale)."""


PAPER_LOSS = LossConfig(
    box="squared",
    confidence="squared",
    classes="squared",
    box_weight=5,
    object_weight=1,
    no_object_weight=0.5,
    class_weight=1,
    neighbours=0,
    per="image",
)


class AugmentConfig(Section):
    scale: BelowOne = 0.25
    """Width and height each change by up to this share."""
    shift: BelowOne = 0.1
    flip: Fraction = 0.5
    """Chance of a left-right mirror."""
    flip_vertical: Fraction = 0.0
    saturation: Factor = 1.3
    """HSV saturation is multiplied or divided by up to this."""
    exposure: Factor = 1.3
    hue: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    """Largest shift, as a share of the colour circle."""
    min_visible: Fraction = 0.25
    """A box is dropped when less than this share of it stays in the image."""


class TrainConfig(Section):
    weights: Path | None = None
    """A weights file to fine-tune."""
    epochs: PositiveFloat | None = None
    time: Duration | None = None
    """A budget for the whole run, in place of `epochs`."""
    batch: PositiveInt | None = None
    """Images in one optimiser step, over all processes."""
    accumulate: PositiveInt = 1
    """Pass each batch through the network in this many pieces, to save memory."""
    optimizer: Literal["muon", "adamw", "sgd"] = "muon"
    lr: PositiveFloat | None = None
    backbone_lr: PositiveFloat = 0.1
    """A pretrained backbone's rate, as a share of `lr`."""
    momentum: BelowOne = 0.9
    weight_decay: NonNegativeFloat = 0.05
    clip: NonNegativeFloat = 10.0
    """Largest gradient norm; 0 for no limit."""
    warmup: BelowOne = 0.05
    """The share of the run over which the rate rises from a tenth."""
    schedule: Literal["linear", "steps"] = "linear"
    """`linear`: fall to nothing over the last 60% of the run. `steps`: the paper's, a tenth at 75/135 and 105/135."""
    average: BelowOne = 0.0
    """Decay of a moving average of the weights, which is then what is scored and saved; 0 for none."""
    freeze: NonNegativeInt | Literal["all"] | tuple[str, ...] | None = None
    """The backbone's first so many stages, `all` of it, or a list of its modules by name."""
    cache: bool = True
    """Compute a wholly frozen backbone's features once."""
    views: PositiveInt | None = None
    """How many versions of each image are cached: itself, and augmented ones."""
    cache_dir: Path | None = None
    """Keep those features here for other runs. Unset, they lie in the run folder until the run ends."""
    val_every: PositiveInt | None = None
    """Epochs between validations."""
    patience: NonNegativeInt = 0
    """Stop after this many validations without a better score; 0 for never."""
    threshold: Fraction = 0.25
    """The lowest score that `predict` shows by default. A run with validation stores the one that measured best."""
    save_every: Duration = 300
    workers: NonNegativeInt | None = None
    tensorboard: bool = False
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

    @model_validator(mode="after")
    def _one_length(self) -> Self:
        if self.epochs and self.time:
            raise ValueError("`epochs` and `time` both set the length. Keep one")
        return self


class Config(Section):
    data: DataConfig = DataConfig()
    model: ModelConfig = ModelConfig()
    loss: LossConfig = LossConfig()
    augment: AugmentConfig = AugmentConfig()
    train: TrainConfig = TrainConfig()

    def flat(self) -> dict[str, Any]:
        """Plain values by dotted key."""
        sections = self.model_dump(mode="json")
        return {f"{name}.{key}": value for name, section in sections.items() for key, value in section.items()}

    def to_yaml(self) -> str:
        return yaml.safe_dump(self.model_dump(mode="json"), sort_keys=False, allow_unicode=True)


def load_config(file: str | Path | None = None, overrides: Mapping[str, Any] | None = None) -> Config:
    """The defaults, under a YAML file or a packed recipe, under `overrides` such as {"train.epochs": 3}."""
    path = _find(Path(file)) if file else None
    values = (read_yaml(path) if path else None) or {}
    _validate(values, str(path))
    overrides = dict(overrides or {})
    for length, other in ("train.epochs", "train.time"), ("train.time", "train.epochs"):
        if length in overrides:
            overrides.setdefault(other, None)
    for dotted, value in overrides.items():
        section, _, key = dotted.partition(".")
        if not key:
            known = difflib.get_close_matches(f"train.{dotted}", Config().flat(), n=1, cutoff=0)
            raise YoloError(f"--set {dotted}: a setting is written section.key, such as {known[0]}.")
        values[section] = {**(values.get(section) or {}), key: value}
    return _validate(values, "command line")


def _find(path: Path) -> Path:
    package = Path(__file__).parent
    recipes = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    for candidate in path, recipes / path:
        if candidate.is_file():
            return candidate
    names = ", ".join(sorted(recipe.name for recipe in recipes.glob("*.yaml")))
    raise YoloError(f"{path}: no such config file. Give a path, or one of the recipes: {names}.")


def _validate(values: Any, source: str) -> Config:
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"][:2])) or "top level"
        message = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if fault["type"] == "model_type":
            message = "should hold `key: value` lines"
        elif not isinstance(fault["input"], Mapping):
            message = f"{fault['input']!r} {message}"
        raise YoloError(f"{source}: {place}: {message}{'' if message.endswith('?') else '.'}") from None
