"""Run an exported file with onnxruntime, on the CPU."""

import os
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from yolov1_cli.errors import YoloError
from yolov1_cli.model.card import parse_card, sizing_of

INPUT, OUTPUTS = "images", ["boxes", "scores"]
PRECISION_KEY = "precision"  # in the file's metadata: fp32 or int8


def import_extra(name: str) -> ModuleType:
    """A module of the `onnx` extra. onnxruntime is imported nowhere else, since its switch must be set first."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise YoloError(
            f"ONNX needs yolov1's `onnx` extra, and {error.name} is not installed. "
            "Install it with `pip install onnx onnxscript onnxruntime`."
        ) from error


def _open(path: Path) -> Any:
    runtime = import_extra("onnxruntime")
    options = runtime.SessionOptions()
    options.log_severity_level = 4  # failures arrive as exceptions
    options.add_session_config_entry("session.force_spinning_stop", "1")  # between calls, the cores decode and draw
    if (threads := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():  # as PyTorch does
        options.intra_op_num_threads = int(threads)
    try:
        return runtime.InferenceSession(path, options, ["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:  # onnxruntime's errors share no narrower base
        reason = str(error).strip().rpartition(":")[2].strip(" .")
        raise YoloError(
            f"{path}: is cut off, or is not an ONNX file that onnxruntime can run ({reason}). "
            "Copy it again, or give a file that `yolov1 export` wrote."
        ) from error


class OnnxRunner:
    device = "cpu"
    batch_size = 1  # dynamic INT8 takes its scales from the whole batch, so neighbours would change an image's scores

    def __init__(self, path: Path, device: str | None = None, precision: str | None = None) -> None:
        if device not in (None, self.device):
            raise YoloError(f"{path}: an ONNX file runs on the CPU. Leave out --device, or give the safetensors file.")
        self._session = _open(path)
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.card, self.precision = parse_card(metadata, path, "export"), metadata.get(PRECISION_KEY, "fp32")
        sizing, ends = sizing_of(self.card.model), [*self._session.get_inputs(), *self._session.get_outputs()]
        expected = zip([INPUT, *OUTPUTS], [[sizing.width, 3], [4], [len(self.card.classes)]])
        if [(end.name, end.shape[2:]) for end in ends] != list(expected):
            raise YoloError(
                f"{path}: its inputs and outputs do not fit the network that it describes. Export it again."
            )
        if precision not in (None, self.precision):
            raise YoloError(f"{path}: was exported in {self.precision}, which is fixed. Leave out --precision.")

    def __call__(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        boxes, scores = self._session.run(OUTPUTS, {INPUT: pixels})
        return boxes, scores
