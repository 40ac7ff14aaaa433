"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

_SIM = "With --probe sim"

ProbeName = Annotated[str, Option("--probe", help="A paired probe's name or address, or sim.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object a line.")]
ModelFolder = Annotated[
    Path | None, Option("--models", help="A model folder, in place of the shipped one.")
]
Unit = Annotated[int | None, Option(min=0, help="Which simulated unit.", rich_help_panel=_SIM)]
Scene = Annotated[
    str | None,
    Option(
        help="nevus, melanoma (the default) or skin, with an optional :SEED; or a photograph.",
        rich_help_panel=_SIM,
    ),
]
Placement = Annotated[
    int | None, Option(min=0, help="How the probe was put down.", rich_help_panel=_SIM)
]
Faults = Annotated[
    list[str] | None,
    Option(
        "--fault", help="What is wrong: NAME or NAME:STRENGTH. Repeatable.", rich_help_panel=_SIM
    ),
]
