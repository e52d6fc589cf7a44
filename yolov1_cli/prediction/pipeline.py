"""Decode, detect, draw, save. The network runs on the calling thread, and the other stages beside it."""

import os
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import count, islice, takewhile
from pathlib import Path

import numpy as np

from yolov1_cli.boxes import Detections
from yolov1_cli.data.prefetch import prefetched
from yolov1_cli.detector import Detector
from yolov1_cli.errors import Progress, Tick, YoloError, counted, log
from yolov1_cli.images import image_size, read_image, write_image
from yolov1_cli.metrics.saved.formats import Write
from yolov1_cli.prediction.explainer import Explainer, passes
from yolov1_cli.prediction.sources import Source
from yolov1_cli.report.drawing import draw_boxes
from yolov1_cli.report.explaining import panel_size
from yolov1_cli.report.panels import Pass
from yolov1_cli.video import VideoReader, VideoWriter

_THREADS = max(2, min(8, (os.cpu_count() or 1) // 2))
_AHEAD = 8  # results that may wait between two stages
_WHOLE_VIDEO = 0.9  # of the frames that its header declares, which can be an estimate


@dataclass(slots=True)
class Item:
    """One image or frame on its way through."""

    source: Source
    frame: int | None
    size: tuple[int, int]  # the original's upright width and height
    prepared: np.ndarray
    pixels: np.ndarray | None  # at full size, if they are at hand and will be drawn on
    seen: Pass | None = None  # if it may be explained
    explanation: Path | None = None  # once it has been


Found = tuple[Item, Detections]


@dataclass(slots=True)
class Pipeline:
    """Streams of detections in the order of their sources. Close a stream to stop its threads and finish its video."""

    detector: Detector
    conf: float | None
    iou: float | None
    folder: Path
    pictures: bool  # whether to save annotated pictures and videos
    explainer: Explainer | None
    write: Write
    progress: Progress
    failed: list[str] = field(default_factory=list)  # the sources that did not decode

    def images(self, sources: Sequence[Source]) -> Generator[Found, None, None]:
        ahead = max(_AHEAD, self.detector.batch_size)
        with closing(prefetched(self._load, sources, ahead, _THREADS)) as loaded:
            detected = self._detect(self._readable(sources, loaded), self.detector.batch_size)
            with closing(prefetched(self._save_picture, detected, ahead, _THREADS)) as drawn:
                yield from map(self._record, drawn)

    def video(self, source: Source) -> Generator[Found, None, None]:
        try:
            reader = VideoReader(source.origin)
        except YoloError as error:
            self._skip(source, str(error))
            return
        frames, start = 0, time.perf_counter()
        try:
            with closing(reader), closing(self._frames(source, reader)) as stream:
                for frames, found in enumerate(stream, 1):
                    self.progress(Tick(source.name, frames, reader.length, "frame"))
                    yield found
        finally:
            rate = frames / (time.perf_counter() - start)
            log.info(f"{source.origin}: {counted(frames, 'frame')}, {rate:.1f} a second")
        if not frames:
            self._skip(source, f"{source.origin}: gives no frame that decodes. Replace it, or convert it to MP4.")
        elif frames < _WHOLE_VIDEO * (reader.length or 0):
            log.warning(f"{source.origin}: ended after {frames:,} of about {reader.length:,} frames. Is it cut off?")

    def _frames(self, source: Source, reader: VideoReader) -> Generator[Found, None, None]:
        """One thread reads and one saves, which keeps the order. A camera's frames wait for no batch or queue."""
        live = isinstance(source.origin, int)
        batch_size, ahead = (1, 1) if live else (self.detector.batch_size, _AHEAD)
        film = VideoWriter(self.folder / f"{source.name}.webm", reader.rate)
        read = partial(self._read_frame, source, reader)
        with closing(film), closing(prefetched(read, count(), ahead, threads=1)) as loaded:
            detected = self._detect(filter(None, takewhile(bool, loaded)), batch_size)
            yield from prefetched(partial(self._save_frame, film), detected, ahead, threads=1)

    @property
    def _draws(self) -> bool:
        return self.pictures or self.explainer is not None

    def _load(self, source: Source) -> Item | YoloError:
        """The network sees the same pixels with and without pictures: a large JPEG always at reduced size."""
        path = Path(str(source.origin))
        try:
            rgb, size = self.detector.sizing.read(path), image_size(path)
        except YoloError as error:
            return error
        keep = self._draws and rgb.shape[1::-1] == size
        return Item(source, None, size, self.detector.prepare(rgb), rgb if keep else None)

    def _read_frame(self, source: Source, reader: VideoReader, frame: int) -> Item | None:
        if (rgb := reader.read()) is None:
            return None
        size = rgb.shape[1], rgb.shape[0]
        return Item(source, frame, size, self.detector.prepare(rgb), rgb if self._draws else None)

    def _readable(self, sources: Sequence[Source], loaded: Iterable[Item | YoloError]) -> Iterator[Item]:
        for done, (source, item) in enumerate(zip(sources, loaded), 1):
            self.progress(Tick("predicting", done, len(sources)))
            if isinstance(item, YoloError):
                self._skip(source, str(item))
            else:
                yield item

    def _skip(self, source: Source, reason: str) -> None:
        log.warning(reason)
        self.failed.append(str(source.origin))

    def _detect(self, items: Iterator[Item], batch_size: int) -> Iterator[Found]:
        while batch := list(islice(items, batch_size)):
            prepared, sizes = [item.prepared for item in batch], [item.size for item in batch]
            if self.explainer:
                for item, seen in zip(batch, passes(self.detector, prepared, sizes, self.conf, self.iou)):
                    item.seen = seen
                    yield item, seen.found
            else:
                yield from zip(batch, self.detector.detect(prepared, sizes, self.conf, self.iou))

    def _save_picture(self, found: Found) -> Found:
        item, detections = found
        if self._draws:
            rgb = self._take_pixels(item)
            if self.pictures:
                write_image(self.folder / f"{item.source.name}.jpg", self._draw(rgb, detections))
            if self.explainer and item.seen:
                item.explanation = self.explainer.save(item.source.name, rgb, item.seen)
        return found

    def _save_frame(self, film: VideoWriter, found: Found) -> Found:
        """Ctrl-C never lands on this thread, so the video and the detections end on the same frame."""
        item, detections = found
        if self._draws:
            rgb = self._take_pixels(item)
            if self.pictures:
                film.write(self._draw(rgb, detections))
            if self.explainer and item.seen and item.frame is not None:
                item.explanation = self.explainer.offer_frame(item.source, item.frame, rgb, item.seen)
        return self._record(found)

    def _take_pixels(self, item: Item) -> np.ndarray:
        """A large photo is decoded for drawing only now, so that no queue ever holds one."""
        rgb, item.pixels = item.pixels, None
        if rgb is None:
            return read_image(Path(str(item.source.origin)), None if self.pictures else panel_size(item.size))
        return rgb

    def _draw(self, rgb: np.ndarray, detections: Detections) -> np.ndarray:
        return draw_boxes(rgb, detections.boxes, detections.labels, self.detector.classes, detections.scores)

    def _record(self, found: Found) -> Found:
        item, detections = found
        name = item.source.name if item.frame is None else item.source.frame_name(item.frame)
        self.write(str(item.source.origin), name, *item.size, detections, frame=item.frame)
        return found
