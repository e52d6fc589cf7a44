"""A whole command, from its start to its exit."""

import shutil
import subprocess
import time
from pathlib import Path

from benchmarks.worker import Timed, Work


def into_empty(out: str | None, work: Work) -> Work:
    """`work`, with its output folder emptied first, off the clock."""

    def timed() -> Timed:
        if out:
            shutil.rmtree(out, ignore_errors=True)
            Path(out).mkdir()
        start = time.perf_counter()
        answer = work()
        return Timed(time.perf_counter() - start, answer)

    return timed


def command(words: list[str], out: str | None) -> Work:
    def run() -> str:
        done = subprocess.run(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
        if done.returncode:
            raise SystemExit(done.returncode)  # its own message is then the last in the log
        return done.stdout

    return into_empty(out, run)
