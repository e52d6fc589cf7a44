"""A whole export: weights in, one checked ONNX file out."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from yolov1_cli.annotations import Sample
from yolov1_cli.detector import is_onnx
from yolov1_cli.errors import Progress, Tick, YoloError, log, no_progress
from yolov1_cli.exporting.agreement import Difference, answers, difference
from yolov1_cli.exporting.graph import quantise_dynamic, quantise_static, write_graph
from yolov1_cli.exporting.pictures import read_pictures, seeded_pictures, training_images
from yolov1_cli.files import atomic_file, writing
from yolov1_cli.images import Sizing
from yolov1_cli.model.card import Card
from yolov1_cli.model.network import Network
from yolov1_cli.model.weights import load_weights
from yolov1_cli.runners.onnx import OnnxRunner, import_extra
from yolov1_cli.runs import BUNDLED, find_weights

_CALIBRATION_IMAGES = 64
_CHECK_IMAGES = 6
_MAX_BYTES = 2_100_000_000  # protobuf stops at 2 GiB


@dataclass(frozen=True, slots=True)
class Exported:
    file: Path
    weights: Path
    bytes: int
    precision: str  # fp32 or int8
    quantisation: str | None  # static or dynamic
    checked_on: str  # training images or seeded images
    difference: Difference  # from the PyTorch model


def export(
    weights: str | Path | None = None,
    *,
    int8: bool = False,
    data: str | Path | None = None,
    out: str | Path | None = None,
    force: bool = False,
    progress: Progress = no_progress,
) -> Exported:
    """Write `weights` (by default the latest run's) as an ONNX file, by default beside them or, if bundled, here.

    `int8` calibrates a convolutional network on the training images of `data`, else of the run. A file that
    disagrees with the PyTorch model raises YoloError and is not kept.
    """
    path = find_weights(weights)
    folder = Path() if path == BUNDLED else path.parent
    target = Path(out) if out else folder / f"{path.stem}{'-int8' if int8 else ''}.onnx"
    _check_paths(path, target, force)
    for name in "onnxruntime", "onnx", "onnxscript":
        import_extra(name)
    network, card = load_weights(path)
    if (size := path.stat().st_size) > _MAX_BYTES:
        raise YoloError(f"{path}: {size:,} bytes is past the {_MAX_BYTES:,} of one ONNX file. Train a smaller network.")
    precision = "int8" if int8 else "fp32"
    method = ("dynamic" if getattr(network.backbone, "is_transformer", False) else "static") if int8 else None
    samples = training_images(path, Path(data) if data else None, progress) if int8 or data else []
    if method == "static" and not samples:
        raise YoloError(f"{path}: INT8 is calibrated on training images, and its own are not at hand. Add --data PATH.")

    # From the far end, so that they are not among the calibration images unless there are few.
    sizing, checked = network.sizing, samples[-_CHECK_IMAGES:]
    pixels = np.concatenate([*read_pictures(checked, sizing)]) if samples else seeded_pictures(_CHECK_IMAGES, sizing)
    expected = answers(network, pixels)
    if not all(np.isfinite(values).all() for values in expected):
        raise YoloError(f"{path}: gives NaN or infinity, so its training diverged. Export other weights.")
    with writing(target):
        target.parent.mkdir(parents=True, exist_ok=True)
    with atomic_file(target) as scratch:
        log.info(f"Exporting {path} in {precision}")
        try:
            _write(network, card, method, _calibration(samples, sizing, progress), scratch)
        except torch.onnx.OnnxExporterError as error:
            raise YoloError(
                f"{path}: PyTorch cannot export {card.model.backbone} to ONNX ({type(error).__name__}). "
                "Use the weights as they are, or train another backbone."
            ) from error
        gap = difference(OnnxRunner(scratch), pixels, expected)
        if not gap.is_within(precision):
            remedy = "Export it without --int8" if int8 else "Upgrade torch, onnxscript and onnxruntime"
            raise YoloError(f"{path}: the export disagrees with PyTorch ({gap}), so it was not kept. {remedy}.")
    checked_on = "training images" if samples else "seeded images"
    return Exported(target, path, target.stat().st_size, precision, method, checked_on, gap)


def _check_paths(weights: Path, target: Path, force: bool) -> None:
    if is_onnx(weights):
        raise YoloError(f"{weights}: is an ONNX file already. Give the weights that it was made from.")
    with writing(target):
        if target.is_dir() or not is_onnx(target):
            raise YoloError(f"{target}: --out names the file to write. Give a name that ends in .onnx.")
        if target.exists() and not force:
            raise YoloError(f"{target}: exists. Choose another --out, or add --force to overwrite it.")


def _calibration(samples: list[Sample], sizing: Sizing, progress: Progress) -> Iterator[np.ndarray]:
    chosen = samples[:_CALIBRATION_IMAGES]
    for done, pixels in enumerate(read_pictures(chosen, sizing), 1):
        yield pixels
        progress(Tick("calibrating", done, len(chosen)))


def _write(network: Network, card: Card, method: str | None, batches: Iterator[np.ndarray], path: Path) -> None:
    if method is None:
        write_graph(network, card, "fp32", path)
        return
    with TemporaryDirectory() as folder:
        source = Path(folder, "float.onnx")
        write_graph(network, card, "int8", source)
        quantise_static(source, path, batches) if method == "static" else quantise_dynamic(source, path)
