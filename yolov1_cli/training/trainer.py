"""The training loop."""

import signal
import time
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch

from yolov1_cli import runs
from yolov1_cli.boxes import Detections
from yolov1_cli.data.examples import Batch, Examples, Inputs, Source
from yolov1_cli.data.features import FeatureCache
from yolov1_cli.data.loading import Order, batches
from yolov1_cli.data.splits import Splits
from yolov1_cli.detector import detections_in
from yolov1_cli.errors import Progress, Tick, YoloError, log
from yolov1_cli.evaluation import SCORING_CONF, SCORING_IOU, detect_all
from yolov1_cli.loss import TERMS
from yolov1_cli.metrics import Diagnosis, diagnose
from yolov1_cli.model.weights import save_weights
from yolov1_cli.training import folder
from yolov1_cli.training.clock import Clock
from yolov1_cli.training.feed import feed
from yolov1_cli.training.learner import Learner
from yolov1_cli.training.optimizer import learning_rate
from yolov1_cli.training.signals import Interrupted, StopRequest
from yolov1_cli.training.state import State

_MOST_BAD_STEPS = 20
_SAVING_SHARE = 0.05  # of the time, at most, goes to saves at the end of very short epochs
_LOWEST_THRESHOLD = 0.05


class Trainer:
    """Runs `learner` from `state` to the end. All processes take the same path through it; the first writes."""

    def __init__(
        self,
        run: Path,
        splits: Splits,
        learner: Learner,
        state: State,
        cache: FeatureCache | None,
        started: float,
        progress: Progress,
    ) -> None:
        self.run, self.learner, self.state, self.report = run, learner, state, progress
        self.config, self.runtime, self.group = learner.config, learner.runtime, learner.group
        train, size = self.config.train, learner.network.sizing
        assert train.batch
        self.order = Order(len(splits.train), train.batch, train.seed)
        memory = self.config.data.memory_gb * 1e9
        self.source = Source(splits.train, size, 0.8 * memory / (train.workers or 1), cache)
        # Shuffled, so that the part which a short budget can afford is a fair sample.
        shuffled = np.random.default_rng(train.seed).permutation(len(splits.val))
        self.val = Source([splits.val[index] for index in shuffled], size, 0.2 * memory, cache)
        self.clock = Clock(train, state, self.order.steps, started, caching=cache is not None)
        self.curves = folder.Curves(run, state.step) if train.tensorboard and self.group.first else None
        self.saved_at = time.monotonic()
        self.best: Diagnosis | None = None  # of the best weights, if they date from this sitting
        self.done = 0.0  # the share of the run behind us, as all processes see it

    def fit(self, stop: StopRequest) -> None:
        state = self.state
        self.done = self.group.from_first(lambda: self._progress(state.step))
        self._save(weights=False)
        with closing(self._batches()) as stream:
            while not state.finished:
                if state.sums and (state.step % self.order.steps == 0 or self.done >= 1):
                    stopping = not self._close_epoch(stop)
                else:
                    stopping = self._step(stream, stop)
                if stopping:
                    self._save()
                    raise Interrupted(self.run, stop.number or signal.SIGTERM)
                if time.monotonic() - self.saved_at > self.config.train.save_every:
                    self._save()

    def _batches(self) -> Generator[Batch, None, None]:
        examples = Examples(self.source, self.learner.network.grid, self.config)
        keys = self.order.keys(self.state.step, self.group.rank, self.group.size)
        sizing = self.source.sizing
        image_bytes = max(3 * sizing.width * sizing.height, 2 * self.source.cache.row_size if self.source.cache else 0)
        pin = self.runtime.device.type == "cuda"
        return batches(examples, keys, self.config.train.workers or 0, self.order.batch * image_bytes, pin)

    def _progress(self, step: int) -> float:
        return self.clock.progress(step, len(self.val.samples))

    def _step(self, stream: Generator[Batch, None, None], stop: StopRequest) -> bool:
        """Returns whether any process was asked to stop."""
        state, began = self.state, time.monotonic()
        batch, images = next(stream), self.order.size(state.step)
        self._note_unreadable(list(batch.inputs.faults.values()))
        inputs = feed(batch.inputs, self.source, self.learner.network, self.runtime, batch.mirrored)
        targets = torch.as_tensor(batch.targets).to(self.runtime.device, non_blocking=True)
        votes = [float(stop.number > 0), self._progress(state.step + 1) if self.group.first else 0.0]
        outcome = self.learner.step(inputs, targets, state.step, self.done, len(targets) / images, votes)

        seconds = self.clock.step_cost = time.monotonic() - began
        state.step, state.images = state.step + 1, state.images + images
        state.training_seconds += seconds
        self.done = self._progress(state.step) if self.clock.steps else outcome.votes[1]
        gains = {"images": images, "seconds": seconds} | ({**outcome.terms, "steps": 1} if outcome.taken else {})
        state.sums |= {name: state.sums.get(name, 0) + gain for name, gain in gains.items()}
        state.skipped += not outcome.taken
        state.bad_streak = 0 if outcome.taken else state.bad_streak + (not outcome.rescaled)
        if state.bad_streak >= _MOST_BAD_STEPS or (self.done >= 1 and state.bad_streak > state.step / 2):
            raise self._diverged()
        row = self._row()
        note = f"epoch {row['epoch']:.1f}, loss {row['loss'] or 0:.3f}, {row['images_per_second']:.1f} images/s"
        self.report(Tick("training", round(100 * self.done, 1), 100, "%", note))
        return outcome.votes[0] > 0

    def _diverged(self) -> YoloError:
        assert self.config.train.lr
        return YoloError(
            f"{self.run}: training diverged by step {self.state.step}: the loss is no longer finite. Saved weights are "
            f"from before that. Start again with --set train.lr={self.config.train.lr / 5:g}, or with --precision fp32."
        )

    def _note_unreadable(self, messages: list[str]) -> None:
        for message in messages:
            if message not in self.state.unreadable:
                log.warning(f"{message} Training goes on without it")
                self.state.unreadable.append(message)

    def _row(self) -> dict[str, Any]:
        """A line of metrics.jsonl, for the steps since the last one."""
        state, sums = self.state, self.state.sums
        terms = {name: sums[name] / sums["steps"] for name in TERMS if name in sums}
        return {
            "epoch": round(state.step / self.order.steps, 4),
            "step": state.step,
            "seconds": round(self.clock.elapsed, 1),
            "images_per_second": round(sums["images"] / sums["seconds"], 2),
            "lr": learning_rate(self.config.train, self.done),
            "loss": sum(terms.values()) if terms else None,
            "terms": terms,
            "skipped_steps": state.skipped,
        }

    def _close_epoch(self, stop: StopRequest) -> bool:
        """Validate if it is due, record and save. Returns False, with nothing changed, if a signal cut it short."""
        state, train = self.state, self.config.train
        scores, improved = None, False
        if self.val.samples and (self.done >= 1 or state.step // self.order.steps % (train.val_every or 1) == 0):
            if (diagnosis := self._validate(stop)) is None:
                return False
            scores = diagnosis.scores
            merit = (scores.map["voc12"] + scores.map["coco"]) / 2
            state.stale = 0 if state.best is None or merit > state.best else state.stale + 1
            if improved := state.best is None or merit >= state.best:
                state.best, self.best = merit, diagnosis
            state.threshold = max(_LOWEST_THRESHOLD, scores.best_threshold or state.threshold)
            self.done = max(self.done, self.group.from_first(lambda: self._progress(state.step)))
        for messages in self.group.gather(state.unreadable):
            self._note_unreadable(list(messages))
        if len(state.unreadable) >= self.order.images + len(self.val.samples):
            raise YoloError(f"{self.config.data.path}: none of the images decodes. Copy the dataset again.")

        row = self._row() | ({"map": scores.map, "val_images": scores.images} if scores else {})
        state.history.append(row)
        state.sums = {}
        state.finished = self.done >= 1 or 0 < train.patience <= state.stale
        self._announce(row)
        if scores or state.finished or _SAVING_SHARE * (time.monotonic() - self.saved_at) > self.clock.save_cost:
            self._save(best=improved)
        elif self.group.first:
            folder.write_metrics(self.run, state.history)
        return True

    def _announce(self, row: dict[str, Any]) -> None:
        if self.curves:
            self.curves.add(row)
        scored = f", val AP50 {row['map']['voc12']:.1%}, COCO AP {row['map']['coco']:.1%}" if "map" in row else ""
        loss = "not finite" if row["loss"] is None else f"{row['loss']:.4f}"
        log.info(f"epoch {row['epoch']:.4g}: loss {loss}, {row['images_per_second']:.1f} images/s{scored}")
        if self.state.finished and self.done < 1:
            log.info(f"Stopping early: no better score in {self.state.stale} validations")

    def _validate(self, stop: StopRequest) -> Diagnosis | None:
        network, began = self.learner.result, time.monotonic()
        count = self.group.from_first(lambda: self.clock.affordable(len(self.val.samples)))
        if self.state.val_images is None and count < len(self.val.samples):
            log.info(f"To fit the time, validation scores {count} of its {len(self.val.samples)} images")
        self.group.copy_from_first(list(network.buffers()))

        @torch.no_grad()
        def detect(inputs: Inputs, sizes: list[tuple[int, int]]) -> list[Detections]:
            self._note_unreadable(list(inputs.faults.values()))
            with self.runtime.autocast():
                output = network(feed(inputs, self.val, network, self.runtime))
            return detections_in(output, network.grid, sizes, SCORING_CONF, SCORING_IOU, every_class=True)

        batch = max(1, self.order.batch // (self.config.train.accumulate * self.group.size))
        network.eval()
        found = detect_all(self.val, count, batch, detect, self.group, lambda: stop.number > 0, self.report)
        network.train()
        if found is None:
            return None
        diagnosis = diagnose(self.val.samples[:count], found, network.classes, network.grid.size)
        self.state.val_images, self.clock.val_image_cost = count, (time.monotonic() - began) / count
        return diagnosis

    def _save(self, weights: bool = True, best: bool = False) -> None:
        """The state goes last: a kill before it repeats the work that led here, with the same result."""
        began, state = time.monotonic(), self.state
        if self.group.first:
            if not self.learner.is_finite():
                raise self._diverged()
            for name, wanted in (runs.LAST, weights), (runs.BEST, best or (weights and state.best is None)):
                if wanted:
                    save_weights(self.learner.result, self.run / name, state.threshold)
            state.seconds = self.clock.elapsed
            folder.save_state(self.run, state, self.learner.state_dict())
            folder.write_metrics(self.run, state.history)
        self.saved_at = time.monotonic()
        self.clock.save_cost = (self.saved_at - began) * (1 if weights else 3)
