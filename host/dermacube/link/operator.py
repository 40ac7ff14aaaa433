"""Whoever puts targets under the probe: a person, or the twin."""

from typing import Protocol

from dermacube_targets import Target


class Operator(Protocol):
    def place(self, target: Target) -> None:
        """Return once the probe is on the target, in a new position if it was on it before."""
