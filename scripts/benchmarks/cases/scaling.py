"""Work with no peer: the other commands, and how time and memory grow with the input."""

from collections.abc import Iterator
from typing import Any

from benchmarks.bench import Bench
from benchmarks.race import Side, race, yolov1
from benchmarks.table import Row, alone, growth

_MOST_TIME = 12
_FLAT_MEMORY = 1.1


def commands(bench: Bench) -> Iterator[Row]:
    count = bench.size(100, 4)
    for classes in 3, 80:
        data, weights = bench.dataset(count, classes)["data"], _small_model(bench, classes)["weights"]
        sides = [
            yolov1(f"`check`, {count} photos", "check", data),
            yolov1(f"`eval`, {count} photos, a tiny model", "eval", "--weights", weights, "--data", data),
        ]
        if classes == 80:
            sides.append(
                yolov1("`export`, a tiny model", "export", "--weights", weights, "--out", "onnx/tiny.onnx", out="onnx")
            )
        race(bench, sides, rounds=1, warm_up=False)
        for side in sides:
            yield alone(f"whole command, {classes} classes", side)


def tenfold(bench: Bench) -> Iterator[Row]:
    """Through the Python API and on a tiny model, so that neither start-up nor the network hides any growth."""
    model = _small_model(bench, 80)

    def folder(count: int) -> tuple[str, dict[str, Any]]:
        return "ours:predict", model | {"source": bench.dataset(count)["images"], "out": "predictions"}

    def video(count: int) -> tuple[str, dict[str, Any]]:
        source = bench.make("inputs.data:video", frames=count, voc=bench.voc)
        return "ours:predict", model | {"source": source, "out": "predictions"}

    def detections(count: int) -> tuple[str, dict[str, Any]]:
        data = bench.make("inputs.scoring:generated", images=count // 100, classes=80, each=100)
        return "ours_labels:evaluate", data["files"]

    def labels(count: int) -> tuple[str, dict[str, Any]]:
        source = bench.make("inputs.data:voc_labels", images=count, classes=20)
        return "ours_labels:convert", {"source": source, "out": "converted"}

    for work, unit, count, make, memory in (
        ("`predict()` on a folder", "photos", bench.size(50, 2), folder, _FLAT_MEMORY),
        ("`predict()` on a video", "frames", bench.size(30, 2), video, _FLAT_MEMORY),
        ("`evaluate()` on saved detections", "detections", bench.size(30_000, 200), detections, None),
        ("`convert_annotations()`", "files", bench.size(1000, 2), labels, None),
    ):
        large, small = (Side(f"{number:,} {unit}", *make(number)) for number in (10 * count, count))
        race(bench, [large, small], rounds=3)
        yield growth(work, large, small, _MOST_TIME, memory)


def _small_model(bench: Bench, classes: int) -> dict[str, Any]:
    photos = bench.sample_photos()
    return bench.make("inputs.models:resnet", photos=photos, backbone="resnet10t", side=64, classes=classes)[
        "arguments"
    ]
