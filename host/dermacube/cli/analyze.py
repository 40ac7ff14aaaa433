"""`dermacube analyze`."""

import csv
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from dermacube.cli import options


def analyze(
    paths: Annotated[list[Path], Argument(readable=False, help="Captures, photographs, folders.")],
    as_json: options.Json = False,
    table: Annotated[Path | None, Option("--csv", help="Also write a table here.")] = None,
    masks: Annotated[Path | None, Option(help="Write each outline as STEM.png here.")] = None,
    report: Annotated[Path | None, Option(help="Write each report as STEM.html here.")] = None,
    mm_per_px: options.Scale = None,
    models: options.ModelFolder = None,
) -> None:
    """Assess captures and dermoscopy photographs."""
    from dermacube.cli.show import show
    from dermacube.core.assessment import Assessment
    from dermacube.core.result import Result
    from dermacube.files import inputs, outputs
    from dermacube.pipeline.batch import assess_files
    from dermacube.report import products, text

    files = [f for f in inputs.expand(paths) if f in paths or not outputs.MASK.wrote(f)]
    if table:
        products.TABLE.claim(table)
    mask_paths = outputs.MASK.name_all(files, masks) if masks else None
    report_paths = products.REPORT.name_all(files, report) if report else None

    def finish(index: int, assessment: Assessment) -> Result:
        if mask_paths:
            products.write_mask(assessment, mask_paths[index])
        if report_paths:
            from dermacube.report.page import page

            outputs.write(report_paths[index], page(assessment))
        return assessment.result

    all_assessed, rows = True, None
    with ExitStack() as stack:
        for result in assess_files(files, finish, models, mm_per_px):
            if table and not rows:  # not sooner, or a wrong --models would empty the last table
                rows = csv.DictWriter(stack.enter_context(outputs.open_text(table)), text.COLUMNS)
                rows.writeheader()
            if rows:
                rows.writerow(text.as_row(result))
            show(result, as_json=as_json)
            all_assessed &= result.status == "ok"
    raise typer.Exit(0 if all_assessed else 1)
