"""Results go to stdout; progress, notices and errors go to stderr."""

import json
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from yolov1_cli.errors import Progress, Tick, YoloError, log

if TYPE_CHECKING:
    from tqdm import tqdm

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
ForceFlag = Annotated[bool, typer.Option("--force", help="Overwrite files in the output folder.")]


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


@contextmanager
def reporting() -> Iterator[None]:
    """Show the library's notices, and turn a user's mistake into one message and exit status 1."""
    handler = _Notices()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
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
    """A `progress` callable that draws one bar a stage. Short stages draw nothing; logs get a line now and then."""
    from tqdm import tqdm

    bar: tqdm | None = None
    stage = None
    interval = 0.2 if sys.stderr.isatty() else 30

    def show(tick: Tick) -> None:
        nonlocal bar, stage
        if bar is None or tick.stage != stage:
            if bar is not None:
                bar.close()
            stage = tick.stage
            bar = tqdm(
                desc=stage,
                total=tick.total,
                initial=tick.done,
                unit=tick.unit,
                leave=False,
                delay=interval,
                mininterval=interval,
                maxinterval=60,
            )
        bar.total = tick.total
        bar.set_postfix_str(tick.note, refresh=False)
        bar.update(tick.done - bar.n)

    try:
        yield show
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
