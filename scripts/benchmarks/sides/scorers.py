"""The COCO scorers, which share one interface."""

from importlib import import_module

from benchmarks.worker import Work

_HOMES = {  # the modules of `COCO` and of the scorer, and the scorer's name
    "pycocotools": ("pycocotools.coco", "pycocotools.cocoeval", "COCOeval"),
    "faster-coco-eval": ("faster_coco_eval", "faster_coco_eval", "COCOeval_faster"),
    "hotcoco": ("hotcoco", "hotcoco", "COCOeval"),
}


def score(package: str, truth: str, detections: str) -> Work:
    reader, home, name = _HOMES[package]
    scorer = getattr(import_module(home), name)
    labels = import_module(reader).COCO(truth)
    found = labels.loadRes(detections)

    def work() -> list[float]:
        run = scorer(labels, found, "bbox")
        run.evaluate()
        run.accumulate()
        run.summarize()
        return list(map(float, run.stats))

    return work
