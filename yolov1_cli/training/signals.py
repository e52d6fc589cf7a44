"""Ctrl-C and SIGTERM become a request that the trainer honours between steps."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


class Interrupted(KeyboardInterrupt):
    """Training was stopped by signal `number`, after saving `run`."""

    def __init__(self, run: Path, number: int) -> None:
        super().__init__(f"{run} is saved")
        self.run, self.number = run, number


@dataclass
class StopRequest:
    number: int = 0  # the signal received, if any
    time: float = 0


@contextmanager
def stop_requests() -> Iterator[StopRequest]:
    request = StopRequest()

    def receive(number: int, frame: object) -> None:
        # A second Ctrl-C does not wait. Wrappers that pass a signal on repeat it at once, which does not count.
        if number == request.number == signal.SIGINT and time.monotonic() - request.time > 1:
            raise KeyboardInterrupt
        request.number, request.time = number, time.monotonic()

    wanted = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, receive) for number in wanted}
    try:
        yield request
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
