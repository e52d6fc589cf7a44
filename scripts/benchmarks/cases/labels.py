"""Work that needs no network: help, scoring and conversion."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.bench import Bench
from benchmarks.race import Side, program, race, yolov1
from benchmarks.table import Row, versus

_SCORERS = ("pycocotools", "faster-coco-eval", "hotcoco")
_TOLERANCE = 2e-6


def help_text(bench: Bench) -> Iterator[Row]:
    ours, torch = yolov1("", "--help"), program("`import torch`", [sys.executable, "-c", "import torch"])
    race(bench, [ours, torch], rounds=5)
    yield versus("`--help`", ours, torch, at_least=4)


def score(bench: Bench) -> Iterator[Row]:
    """Scoring alone, of data in memory."""
    small = bench.make("inputs.scoring:generated", images=bench.size(100, 10), classes=3)
    wide = bench.make("inputs.scoring:generated", images=bench.size(500, 10), classes=80)
    for data, targets in (_main_set(bench), {"pycocotools": 20, "faster-coco-eval": 2}), (small, {}), (wide, {}):
        ours, peers = Side("", "ours_labels:score", data["files"]), _scorers(data)
        race(bench, [ours, *peers], rounds=3)
        for peer in peers:
            yield versus(f"COCO scoring, {data['title']}", ours, peer, _same_figures, targets.get(peer.name))


def evaluate(bench: Bench) -> Iterator[Row]:
    """The whole command. The peers read COCO files, and so do we; then we read the VOC files that those came from."""
    data = _main_set(bench)
    inputs = {name: files for name, files in (("COCO files", data["files"]), ("VOC files", data.get("voc"))) if files}
    ours = [
        yolov1(name, "eval", "--data", files["truth"], "--detections", files["detections"], "--json")
        for name, files in inputs.items()
    ]
    peers = [peer.as_script(bench) for peer in _scorers(data)]
    race(bench, [*ours, *peers], rounds=3)

    def check(own: str, theirs: str) -> tuple[bool, str]:
        return _same_figures(list(json.loads(own)["coco"].values()), json.loads(theirs))

    for own, peer in [*((side, peers[0]) for side in ours), *((ours[0], peer) for peer in peers[1:])]:
        target = 5 if peer is peers[0] else None
        yield versus(f"`eval --detections`, whole command, {data['title']}", own, peer, check, target)


def convert(bench: Bench) -> Iterator[Row]:
    """Neither side places images, since globox cannot."""
    small = bench.make("inputs.data:voc_labels", images=bench.size(100, 5), classes=3)
    large = bench.voc / "VOC2007" if bench.voc and not bench.quick else None
    large = large or bench.make("inputs.data:voc_labels", images=bench.size(10_000, 20), classes=20)

    def check(*_: str) -> tuple[bool, str]:
        own, theirs = _boxes(bench.folder / "ours", 0), _boxes(bench.folder / "globox", 1)
        same = (own & theirs).total()
        return same >= 0.999 * max(own.total(), theirs.total()), f"{same:,} of {theirs.total():,} boxes the same"

    for source, target in (large, 2), (small, None):
        xml = bench.folder / source / "Annotations"
        ours = yolov1("", "convert-annotations", source, "ours", "--to", "coco", "--images", "none", out="ours")
        options = ["--format", "pascalvoc", "--save_fmt", "coco", "--coco_auto_ids"]
        words = [bench.peers.with_name("globox"), "--quiet", "convert", xml, "globox/coco.json", *options]
        peer = program("globox", words, "globox", "globox")
        race(bench, [ours, peer], rounds=5)
        name = "VOC2007" if isinstance(source, Path) else "generated VOC"
        yield versus(f"{name} to COCO, whole command, {len(list(xml.iterdir())):,} files", ours, peer, check, target)


def _main_set(bench: Bench) -> dict[str, Any]:
    if bench.scoring:
        return bench.make("inputs.scoring:from_voc", folder=bench.scoring, limit=100 if bench.quick else None)
    return bench.make("inputs.scoring:generated", images=bench.size(5000, 50), classes=20)


def _scorers(data: dict[str, Any]) -> list[Side]:
    return [Side(name, "scorers:score", {"package": name, **data["files"]}, name) for name in _SCORERS]


def _same_figures(ours: list[float], theirs: list[float]) -> tuple[bool, str]:
    gap = max(abs(own - other) for own, other in zip(ours, theirs[:12], strict=True))
    return gap <= _TOLERANCE, f"AP {ours[0]:.4f}, 12 figures within {gap:.0e}"


def _boxes(folder: Path, origin: int) -> Counter[tuple[Any, ...]]:
    """Every box in a folder's COCO files. globox keeps VOC's `origin` of 1 for the top-left corner."""
    boxes: Counter[tuple[Any, ...]] = Counter()
    for path in folder.rglob("*.json"):
        document = json.loads(path.read_bytes())
        images = {image["id"]: image["file_name"] for image in document["images"]}
        names = {category["id"]: category["name"] for category in document["categories"]}
        for item in document["annotations"]:
            x, y, width, height = item["bbox"]
            boxes[
                images[item["image_id"]], names[item["category_id"]], x - origin, y - origin, x + width, y + height
            ] += 1
    return boxes
