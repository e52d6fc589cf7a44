"""Work on thousands of small files, shared among the cores.

Threads cannot do it, as the time goes into Python, and a spawned process takes longer to start than the work lasts.
So on Linux the process forks, and elsewhere it does the work alone.
"""

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import BinaryIO, TypeVar

from yolov1_cli.errors import Progress, Tick, YoloError

Item = TypeVar("Item")
Result = TypeVar("Result")
_MIN_SHARE = 1000  # fewer items than this do not repay a fork
_MAX_PROCESSES = 8


def spread(work: Callable[[Item], Result], items: Sequence[Item], stage: str, progress: Progress) -> list[Result]:
    """`[work(item) for item in items]`, with the same first error. What `work` changes in memory may be lost."""
    count = _processes(len(items))
    own, *others = (items[len(items) * index // count : len(items) * (index + 1) // count] for index in range(count))
    with ExitStack() as children:
        pipes = [children.enter_context(_child(work, share)) for share in others]
        results = []
        for done, item in enumerate(own):
            if done % 256 == 0:
                progress(Tick(stage, done * count, len(items)))
            results.append(work(item))
        for pipe in pipes:
            results += _receive(pipe, stage)
    return results


def _processes(items: int) -> int:
    if sys.platform != "linux" or threading.current_thread() is not threading.main_thread():
        return 1
    return max(1, min(len(os.sched_getaffinity(0)), _MAX_PROCESSES, items // _MIN_SHARE))


@contextmanager
def _child(work: Callable[[Item], Result], share: Sequence[Item]) -> Iterator[BinaryIO]:
    """A process that sends its results, or its error, down the pipe. It does not outlive the block."""
    source, sink = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.close(source)
            try:
                outcome: list[Result] | Exception = [work(item) for item in share]
            except Exception as error:
                outcome = error
            with os.fdopen(sink, "wb") as stream:
                stream.write(pickle.dumps(outcome))
        finally:
            os._exit(0)  # the parent's buffers and clean-ups are not ours to run
    os.close(sink)
    try:
        with os.fdopen(source, "rb") as stream:
            yield stream
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


def _receive(pipe: BinaryIO, stage: str) -> list:
    try:
        outcome = pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError) as error:
        raise YoloError(f"A process was killed while {stage}, most likely for lack of memory. Try again.") from error
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
