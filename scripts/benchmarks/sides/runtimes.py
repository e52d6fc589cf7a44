"""Our ONNX files in other runtimes, with the few lines of OpenCV that a user would put around them."""

import os
import sys
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from benchmarks.worker import Work

# From (1, H, W, 3) uint8 RGB to (1, K, 4) corners in 0..1 and (1, K, C) scores.
Network = Callable[[np.ndarray], Sequence[np.ndarray]]
_IOU = 0.5


def end_to_end(network: Network, side: int, image: str, conf: float) -> Work:
    """From a file to rows of a label and four pixel corners."""

    def work() -> list[list[float]]:
        rgb = cv2.imread(image, cv2.IMREAD_COLOR_RGB)
        assert rgb is not None
        boxes, scores = (output[0] for output in network(cv2.resize(rgb, (side, side))[None]))
        boxes, labels = boxes * np.tile(rgb.shape[1::-1], 2), scores.argmax(axis=1)
        sized = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
        kept = cv2.dnn.NMSBoxesBatched(sized.tolist(), scores.max(axis=1).tolist(), labels.tolist(), conf, _IOU)
        return np.column_stack([labels, boxes.clip(0, np.tile(rgb.shape[1::-1], 2))])[list(kept)].tolist()

    return work


def onnxruntime(weights: str, image: str, conf: float) -> Work:
    import onnxruntime  # type: ignore[import-untyped]

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
    session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
    [entry] = session.get_inputs()
    return end_to_end(lambda pixels: session.run(None, {entry.name: pixels}), entry.shape[1], image, conf)


def openvino(weights: str, image: str, conf: float) -> Work:
    """Compiled for latency and a batch of one."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # OpenVINO then uses a silent stand-in
    import openvino  # type: ignore[import-not-found]

    core = openvino.Core()
    model = core.read_model(weights)
    side = model.input().partial_shape[1].get_length()
    model.reshape([1, side, side, 3])
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": int(os.environ["OMP_NUM_THREADS"])}
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return end_to_end(lambda pixels: request.infer(pixels).to_tuple(), side, image, conf)
