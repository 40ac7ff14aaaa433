"""A lesion's measurements over its visits, laid out for plotting."""

from collections.abc import Callable, Sequence
from datetime import date
from statistics import fmean
from typing import NamedTuple

from dermacube.core.result import Measurements
from dermacube.pipeline.casebook import Entry

_LEAST_SPAN = 0.4  # of the mean, so that a plot never makes noise look like change


def _green(values: dict[int, float]) -> float | None:
    return values.get(550)


def _brightness_percent(measured: Measurements) -> float | None:
    lesion, skin = _green(measured.reflectance), _green(measured.skin_reflectance)
    return 100 * lesion / skin if lesion and skin else None


_MEASURES: dict[str, Callable[[Measurements], float | None]] = {
    "Area, mm²": lambda measured: measured.area_mm2,
    "Greatest diameter, mm": lambda measured: measured.diameter_mm,
    "Brightness, % of the skin's": _brightness_percent,
    "Asymmetry": lambda measured: _green(measured.asymmetry),
}


class Point(NamedTuple):
    day: date
    value: float
    x: float  # both from 0 to 1
    y: float


def of(history: Sequence[Entry]) -> dict[str, list[Point]]:
    """Each measure that two visits or more have."""
    found = {}
    for name, measure in _MEASURES.items():
        values = {
            entry.case.visit.day: value
            for entry in history
            if entry.case and entry.result.measurements
            if (value := measure(entry.result.measurements))
        }
        if len(values) > 1:
            low, high, days = min(values.values()), max(values.values()), max(values) - min(values)
            span = max(high - low, _LEAST_SPAN * fmean(values.values()))
            found[name] = [
                Point(
                    day, value, (day - min(values)) / days, 0.5 + (value - (low + high) / 2) / span
                )
                for day, value in values.items()
            ]
    return found
