"""Our scoring and conversion, through the Python API."""

from benchmarks.sides.command import into_empty
from benchmarks.worker import Work
from yolov1_cli import annotations, evaluation, metrics


def score(truth: str, detections: str) -> Work:
    """This scores by the VOC rules too, which the peers do not."""
    dataset = annotations.load_dataset(truth)
    [(split, samples)] = dataset.splits.items()
    found = metrics.read_detections(detections, dataset, split, samples)
    return lambda: list(metrics.score(samples, found, dataset.classes).coco.values())


def evaluate(truth: str, detections: str) -> Work:
    return lambda: evaluation.evaluate(detections=detections, data=truth).scores.map


def convert(source: str, out: str) -> Work:
    return into_empty(out, lambda: annotations.convert_annotations(source, out, "coco", images="none").splits)
