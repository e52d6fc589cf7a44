"""A process that holds one contender, in any environment. It needs only the standard library.

    python -m benchmarks.worker serve|once|call MODULE:FUNCTION JSON_ARGUMENTS

`serve` sets the work up, and then does it as many times as each line of stdin says. `once` sets it up and does it,
as a user's script would. `call` just calls the function. Each reply is one line of JSON.
"""

import json
import os
import resource
import sys
import time
from collections.abc import Callable
from importlib import import_module, metadata
from typing import Any, NamedTuple


class Timed(NamedTuple):
    """What work returns if it keeps its own clock, to leave a part out."""

    seconds: float
    answer: Any


Work = Callable[[], Any]


def versions(packages: list[str]) -> dict[str, str]:
    """Of those that are installed, without importing them."""
    return {name: found.version for name in packages for found in list(metadata.distributions(name=name))[:1]}


def _turn(work: Work, repeats: int) -> dict[str, Any]:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        timed = result if isinstance(result, Timed) else Timed(time.perf_counter() - start, result)
        seconds.append(timed.seconds)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"seconds": seconds, "answer": timed.answer, "peak": peak}


def main(mode: str, target: str, arguments: str) -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # what libraries print goes to the log
    module, function = target.split(":")
    made = getattr(import_module(f"benchmarks.{module}"), function)(**json.loads(arguments))
    if mode == "serve":
        for line in sys.stdin:
            print(json.dumps(_turn(made, int(line))), file=replies)
    else:
        print(json.dumps(made() if mode == "once" else made), file=replies)


if __name__ == "__main__":
    from benchmarks import worker  # by its own name, so that `Timed` is the class that the sides import

    worker.main(*sys.argv[1:])
