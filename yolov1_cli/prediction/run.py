"""A whole prediction: sources in, a folder of pictures and detections out."""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from yolov1_cli.detector import Detector
from yolov1_cli.errors import Progress, counted, log, no_progress
from yolov1_cli.files import check_vacant, output_folder
from yolov1_cli.metrics import detection_record, detection_writer
from yolov1_cli.prediction.explainer import FOLDER, Explainer
from yolov1_cli.prediction.pipeline import Found, Pipeline
from yolov1_cli.prediction.sources import Source, check_outside, find_sources
from yolov1_cli.runs import find_weights


@dataclass(slots=True)
class Summary:
    """What a prediction did."""

    folder: Path
    images: int = 0
    frames: int = 0
    detections: int = 0
    empty: int = 0  # images and frames with no detection
    seconds: float = 0.0  # after the model was loaded
    failed: list[str] = field(default_factory=list)  # the sources that did not decode
    explanations: list[Path] = field(default_factory=list)

    def __str__(self) -> str:
        counts = {"image": self.images, "frame": self.frames}
        done = " and ".join(counted(number, noun) for noun, number in counts.items() if number) or "0 images"
        rate = (self.images + self.frames) / self.seconds
        line = f"{counted(self.detections, 'detection')} in {done}, {rate:.1f} a second. Saved in {self.folder}"
        if not self.explanations:
            return line
        return f"{line}, and explained in {self.folder / FOLDER if self.explanations[1:] else self.explanations[0]}"


def predict(
    sources: str | Path | int | Sequence[str | Path | int],
    weights: str | Path | Detector | None = None,
    *,
    conf: float | None = None,
    iou: float | None = None,
    format: str = "json",
    out: str | Path | None = None,
    force: bool = False,
    device: str | None = None,
    precision: str | None = None,
    pictures: bool = True,
    explain: bool = False,
    on_result: Callable[[dict[str, Any]], None] | None = None,
    progress: Progress = no_progress,
) -> Summary:
    """Detect objects in files, folders, globs and cameras, and save them in `out` or a new folder of `runs/predict`.

    `weights` may be a loaded detector. `on_result` gets the JSON record of each image or frame, in order. A source
    that does not decode is logged, skipped and listed in the summary. On Ctrl-C the results so far are saved as
    complete files before KeyboardInterrupt goes on. `explain` also saves a sheet of the method's steps for each image,
    and for one or two frames of each video.
    """
    found = find_sources([sources] if isinstance(sources, str | Path | int) else sources)
    if out is not None:
        out = Path(out)
        check_outside(found, out)
        if explain:
            check_outside(found, out / FOLDER)  # it may be a link to elsewhere
        check_vacant(out, force)
    weights = weights or find_weights()
    detector = Detector.load(weights, device, precision) if isinstance(weights, str | Path) else weights
    summary = Summary(output_folder(out, "predict", force))
    explainer = Explainer(summary.folder / FOLDER) if explain else None
    start = time.perf_counter()
    with detection_writer(format, summary.folder, detector.classes) as write:
        pipeline = Pipeline(detector, conf, iou, summary.folder, pictures, explainer, write, progress, summary.failed)
        try:
            _consume(_stream(pipeline, found), summary, detector.classes, on_result)
        finally:  # Ctrl-C is the usual end of a camera
            summary.seconds = time.perf_counter() - start
            log.info(summary)
    if summary.empty and conf is None:
        log.info(
            f"Nothing reached the model's threshold of {detector.threshold:.3g} in {summary.empty:,} of them. "
            "A lower --conf keeps more, and --explain shows the best scores."
        )
    return summary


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
            summary.empty += not len(detections)
            if item.explanation:
                summary.explanations.append(item.explanation)
            if on_result:
                on_result(detection_record(str(item.source.origin), *item.size, detections, classes, item.frame))
