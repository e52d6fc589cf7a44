"""Build the ONNX graph, and quantise it."""

import logging
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from yolov1_cli.model.card import KEY, Card
from yolov1_cli.model.folding import fold_batch_norm
from yolov1_cli.model.network import Network
from yolov1_cli.runners.onnx import INPUT, OUTPUTS, PRECISION_KEY, import_extra
from yolov1_cli.runners.pytorch import EndToEnd, unfuse_attention

_OPSET = 20
_LAYERS = ("Conv", "Gemm", "MatMul")
# What lies between the layers of a convolutional network, so that its maps stay in 8 bits from one to the next.
_BETWEEN = ("Relu", "LeakyRelu", "Clip", "Sigmoid", "Mul", "Add", "Concat", "MaxPool", "AveragePool", "Resize")
# Without VNNI, x86 adds pairs of products in 16 bits and saturates. Weights of 7 bits cannot reach that limit.
_WEIGHTS = {"per_channel": True, "reduce_range": True}
_LARGEST_WEIGHT = 64


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter and the quantiser talk of their own workings, and would give the root logger a handler to do so."""
    level, handler = logging.root.manager.disable, logging.NullHandler()
    logging.root.addHandler(handler)
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)
        logging.root.removeHandler(handler)


@_quiet()
def write_graph(network: Network, card: Card, precision: str, path: Path) -> None:
    """Save the float32 graph, labelled with the `precision` that it is to end in. This changes `network`."""
    fold_batch_norm(network)
    unfuse_attention(network)
    example = torch.zeros(2, *network.sizing.shape, dtype=torch.uint8)  # a batch of 1 would stick
    program = torch.onnx.export(
        EndToEnd(network),
        (example,),
        input_names=[INPUT],
        output_names=OUTPUTS,
        dynamic_shapes=({0: "batch"},),
        opset_version=_OPSET,
        verbose=False,
    )
    assert program
    graph = program.model.graph
    for part in graph, *graph:
        part.metadata_props.clear()  # stack traces, with this machine's paths
    program.model.metadata_props.update({KEY: card.model_dump_json(), PRECISION_KEY: precision})
    import_extra("onnx").save(program.model_proto, path, format="protobuf")


def _float_nodes(model: Any) -> list[str]:
    """Normalisation, before the first layer; and the last layer and decoding, since 8 bits cannot place a box."""
    nodes = model.graph.node
    layers = [index for index, node in enumerate(nodes) if node.op_type in _LAYERS]
    names = [node.name for node in (*nodes[: layers[0]], *nodes[layers[-1] :])]
    return [*names, f"{nodes[layers[-1]].name}_MatMul"]  # dynamic quantisation renames a Gemm


def round_kernels(weight: np.ndarray) -> np.ndarray:
    """Move (filters, channels, height, width) weights to the quantiser's steps, keeping the sum of each kernel.

    Rounded one by one, the weights of an edge filter no longer cancel, and it answers to plain brightness.
    """
    step = np.abs(weight).max(axis=(1, 2, 3), keepdims=True).clip(min=1e-30) / _LARGEST_WEIGHT
    totals = (weight / step).reshape(*weight.shape[:2], -1).cumsum(axis=2, dtype=np.float64).round()
    return (np.diff(totals, prepend=0).reshape(weight.shape) * step).astype(np.float32)


def _round_convs(source: Path) -> list[str]:
    """Rewrite a float32 file with the kernels that will be quantised rounded. Returns the nodes that stay float."""
    onnx = import_extra("onnx")
    model = onnx.load(source)
    kept = _float_nodes(model)
    names = {node.input[1] for node in model.graph.node if node.op_type == "Conv" and node.name not in kept}
    for tensor in model.graph.initializer:
        if tensor.name in names and len(tensor.dims) == 4:
            rounded = round_kernels(onnx.numpy_helper.to_array(tensor))
            tensor.CopyFrom(onnx.numpy_helper.from_array(rounded, tensor.name))
    onnx.save(model, source)
    return kept


@_quiet()
def quantise_static(source: Path, target: Path, batches: Iterable[np.ndarray]) -> None:
    """QDQ, with the range of each map measured on (N, H, W, 3) uint8 `batches`. This changes `source`."""
    kept = _round_convs(source)
    tools, feeds = import_extra("onnxruntime.quantization"), ({INPUT: batch} for batch in batches)
    tools.quantize_static(
        source,
        target,
        SimpleNamespace(get_next=lambda: next(feeds, None)),
        op_types_to_quantize=[*_LAYERS, *_BETWEEN],
        nodes_to_exclude=kept,
        activation_type=tools.QuantType.QUInt8,
        **_WEIGHTS,
    )


@_quiet()
def quantise_dynamic(source: Path, target: Path) -> None:
    """Only the products with weight matrices. A transformer's ranges vary too much to be fixed in advance."""
    tools, kept = import_extra("onnxruntime.quantization"), _float_nodes(import_extra("onnx").load(source))
    tools.quantize_dynamic(source, target, ["MatMul"], nodes_to_exclude=kept, **_WEIGHTS)
