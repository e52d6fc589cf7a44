"""Ctrl-C and SIGTERM become a request that the trainer honours between steps."""

import signal
import threading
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


@contextmanager
def stop_requests() -> Iterator[StopRequest]:
    request = StopRequest()

    def receive(number: int, frame: object) -> None:
        request.number = number

    wanted = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, receive) for number in wanted}
    try:
        yield request
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
