"""The researcher's commands."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from dermacube.core.errors import DermacubeError

_DATA = Argument(help="A folder with metadata.csv, images/ and masks/.")


def train(
    data: Annotated[Path, _DATA],
    out: Annotated[Path, Option(help="The model folder to make.")],
    outliner_epochs: Annotated[float, Option(min=0.01, max=1000)] = 12,
    classifier_epochs: Annotated[float, Option(min=0.01, max=1000)] = 28,
) -> None:
    """Train both networks and write a model folder. Run it again to resume."""
    try:
        from dermacube.study.train import train
    except ModuleNotFoundError as error:
        message = f"Training needs {error.name}. In the checkout, run: pip install '.[train]'"
        raise DermacubeError(message) from error

    thresholds = train(data, out, outliner_epochs, classifier_epochs).thresholds
    typer.echo(f"Wrote {out}. Use it with --models.")
    typer.echo(f"Biopsy from: melanoma {thresholds.melanoma}, carcinoma {thresholds.carcinoma}")
    if not (thresholds.melanoma and thresholds.carcinoma):
        typer.echo("`val` has too few cancers to set a threshold, so every lesion gets biopsy.")
