"""The JSON document that travels in a weights file or an ONNX file, and says how to build and feed the network."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from yolov1_cli.config import ModelConfig
from yolov1_cli.errors import YoloError
from yolov1_cli.images import Sizing

FORMAT = 1
KEY = "yolov1"  # in the file's metadata


class _Versioned(BaseModel):
    format: int


class Card(_Versioned):
    model: ModelConfig
    classes: list[str]  # none in a file that holds only a backbone
    mean: tuple[float, float, float]  # of RGB values from 0 to 1, after stretching to model.input_size
    std: tuple[float, float, float]
    threshold: float  # the default for `predict`


def sizing_of(model: ModelConfig) -> Sizing:
    assert model.input_size
    height = model.darknet.height if model.darknet else None
    return Sizing(model.input_size, height or model.input_size, model.resize == "darknet")


def parse_card(metadata: dict[str, str], path: Path, writer: str) -> Card:
    """The card in the metadata of `path`, a file that the command `writer` should have made."""
    document = metadata.get(KEY, "")
    try:
        if (version := _Versioned.model_validate_json(document).format) > FORMAT:
            raise YoloError(f"{path}: has format {version}, from a later release. Upgrade yolov1 to open it.")
        card = Card.model_validate_json(document)
        if card.model.is_complete:
            return card
    except ValidationError:
        pass
    raise YoloError(f"{path}: is not a yolov1 weights file. Give one that `yolov1 {writer}` wrote.")
