"""What a Darknet cfg means: its layers, with Darknet's defaults, and what they add up to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, takewhile
from pathlib import Path
from typing import Any, NamedTuple, get_args

from yolov1_cli.config import Layer, Shape
from yolov1_cli.errors import YoloError
from yolov1_cli.model.importing.sections import Section, read_sections

_MAX_SECTIONS = 500
_MAX_MAP_VALUES = 2**28
_MAX_KERNEL = 64
_LATER = {"region": "YOLOv2", "yolo": "YOLOv3 or later", "Gaussian_yolo": "YOLOv3 or later"}
_CLASSIFYING = ("avgpool", "softmax", "cost")
_ACTIVATIONS = get_args(Layer.model_fields["activation"].annotation)
# Keys that would change a layer's arithmetic or its place in the file, with the value that changes nothing.
_NEUTRAL = {"groups": 1, "dilation": 1} | dict.fromkeys(
    ("binary", "xnor", "flipped", "antialiasing", "maxpool_depth", "dontload", "dontloadscales", "numload"), 0
)


class Detection(NamedTuple):
    side: int  # S
    boxes: int  # B
    classes: int  # C
    sqrt: bool
    softmax: bool


@dataclass(frozen=True, slots=True)
class Cfg:
    path: Path
    input: Shape
    centred: bool  # a crop layer turns x into 2x - 1
    layers: list[Layer]
    shapes: list[Shape]  # of each layer's input
    dropout: float
    detection: Detection | None  # None for a classifier, or convs alone
    convs: int  # how many of the first layers are convs and pools, without a classifier's last


def read_cfg(path: Path) -> Cfg:
    net, *sections = read_sections(path)
    _check_family(path, sections)
    if net.whole("channels", 3) != 3:
        raise net.fault(f"has channels={net.values['channels']}. Only networks for RGB images can be imported.")
    size = 3, net.whole("height", 0, 32, 4096), net.whole("width", 0, 32, 4096)
    crop = sections.pop(0) if sections and sections[0].name == "crop" else None
    last = sections.pop() if sections and sections[-1].name == "detection" else None
    first = _cropped(crop, size, must_keep=last is not None) if crop else size
    layers: list[Layer] = []
    shapes, shape = [], first
    for section in sections:
        if section.name in _CLASSIFYING and not last:
            shape = (shape[0], 1, 1) if section.name == "avgpool" else shape
            continue
        layers.append(_layer(section, layers))
        shapes.append(shape)
        shape = _checked_output(section, layers[-1], shape)
    convs = len([*takewhile(lambda section: section.name in ("convolutional", "maxpool"), sections)])
    if len(layers) < len(sections) and not any(layer.filters for layer in layers[convs:]):
        convs = max((index for index in range(convs) if layers[index].filters), default=0)  # that conv classifies
    if not any(layer.filters for layer in layers[:convs]):
        raise YoloError(f"{path}: does not start with [convolutional] layers. Give the cfg of a YOLOv1 network.")
    chances = [section.chance("probability", 0.5) for section in sections if section.name == "dropout"]
    centred = crop is not None and not crop.flag("noadjust")
    detection = _detection(last, layers[-1]) if last else None
    return Cfg(path, first, centred, layers, shapes, max(chances, default=0), detection, convs)


def _check_family(path: Path, sections: list[Section]) -> None:
    for section in sections:
        if later := _LATER.get(section.name):
            raise section.fault(f"makes this {later}. Only YOLOv1, which ends in [detection], can be imported.")
    if len(sections) > _MAX_SECTIONS:
        raise YoloError(f"{path}: has {len(sections):,} layers, past the limit of {_MAX_SECTIONS}. Check the file.")


def _cropped(crop: Section, size: Shape, must_keep: bool) -> Shape:
    height, width = crop.whole("crop_height", 1, most=size[1]), crop.whole("crop_width", 1, most=size[2])
    if must_keep and (height, width) != size[1:]:
        raise crop.fault(
            f"cuts {size[2]} x {size[1]} to {width} x {height}, so the network would not see the whole image. "
            "Set the width and height of [net] to the crop's."
        )
    return 3, height, width


def _layer(section: Section, earlier: list[Layer]) -> Layer:
    if section.name not in ("convolutional", "maxpool", "local", "connected", "dropout"):
        raise section.fault(
            "cannot be imported here. A YOLOv1 cfg is [net], perhaps [crop], then convolutional, maxpool, local, "
            "connected and dropout layers, and last [detection]."
        )
    if section.name == "dropout":
        return Layer(kind="dropout")
    stride = section.whole("stride", 1, most=_MAX_KERNEL)
    for key, neutral in (_NEUTRAL | {"stride_x": stride, "stride_y": stride}).items():
        if section.whole(key, neutral, least=0) != neutral:
            raise section.fault(f"has {key}={section.values[key]}, which is no part of YOLOv1 and cannot be imported.")
    if section.name == "connected":
        return Layer(kind="connected", filters=section.whole("output", 1), **_after_weights(section))
    if any(layer.kind == "connected" for layer in earlier):
        raise section.fault("follows a [connected] layer, which leaves no map to work on. Check the order of layers.")
    size = section.whole("size", stride if section.name == "maxpool" else 1, most=_MAX_KERNEL)
    if section.name == "maxpool":
        return Layer(kind="pool", size=size, stride=stride, padding=section.whole("padding", size - 1, 0, size - 1))
    shared = {"filters": section.whole("filters", 1), "size": size, "stride": stride} | _after_weights(section)
    if section.name == "convolutional":
        padding = size // 2 if section.flag("pad") else section.whole("padding", 0, 0, _MAX_KERNEL)
        return Layer(kind="conv", padding=padding, **shared)
    padding = section.whole("pad", 0, least=0)
    if padding and 2 * padding + 1 != size:
        raise section.fault(f"has size={size} and pad={padding}, on which Darknet's own sizes disagree. Check both.")
    return Layer(kind="local", padding=padding, **shared | {"batch_norm": False})


def _after_weights(section: Section) -> dict[str, Any]:
    activation = section.values.get("activation", "logistic")
    if activation not in _ACTIVATIONS:
        raise section.fault(f"has activation={activation[:40]}. Only {', '.join(_ACTIVATIONS)} can be imported.")
    return {"batch_norm": section.flag("batch_normalize"), "activation": activation}


def _checked_output(section: Section, layer: Layer, shape: Shape) -> Shape:
    output = layer.output(shape)
    if min(output) < 1:
        raise section.fault(f"is larger than its input of {shape[2]} x {shape[1]}. Check the sizes up to here.")
    if (values := math.prod(output)) > _MAX_MAP_VALUES:
        raise section.fault(
            f"gives {values:,} values an image, past the limit of {_MAX_MAP_VALUES:,}. Check its sizes."
        )
    return output


def _detection(section: Section, last: Layer) -> Detection:
    side, boxes, classes = section.whole("side", 7, most=512), section.whole("num", 1), section.whole("classes", 1)
    if section.whole("coords", 1) != 4:
        raise section.fault("needs coords=4. Check that the cfg is a YOLOv1's.")
    if (last.kind, last.activation) != ("connected", "linear"):
        raise section.fault("must follow a [connected] layer with activation=linear. Check that the cfg is a YOLOv1's.")
    if last.filters != (needed := side**2 * (5 * boxes + classes)):
        raise section.fault(
            f"needs {side} x {side} x (5 x {boxes} + {classes}) = {needed} values, but the layer before it has "
            f"output={last.filters}. Correct side, num, classes or output. Cfgs from before November 2015 are "
            "another design, and cannot be imported."
        )
    return Detection(side, boxes, classes, section.flag("sqrt"), section.flag("softmax"))


def array_shapes(layer: Layer, shape: Shape) -> dict[str, tuple[int, ...]]:
    """The float32 arrays that a layer with this input has in a weights file, in their order."""
    filters, height, width = layer.output(shape)
    norm = dict.fromkeys(("scale", "mean", "variance") if layer.batch_norm else (), (filters,))
    if layer.kind == "conv":
        return {"bias": (filters,), **norm, "weight": (filters, shape[0], layer.size, layer.size)}
    if layer.kind == "connected":
        return {"bias": (filters,), "weight": (filters, math.prod(shape)), **norm}
    if layer.kind == "local":
        return {"bias": (filters * height * width,), "weight": (height * width, filters, shape[0] * layer.size**2)}
    return {}


def layer_ends(layers: Sequence[Layer], shapes: Sequence[Shape]) -> list[int]:
    """Bytes after the header that hold the first 0, 1, 2 and so on of the layers."""
    values = (sum(map(math.prod, array_shapes(layer, shape).values())) for layer, shape in zip(layers, shapes))
    return [4 * count for count in accumulate(values, initial=0)]
