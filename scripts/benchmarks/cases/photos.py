"""Prediction with pictures saved, against Ultralytics YOLO11n."""

from collections.abc import Iterator
from typing import Any

from benchmarks.bench import Bench
from benchmarks.cases.networks import VGA
from benchmarks.race import Side, race, yolov1
from benchmarks.table import Check, Row, versus

_TWELVE_MEGAPIXELS = (4000, 3000)
_OUT = "predictions"
_FAIR_SAMPLE = 100  # photos, over which the two numbers of boxes must be within a factor of two


def photo(bench: Bench) -> Iterator[Row]:
    """The Python API, with the model loaded and warm."""
    for name, size in ("VGA", VGA), ("12-megapixel", _TWELVE_MEGAPIXELS):
        data = bench.dataset(bench.size(4, 2), size=size)
        for work, function, source, repeats in (
            (f"`Detector.predict`, one {name} photo", "predict_one", {"image": data["first"]}, 5),
            (f"`predict()`, a few {name} photos, saved", "predict", {"source": data["images"], "out": _OUT}, 1),
        ):
            ours, theirs = _models(bench)
            own = Side(_cost(ours), f"ours:{function}", ours["arguments"] | source)
            peer = Side(_peer_name(theirs), f"yolo11:{function}", theirs["arguments"] | source, "ultralytics")
            race(bench, [own, peer], rounds=3, repeats=repeats)
            yield versus(work, own, peer, _box_counts)


def folder(bench: Bench) -> Iterator[Row]:
    """Whole commands. The single photo goes first, and so warms the disk cache for the folder."""
    count = bench.size(500, 4)
    data = bench.dataset(count)
    for work, source, pictures in ("one photo", data["first"], 1), (f"{count} photos", data["images"], count):
        own, own_onnx, peer, peer_onnx = sides = _commands(bench, source)
        race(bench, sides, rounds=2, warm_up=pictures == 1)
        target = 2 if pictures > 1 else None
        for ours, theirs, goal in (own, peer, target), (own_onnx, peer, target), (own_onnx, peer_onnx, None):
            check = _same_output(bench, ours, theirs, pictures)
            yield versus(f"`predict`, whole command, {work}, saved", ours, theirs, check, goal)


def _models(bench: Bench) -> tuple[dict[str, Any], dict[str, Any]]:
    """Both have 80 classes and random weights, with a threshold that leaves about three boxes a photo."""
    sample = bench.sample_photos()
    ours = bench.make("inputs.models:resnet", photos=sample)
    if "ultralytics" not in bench.versions["peers"]:
        return ours, {"arguments": {}, "gflop": None}
    theirs = bench.make("sides.yolo11:build", peer=True, photos=sample)
    if ours["gflop"] < theirs["gflop"]:
        raise ValueError(f"our model has {_cost(ours)}, fewer than the peer's {_cost(theirs)}")
    return ours, theirs


def _commands(bench: Bench, source: str) -> list[Side]:
    ours, theirs = _models(bench)
    weights, conf = ours["arguments"]["weights"], ours["arguments"]["conf"]
    files = {"safetensors": weights, "ONNX": bench.make("inputs.models:exported", weights=weights)}
    sides = [
        yolov1(
            f"{_cost(ours)}, {kind}",
            *("predict", source, "--weights", file, "--conf", conf, "--device", "cpu", "--format", "yolo"),
            *("--out", kind),
            out=kind,
        )
        for kind, file in files.items()
    ]
    for name, kind in (_peer_name(theirs), "pt"), ("YOLO11n, its own ONNX export", "onnx"):
        arguments = theirs["arguments"] | {"weights": f"yolo11n.{kind}", "source": source, "out": f"yolo11n-{kind}"}
        sides.append(Side(name, "yolo11:predict", arguments, "ultralytics").as_script(bench))
    return sides


def _cost(model: dict[str, Any]) -> str:
    return f"{model['gflop']:.2f} GFLOP"


def _peer_name(model: dict[str, Any]) -> str:
    return "YOLO11n" + (f", {_cost(model)}" if model["gflop"] else "")


def _same_output(bench: Bench, ours: Side, theirs: Side, count: int) -> Check:
    """The models differ, so only the amount of output can agree. Both write YOLO text: a line a box."""

    def check(*_: str) -> tuple[bool, str]:
        folders = [bench.folder / side.arguments["out"] for side in (ours, theirs)]
        pictures = [len(list(folder.glob("*.jpg"))) for folder in folders]
        boxes = [sum(path.read_text().count("\n") for path in folder.rglob("[0-9]*.txt")) for folder in folders]
        alike = count < _FAIR_SAMPLE or max(boxes) <= 2 * min(boxes)
        note = "{} and {} pictures, with {:,} and {:,} boxes".format(*pictures, *boxes)
        return pictures == [count, count] and alike, note

    return check


def _box_counts(ours: list[Any] | int, theirs: int) -> tuple[bool, str]:
    """Only reported: on so few photos, two random networks need not find alike."""
    return True, f"{len(ours) if isinstance(ours, list) else ours} and {theirs} boxes"
