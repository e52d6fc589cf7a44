"""Contenders take turns, each in a process of its own, while the others wait."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.bench import Bench, WorkerError, worker_command

_SETTLE_SECONDS = 0.1  # idle thread pools spin for a while before they sleep


@dataclass(eq=False)
class Side:
    """A function of `sides/` with its arguments, and after a race its results."""

    name: str
    function: str
    arguments: dict[str, Any]
    package: str | None = None  # what it needs from the peers' environment; None runs in ours
    skipped: str = ""  # why it takes no part
    failed: str = ""
    seconds: list[float] = field(default_factory=list)  # the median of each turn
    answer: Any = None
    peak: int = 0  # bytes

    def command(self, bench: Bench, mode: str) -> list[str]:
        python = bench.peers if self.package else sys.executable
        return worker_command(python, mode, f"sides.{self.function}", self.arguments)

    def as_script(self, bench: Bench) -> "Side":
        """The same work as a whole command, with Python's start, imports and loading."""
        return program(self.name, self.command(bench, "once"), self.arguments.get("out"), self.package)


def program(name: str, words: Sequence[object], out: str | None = None, package: str | None = None) -> Side:
    """A whole command, whose answer is its stdout. The folder `out` is emptied before each run."""
    return Side(name, "command:command", {"words": list(map(str, words)), "out": out}, package)


def yolov1(name: str, *words: object, out: str | None = None) -> Side:
    return program(name, [Path(sys.executable).with_name("yolov1"), *words], out)


def race(bench: Bench, sides: Sequence[Side], rounds: int, repeats: int = 1, warm_up: bool = True) -> None:
    """Fill in the results of `sides`. The order reverses each round. One that fails drops out, and the rest go on."""
    for side in sides:
        if side.package and side.package not in bench.versions["peers"]:
            side.skipped = f"{side.package} is not installed"
    rounds, repeats = bench.size(rounds, 1), bench.size(repeats, 1)
    with ExitStack() as stack:
        turns = {side: stack.enter_context(_worker(bench, side)) for side in sides if not side.skipped}
        for number in range(-warm_up, rounds):
            for side in list(turns)[:: -1 if number % 2 else 1]:
                time.sleep(_SETTLE_SECONDS)
                try:
                    reply = turns[side](repeats)
                except WorkerError as error:
                    side.failed = str(error)
                    del turns[side]
                    continue
                side.answer, side.peak = reply["answer"], reply["peak"]
                if number >= 0:
                    side.seconds.append(statistics.median(reply["seconds"]))


@contextmanager
def _worker(bench: Bench, side: Side) -> Iterator[Callable[[int], dict[str, Any]]]:
    """Gives a function that runs one turn. The process starts with the first, so no set-up overlaps a timing."""
    with tempfile.TemporaryFile("w+", errors="replace") as log, ExitStack() as stack:
        process: Any = None

        def turn(repeats: int) -> dict[str, Any]:
            nonlocal process
            if process is None:
                pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
                command = side.command(bench, "serve")
                process = subprocess.Popen(command, cwd=bench.folder, env=bench.environment, stderr=log, **pipes)
                stack.enter_context(process)
            with suppress(BrokenPipeError):
                process.stdin.write(b"%d\n" % repeats)
            if reply := process.stdout.readline():
                return json.loads(reply)
            log.seek(0)
            raise WorkerError(log.read())

        yield turn
