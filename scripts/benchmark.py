#!/usr/bin/env python3
"""Time yolov1 and its peers in turns, on the same work and threads, and print a Markdown table of the ratios.

docs/performance.md has the method. Exits 1 if a case fails or an answer differs; a missed target is only marked.
"""

import argparse
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import table
from benchmarks.bench import Bench
from benchmarks.cases import labels, networks, photos, scaling

CASES: dict[str, Callable[[Bench], Iterator[table.Row]]] = {
    "help": labels.help_text,
    "score": labels.score,
    "eval": labels.evaluate,
    "convert": labels.convert,
    "paper": networks.paper,
    "int8": networks.int8,
    "train": networks.train,
    "photo": photos.photo,
    "folder": photos.folder,
    "commands": scaling.commands,
    "scaling": scaling.tenfold,
}


def existing(text: str) -> Path:
    """Absolute but not resolved: a virtual environment's python is a link, and works only by its own name."""
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).absolute()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=CASES, default=list(CASES), metavar="CASE", help=", ".join(CASES))
    add("--peers", type=existing, default=sys.executable, metavar="PYTHON", help="the python that has the peers")
    add("--darknet", type=existing, help="the executable of AlexeyAB's Darknet")
    add("--voc", type=existing, help="a VOCdevkit, for photos and XML files; default: generated ones")
    add("--scoring", type=existing, help="a folder with VOC2007/ and detections/; default: generated ones")
    add("--quick", action="store_true", help="tiny sizes and one round, to try the set-up; targets are not judged")
    options = parser.parse_args()

    rows, started = [], time.monotonic()
    with tempfile.TemporaryDirectory(prefix="yolov1-benchmark-") as folder:
        bench = Bench(Path(folder), options.peers, options.darknet, options.voc, options.scoring, options.quick)
        print(table.heading(bench.versions, bench.threads, options.quick), flush=True)
        for name in options.only:
            print(f"[{time.monotonic() - started:.0f} s] {name}", file=sys.stderr)
            for row in rows_of(name, bench):
                rows.append(row)
                print(row.markdown(judged=not options.quick), flush=True)
    print(f"[{time.monotonic() - started:.0f} s] done", file=sys.stderr)
    return int(any(row.faulty for row in rows))


def rows_of(name: str, bench: Bench) -> Iterator[table.Row]:
    """A case that breaks becomes a row, so that the others still run."""
    try:
        yield from CASES[name](bench)
    except Exception as error:
        traceback.print_exc()
        yield table.Row(name, note=f"FAILED: {error}", faulty=True)


if __name__ == "__main__":
    sys.exit(main())
