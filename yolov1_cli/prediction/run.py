"""A whole prediction: sources in, a folder of pictures and detections out."""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from yolov1_cli.errors import Progress, log, no_progress
from yolov1_cli.files import check_vacant, output_folder
from yolov1_cli.metrics import detection_record, detection_writer
from yolov1_cli.prediction.pipeline import Found, Pipeline
from yolov1_cli.prediction.sources import Source, check_outside, find_sources

if TYPE_CHECKING:
    from yolov1_cli.detector import Detector


@dataclass(slots=True)
class Summary:
    """What a prediction did."""

    folder: Path
    images: int = 0
    frames: int = 0
    detections: int = 0
    seconds: float = 0.0  # after the model was loaded
    failed: list[str] = field(default_factory=list)  # the sources that did not decode

    def __str__(self) -> str:
        counts = {"image": self.images, "frame": self.frames}
        done = " and ".join(_counted(number, noun) for noun, number in counts.items() if number) or "0 images"
        rate = (self.images + self.frames) / self.seconds
        return f"{_counted(self.detections, 'detection')} in {done}, {rate:.1f} a second. Saved in {self.folder}"


def predict(
    sources: str | Path | int | Sequence[str | Path | int],
    weights: "str | Path | Detector | None" = None,
    *,
    conf: float | None = None,
    iou: float | None = None,
    format: str = "json",
    out: str | Path | None = None,
    force: bool = False,
    device: str | None = None,
    precision: str | None = None,
    pictures: bool = True,
    on_result: Callable[[dict[str, Any]], None] | None = None,
    progress: Progress = no_progress,
) -> Summary:
    """Detect objects in files, folders, globs and cameras, and save them in `out` or a new folder of `runs/predict`.

    `weights` may be a loaded detector. `on_result` gets the JSON record of each image or frame, in order. A source
    that does not decode is logged, skipped and listed in the summary. On Ctrl-C the results so far are saved as
    complete files before KeyboardInterrupt goes on.
    """
    found = find_sources([sources] if isinstance(sources, str | Path | int) else sources)
    if out is not None:
        out = Path(out)
        check_outside(found, out)
        check_vacant(out, force)
    detector = _load(weights, device, precision) if isinstance(weights, str | Path | None) else weights
    summary = Summary(output_folder(out, "predict", force))
    start = time.perf_counter()
    with detection_writer(format, summary.folder, detector.classes) as write:
        pipeline = Pipeline(detector, conf, iou, summary.folder, pictures, write, progress, summary.failed)
        try:
            _consume(_stream(pipeline, found), summary, detector.classes, on_result)
        finally:  # Ctrl-C is the usual end of a camera
            summary.seconds = time.perf_counter() - start
            log.info(summary)
    return summary


def _load(weights: str | Path | None, device: str | None, precision: str | None) -> "Detector":
    """Imports torch, so it waits until the paths are known to be right."""
    from yolov1_cli.runs import find_weights

    path = find_weights(weights)
    from yolov1_cli.detector import Detector

    return Detector.load(path, device, precision)


def _stream(pipeline: Pipeline, sources: Sequence[Source]) -> Generator[Found, None, None]:
    for moving, group in groupby(sources, lambda source: source.moving):
        if moving:
            for source in group:
                yield from pipeline.video(source)
        else:
            yield from pipeline.images(list(group))


def _consume(
    stream: Generator[Found, None, None],
    summary: Summary,
    classes: Sequence[str],
    on_result: Callable[[dict[str, Any]], None] | None,
) -> None:
    with closing(stream):
        for item, detections in stream:
            summary.images += item.frame is None
            summary.frames += item.frame is not None
            summary.detections += len(detections)
            if on_result:
                on_result(detection_record(str(item.source.origin), *item.size, detections, classes, item.frame))


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
