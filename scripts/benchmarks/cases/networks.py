"""The paper's network on one image, and training."""

from collections.abc import Iterator
from typing import Any

from benchmarks.bench import Bench
from benchmarks.race import Side, race
from benchmarks.table import Row, versus

VGA = (640, 480)
_COMPARED, _AGREEING, _SAME_IOU = 10, 8, 0.8  # near ties among random scores can turn with the precision
_LOSS_TOLERANCE = 0.05
_BATCH = 16


def paper(bench: Bench) -> Iterator[Row]:
    model, _ = _paper_model(bench)
    ours = Side("`Detector.predict`", "ours:predict_one", model)
    darknet = Side("Darknet, network alone", "darknet:predict_one", model | {"executable": bench.darknet})
    darknet.skipped = "" if bench.darknet else "no --darknet"
    plain = _plain(model)
    race(bench, [ours, plain, darknet], rounds=3, repeats=3)
    yield versus(_title(bench), ours, plain, _same_boxes, 3)
    yield versus(_title(bench), ours, darknet, _same_boxes, 10)

    exported = model | {"weights": bench.make("inputs.models:exported", weights=model["weights"])}
    ours = Side("`Detector.predict`", "ours:predict_one", model)
    onnx = Side("`Detector.predict` on its ONNX file", "ours:predict_one", exported)
    openvino = Side("OpenVINO, its default precision", "runtimes:openvino", exported, "openvino")
    race(bench, [ours, onnx, openvino], rounds=3, repeats=3)
    yield versus(_title(bench), ours, openvino, _same_boxes)
    yield versus(_title(bench), onnx, openvino, _same_boxes)


def int8(bench: Bench) -> Iterator[Row]:
    model, data = _paper_model(bench)
    exported = model | {"weights": bench.make("inputs.models:exported", weights=model["weights"])}
    quantised = model | {"weights": bench.make("inputs.models:exported", weights=model["weights"], calibration=data)}
    ours = Side("`Detector.predict` on its INT8 file", "ours:predict_one", quantised)
    targets = {
        _plain(model): 6,
        Side("onnxruntime, float32", "runtimes:onnxruntime", exported, "onnxruntime"): 3,
        Side("OpenVINO, the INT8 file", "runtimes:openvino", quantised, "openvino"): None,
    }
    race(bench, [ours, *targets], rounds=3, repeats=3)
    for peer, target in targets.items():
        yield versus(_title(bench), ours, peer, _same_boxes, target)


def train(bench: Bench) -> Iterator[Row]:
    """One epoch, so every image is decoded. Both sides start from the same weights and see the same batches."""
    batch, side = bench.size(_BATCH, 2), bench.size(448, 64)
    images = 2 * batch
    settings: dict[str, dict[str, Any]] = {
        "data": {"path": bench.dataset(images, classes=20)["data"], "val": "none"},
        "model": {"backbone": "resnet18", "pretrained": False, "layers": [4], "input_size": side, "grid": side // 32},
        "train": {"epochs": 1, "batch": batch, "freeze": 0, "optimizer": "adamw", "weight_decay": 0, "lr": 1e-4},
    }
    settings["train"] |= {"workers": bench.threads // 8, "warmup": 0, "clip": 0}
    flat = {f"{section}.{key}": value for section, values in settings.items() for key, value in values.items()}
    ours = Side("", "training:ours", {"settings": flat})
    plain = Side("a plain float32 PyTorch loop", "training:plain", {"settings": flat})
    race(bench, [ours, plain], rounds=3)

    def check(own: float, theirs: float) -> tuple[bool, str]:
        return abs(own / theirs - 1) < _LOSS_TOLERANCE, f"mean loss {own:.3f} and {theirs:.3f}"

    yield versus(f"training ResNet-18 at {side}, {images} images in batches of {batch}", ours, plain, check, 2.5)


def _title(bench: Bench) -> str:
    return ("Fast YOLO's convs" if bench.quick else "the paper's network") + ", one VGA photo"


def _paper_model(bench: Bench) -> tuple[dict[str, Any], str]:
    """The arguments that every side takes, and a dataset to calibrate on."""
    data = bench.dataset(bench.size(8, 2), classes=20, size=VGA)
    return bench.make("inputs.models:paper", quick=bench.quick, image=data["first"]), data["data"]


def _plain(model: dict[str, Any]) -> Side:
    return Side("plain float32 PyTorch", "plain_torch:predict_one", model)


def _same_boxes(ours: list[list[float]], theirs: list[list[float]]) -> tuple[bool, str]:
    """Answers are rows of a label and four corners, ours best first."""
    from numpy import array

    from yolov1_cli.boxes import iou

    own, other = array(ours).reshape(-1, 5)[:_COMPARED, None], array(theirs).reshape(-1, 5)
    found = ((own[..., 0] == other[:, 0]) & (iou(own[..., 1:], other[:, 1:]) > _SAME_IOU)).any(axis=1).sum()
    return bool(found >= _AGREEING), f"they find {found} of our best {_COMPARED} boxes"
