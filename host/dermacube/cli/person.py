"""Who places the targets: a person at the terminal, or a machine."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import typer

from dermacube.core.errors import TargetError
from dermacube_targets import Target

_FIXTURE_TIMEOUT_S = 120


@dataclass(frozen=True)
class Fixture:
    program: Path

    def place(self, target: Target) -> None:
        command = [str(self.program.absolute()), target.name]
        try:
            subprocess.run(command, check=True, timeout=_FIXTURE_TIMEOUT_S, stdout=sys.stderr)
        except (OSError, subprocess.SubprocessError) as error:
            message = f"The fixture did not place the {target.title}: {error}"
            raise TargetError("missing-target", message) from error


class Person:
    def __init__(self) -> None:
        self._latest: Target | None = None

    def place(self, target: Target) -> None:
        again = target == self._latest
        request = "Shift and turn the probe on" if again else "Put the probe flat on"
        typer.prompt(
            f"{request} the {target.title}, then press Enter", "", show_default=False, err=True
        )
        self._latest = target
