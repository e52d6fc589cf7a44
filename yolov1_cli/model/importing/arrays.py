"""Reading a Darknet `.weights` file: a header, then float32 arrays with no names or shapes."""

import math
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from yolov1_cli.errors import YoloError
from yolov1_cli.model.importing.cfg import Cfg, array_shapes, layer_ends

Arrays = dict[str, np.ndarray]
_DARKNET_EPSILON = 1e-6  # added to the deviation, not to the variance
_PAPER_BACKBONE = 24  # layers: 20 convs and 4 pools


class Header(NamedTuple):
    version: str  # "2015" for the form that has none
    length: int
    transposed: bool  # connected matrices are (inputs, outputs)


def read_header(path: Path) -> Header:
    if not path.is_file():
        raise YoloError(f"{path}: no such file. Give the .weights file that goes with the cfg.")
    try:
        with path.open("rb") as file:
            major, minor, revision = struct.unpack("<3i", file.read(12).ljust(12, b"\0"))
    except OSError as error:
        raise YoloError(f"{path}: cannot be read ({error.strerror}). Check the path and its permissions.") from error
    if major > 1000 or minor > 1000:  # they are really floats: the rate and the momentum
        return Header("2015", 16, True)
    return Header(f"{major}.{minor}.{revision}", 20 if 10 * major + minor >= 2 else 16, False)


def is_whole(path: Path, header: Header, cfg: Cfg) -> bool:
    """True if the file holds all of the cfg's layers, False if just its backbone; any other length is an error."""
    size, ends = path.stat().st_size, [header.length + end for end in layer_ends(cfg.layers, cfg.shapes)]
    if size == ends[-1]:
        return True
    if size == ends[backbone_layers(cfg)]:
        return False
    toggled = [layer.replace(batch_norm=layer.kind == "conv" and not layer.batch_norm) for layer in cfg.layers]
    if size - header.length in layer_ends(toggled, cfg.shapes)[backbone_layers(cfg) :]:
        having = "without" if any(layer.batch_norm for layer in cfg.layers) else "with"
        remedy = f"It fits the same convs {having} batch norm: give the cfg that it was trained with."
    elif size in ends[1:]:
        remedy = (
            f"It holds just the first {ends.index(size)} layers. To import a backbone, end a copy of the cfg there."
        )
    elif size < ends[-1]:
        remedy = "It is cut off, or belongs to another cfg. Copy it again, or give the cfg that it was trained with."
    else:
        remedy = "It is too long, so it belongs to another network. Give the cfg that it was trained with."
    raise YoloError(f"{path}: has the wrong length: {size:,} bytes, where {cfg.path} needs {ends[-1]:,}. {remedy}")


def backbone_layers(cfg: Cfg) -> int:
    """How many layers a backbone-only file holds. Under a detector's cfg that is known only for the paper's network."""
    if not cfg.detection:
        return cfg.convs
    convs = sum(layer.kind == "conv" for layer in cfg.layers[:_PAPER_BACKBONE])
    return _PAPER_BACKBONE if convs == 20 and cfg.convs >= _PAPER_BACKBONE else len(cfg.layers)


def read_layers(path: Path, header: Header, cfg: Cfg, count: int) -> Iterator[Arrays]:
    """The arrays of those of the first `count` layers that have any, as views of the file where possible."""
    values, start = np.memmap(path, "<f4", "r", header.length), 0
    for number, (layer, shape) in enumerate(zip(cfg.layers[:count], cfg.shapes), 1):
        arrays: Arrays = {}
        for name, dimensions in array_shapes(layer, shape).items():
            flat = values[start : (start := start + math.prod(dimensions))]
            least, most = flat.min(), flat.max()
            if not np.isfinite([least, most]).all() or (name == "variance" and least < 0):
                raise YoloError(
                    f"{path}: layer {number} holds NaN, infinity or a negative variance. Its training diverged, "
                    "it is damaged, or it belongs to another cfg. Give other weights."
                )
            transposed = header.transposed and layer.kind == "connected"
            arrays[name] = flat.reshape(dimensions[::-1]).T if transposed else flat.reshape(dimensions)
        if layer.batch_norm:
            arrays["gain"] = arrays.pop("scale") / (np.sqrt(arrays["variance"]) + _DARKNET_EPSILON)
        if arrays:
            yield arrays
