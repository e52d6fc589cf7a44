"""The order of the training data, and worker processes to load it."""

import shutil
import signal
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader

from yolov1_cli.data.examples import Batch, Examples
from yolov1_cli.errors import log

_SHARED_MEMORY = Path("/dev/shm")
_BATCHES_A_WORKER = 4  # two fetched ahead, one being made, one being used


@dataclass(frozen=True, slots=True)
class Order:
    """Each epoch is a seeded shuffle, cut into batches of at most `batch` whose sizes differ by at most one."""

    images: int
    batch: int
    seed: int

    @property
    def steps(self) -> int:
        """In one epoch."""
        return -(-self.images // self.batch)

    def size(self, step: int) -> int:
        """Images in a step, over all processes."""
        return self.images // self.steps + (step % self.steps < self.images % self.steps)

    def keys(self, step: int, rank: int = 0, processes: int = 1) -> Iterator[tuple[int, list[int]]]:
        """One process's (epoch, indices) for every step from `step` on, without end."""
        first_epoch, skipped = divmod(step, self.steps)
        for epoch in count(first_epoch):
            shuffled = np.random.default_rng((epoch, self.seed)).permutation(self.images)
            for indices in np.array_split(shuffled, self.steps)[skipped if epoch == first_epoch else 0 :]:
                yield epoch, indices[rank::processes].tolist()


def batches(
    examples: Examples, keys: Iterator[tuple[int, list[int]]], workers: int, batch_bytes: int, pin: bool
) -> Generator[Batch, None, None]:
    """The batches for `keys`, in order. Their arrays may come as tensors. Closing the generator ends the workers."""
    cramped = _SHARED_MEMORY.is_dir() and (
        shutil.disk_usage(_SHARED_MEMORY).free < batch_bytes * workers * _BATCHES_A_WORKER
    )
    if cramped:
        log.warning(f"{_SHARED_MEMORY} is small, so batches take a slower way. In Docker, add --shm-size=8g")
    loader: DataLoader = DataLoader(
        examples,  # type: ignore[arg-type]
        batch_size=None,
        sampler=keys,
        num_workers=workers,
        collate_fn=_as_arrays if cramped else _as_tensors,  # type: ignore[arg-type]
        pin_memory=pin,
        worker_init_fn=_start_worker,
        generator=torch.Generator(),  # or it would draw from the global one
    )
    stream: Any = iter(loader)
    try:
        yield from stream
    finally:
        if workers:
            _end_workers(stream)


def _end_workers(stream: Any) -> None:
    """Now, not when collected, and by force if one is stuck: they ignore the SIGTERM that would end them at exit."""
    try:
        stream._shutdown_workers()
    finally:
        for worker in stream._workers:
            worker.kill()
            worker.join()


def _as_tensors(batch: Batch) -> Batch:
    """Tensors leave a worker through shared memory."""
    values: Any = torch.from_numpy(batch.inputs.values)
    targets: Any = torch.from_numpy(batch.targets)
    return batch._replace(inputs=batch.inputs._replace(values=values), targets=targets)


def _as_arrays(batch: Batch) -> Batch:
    """Arrays leave a worker through a pipe."""
    return batch


def _start_worker(_: int) -> None:
    cv2.setNumThreads(0)
    # Terminals and schedulers signal every process. Workers must live on while the trainer finishes its step and saves.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
