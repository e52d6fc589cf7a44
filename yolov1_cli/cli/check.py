"""`yolov1 check`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from yolov1_cli.cli.console import ForceFlag, JsonFlag, print_json, print_table, progress_bars
from yolov1_cli.cli.convert import DatasetArgument, FromOption
from yolov1_cli.files import check_vacant, output_folder, write_text


def check(
    data: DatasetArgument,
    source_format: FromOption = None,
    out: Annotated[
        Path | None, typer.Option(help="The folder for the report. Default: a new one in runs/check.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Read only the headers of images, not their pixels.")] = False,
    force: ForceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Say what is in a dataset, what is wrong with it, and which grid suits it."""
    from yolov1_cli.annotations import load_dataset
    from yolov1_cli.images import write_image
    from yolov1_cli.report.inspection import contact_sheet, inspect_dataset

    if out is not None:
        check_vacant(out, force)
    with progress_bars() as progress:
        dataset = load_dataset(data, source_format, progress)
        report = inspect_dataset(dataset, not quick, progress)
    folder = output_folder(out, "check", force)
    report["contact_sheet"] = None
    if (sheet := contact_sheet(dataset)) is not None:
        report["contact_sheet"] = str(folder / "contact_sheet.jpg")
        write_image(folder / "contact_sheet.jpg", sheet)
    write_text(folder / "check.json", json.dumps(report, indent=1) + "\n")
    if as_json:
        print_json(report)
        return
    _print_counts(report)
    _print_grids(report)
    _print_troubles(report)
    print(f"\nSaved check.json{' and contact_sheet.jpg' if report['contact_sheet'] else ''} in {folder}")


def _print_counts(report: dict[str, Any]) -> None:
    splits, sizes = report["splits"], report["box_sizes"]
    print(f"{report['source']}: {report['format']}, {len(report['classes']):,} classes\n")
    columns = list(next(iter(splits.values())))
    print_table(["split", *columns], ([name, *(f"{n:,}" for n in row.values())] for name, row in splits.items()))
    print("\nBoxes by class, and their size in pixels (the side of a square of the same area)")
    rows = (
        [
            name,
            *(f"{n:,}" for n in row["boxes"].values()),
            *("-" if n is None else f"{n:.0f}" for n in row["side"].values()),
        ]
        for name, row in report["classes"].items()
    )
    print_table(["class", *splits, "min", "median", "max"], rows)
    print("Sizes: {small:,} small (under 32 px), {medium:,} medium, {large:,} large (96 px and over)".format(**sizes))


def _print_grids(report: dict[str, Any]) -> None:
    grids, best = report["grids"], report["recommended_grid"]
    print(f"\nObjects in {report['grid_split']} that lose their cell to another object, by grid size")
    rows = [[name, *(f"{grid['classes'][name]['lost_share']:.1%}" for grid in grids)] for name in report["classes"]]
    rows.append(["(all)", *(f"{grid['lost_share']:.1%}" for grid in grids)])
    rows.append(["(under a cell)", *(f"{grid['tiny'] / max(grid['objects'], 1):.0%}" for grid in grids)])
    print_table(["class", *(str(grid["size"]) for grid in grids)], rows)
    print("The last row is the share of objects with less area than one cell.")
    print(f"Recommended grid: {best} x {best} or finer. `train` chooses one that also suits its backbone.")


def _print_troubles(report: dict[str, Any]) -> None:
    print(f"\nImages repeated across splits: {len(report['repeated']):,}")
    for group in report["repeated"]:
        print("  " + " = ".join(f"{member['path']} ({member['split']})" for member in group))
    print(f"\nWarnings: {len(report['warnings']):,}")
    for warning in sorted(report["warnings"], key=lambda warning: warning["kind"]):
        print(f"  {warning['path']}: {warning['message']}".encode(errors="replace").decode())
