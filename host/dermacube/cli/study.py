"""The researcher's commands."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from dermacube.cli import options
from dermacube.core.errors import DermacubeError

Data = Annotated[Path, Argument(help="A study folder, or a download from the ISIC Archive.")]
Table = Annotated[Path | None, Option(help="The labels, if not in DATA/metadata.csv.")]
Split = StrEnum("Split", ("train", "val", "external"))


def train(
    data: Data,
    out: Annotated[Path, Option(help="The model folder to make.")],
    table: Table = None,
    epochs: Annotated[float, Option(min=0.01, max=1000, help="For each classifier.")] = 30,
    folds: Annotated[int, Option(min=2, max=10, help="One classifier leaves out each.")] = 4,
    outliner_epochs: Annotated[
        float, Option(min=0, max=1000, help="With 0, the shipped outliner is kept.")
    ] = 0,
) -> None:
    """Train the networks and write a model folder. Run it again to resume."""
    try:
        from dermacube.study.train import Recipe, train
    except ModuleNotFoundError as error:
        message = f"Training needs {error.name}. In the checkout, run: pip install '.[train]'"
        raise DermacubeError(message) from error

    thresholds = train(data, out, Recipe(epochs, folds, outliner_epochs), table).thresholds
    typer.echo(f"Wrote {out}. Use it with --models.")
    typer.echo(f"Biopsy from: melanoma {thresholds.melanoma}, carcinoma {thresholds.carcinoma}")
    if not (thresholds.melanoma and thresholds.carcinoma):
        typer.echo("There are too few cancers to set a threshold, so every lesion gets biopsy.")


def evaluate(
    data: Data,
    out: Annotated[Path, Option(help="Where to write.")] = Path("evaluation"),
    table: Table = None,
    split: Annotated[list[Split] | None, Option(help="Only this split. Repeatable.")] = None,
    models: options.ModelFolder = None,
    as_json: options.Json = False,
) -> None:
    """Measure a model on labelled lesions that it did not learn from."""
    from dermacube.files import outputs
    from dermacube.report.products import REPORT
    from dermacube.report.text import as_json as to_json
    from dermacube.study import page
    from dermacube.study.dataset import read_cases
    from dermacube.study.evaluate import FILE, evaluate

    cases = read_cases(data, table)
    page_path = REPORT.claim(out / "evaluation.html", page.SOURCE)
    json_path = FILE.claim(out / "evaluation.json")
    evaluation = evaluate(cases, models, split or ())
    outputs.write(json_path, text := to_json(evaluation))
    outputs.write(page_path, page.page(evaluation, cases, models))
    typer.echo(text if as_json else "\n".join(page.summary(evaluation)))
    typer.echo(f"Wrote {page_path} and {json_path}", err=True)
