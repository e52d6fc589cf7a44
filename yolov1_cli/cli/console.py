"""Results go to stdout; progress, notices and errors go to stderr."""

import io
import json
import logging
import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from yolov1_cli.errors import Progress, Tick, YoloError, log

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
ForceFlag = Annotated[bool, typer.Option("--force", help="Overwrite files in the output folder.")]
_SECONDS_A_LINE = 30
_PERCENT_BAR = "{l_bar}{bar}| {remaining} left{postfix}"


def is_speaker() -> bool:
    """Under torchrun, only the first process prints anything but errors."""
    return "WORLD_SIZE" not in os.environ or os.environ.get("RANK", "0") == "0"


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


@contextmanager
def reporting() -> Iterator[None]:
    """Show the library's notices, and turn a user's mistake into one message and exit status 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a class name must not crash a terminal that cannot show it
        sys.stdout.reconfigure(errors="backslashreplace")
    handler = _Notices()
    log.addHandler(handler)
    log.setLevel(logging.INFO if is_speaker() else logging.ERROR)
    log.propagate = False
    try:
        yield
    except YoloError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
    finally:
        log.removeHandler(handler)
        log.propagate = True


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A `progress` callable: on a terminal a bar for the present stage, in a log file a line now and then."""
    from tqdm import tqdm

    bar: tqdm | None = None
    stage, logged = None, time.monotonic()

    def log_line(tick: Tick) -> None:
        nonlocal logged
        if time.monotonic() - logged > _SECONDS_A_LINE:
            logged = time.monotonic()
            share = f"{tick.done / tick.total:.0%}" if tick.total else f"{tick.done:,.0f} {tick.unit}s"
            log.info(f"{tick.stage}: {share} {tick.note}".rstrip())

    def draw(tick: Tick) -> None:
        nonlocal bar, stage
        if bar is None or tick.stage != stage:
            if bar is not None:
                bar.close()
            stage, layout = tick.stage, _PERCENT_BAR if tick.unit == "%" else None
            bar = tqdm(desc=stage, initial=tick.done, unit=tick.unit, bar_format=layout, leave=False, delay=0.2)
        bar.total = tick.total
        bar.set_postfix_str(tick.note, refresh=False)
        bar.update(tick.done - bar.n)
        if tick.done == tick.total:
            bar.close()
            bar = None

    try:
        yield draw if sys.stderr.isatty() and is_speaker() else log_line
    finally:
        if bar is not None:
            bar.close()


def print_json(result: Any) -> None:
    """One JSON document on one line."""
    print(json.dumps(result, default=str, allow_nan=False), flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """A table whose first column is text and whose others are aligned right. Cells are never read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(header):
        table.add_column(name, justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    Console(markup=False, emoji=False, highlight=False).print(table)
