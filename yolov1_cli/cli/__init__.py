"""The command line: the only layer that prints or exits. Commands import their heavy modules when they run."""

import atexit
import gc

import typer

from yolov1_cli.cli.check import check
from yolov1_cli.cli.console import reporting
from yolov1_cli.cli.convert import convert_annotations
from yolov1_cli.cli.eval import evaluate
from yolov1_cli.cli.export import export
from yolov1_cli.cli.import_darknet import import_darknet
from yolov1_cli.cli.predict import predict
from yolov1_cli.cli.train import train

app = typer.Typer(
    help="Train, score and run YOLOv1, and convert its datasets.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("train")(train)
app.command("eval")(evaluate)
app.command("predict")(predict)
app.command("convert-annotations")(convert_annotations)
app.command("check")(check)
app.command("export")(export)
app.command("import-darknet")(import_darknet)


def main() -> None:
    # Importing torch makes a million lasting objects. Collecting among them, on the way and at exit, costs a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    with reporting():
        app(prog_name="yolov1")
