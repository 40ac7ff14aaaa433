"""A result as lines for the terminal, as JSON, and as a row of a table."""

import json

import msgspec

from dermacube.analysis.recommendation import carcinoma_score
from dermacube.core.diagnoses import DIAGNOSES
from dermacube.core.result import Result
from dermacube.report.wording import percent
from dermacube_probe.protocol.messages import Welcome

_PLAIN_COLUMNS = ("input", "status", "recommendation", "melanoma_score")
_SIZE_COLUMNS = ("area_mm2", "diameter_mm", "perimeter_mm")
COLUMNS = (*_PLAIN_COLUMNS, *DIAGNOSES, *_SIZE_COLUMNS, "simulated", "reasons", "message")


def as_json(value: object) -> str:
    return json.dumps(msgspec.to_builtins(value))


def as_lines(result: Result) -> list[str]:
    lines = [f"{result.input}: {result.headline}{' [SIMULATED]' * result.simulated}"]
    if result.diagnoses and result.thresholds and result.melanoma_score is not None:
        for name, score, threshold in (
            ("Melanoma", result.melanoma_score, result.thresholds.melanoma),
            ("Carcinoma", carcinoma_score(result.diagnoses), result.thresholds.carcinoma),
        ):
            lines.append(f"  {name} score {percent(score)} (biopsy from {percent(threshold)})")
    if (size := result.measurements) and size.diameter_mm:
        lines.append(f"  {size.diameter_mm:.1f} mm across, {size.area_mm2:.1f} mm2")
    lines += [f"  {reason.message}" for reason in result.reasons]
    return [printable(line) for line in lines + [f"  {note}" for note in result.notes]]


def standing_lines(standing: Welcome) -> list[str]:
    unit, status = standing.instrument, standing.status
    readings = status and f"tip {status.tip_c:.1f} C, battery {status.battery_v:.2f} V"
    lines = [
        f"Probe {unit.serial}, firmware {unit.firmware}{' [SIMULATED]' * unit.simulated}",
        f"  Self-test    {'failed' if standing.self_test else 'passed'}",
        *(f"    {failure.code}: {failure.message}" for failure in standing.self_test),
        f"  Readings     {readings or 'none'}",
        f"  Calibration  {standing.calibration_id or 'none'}",
        f"  This host    {standing.role} key; captures waiting: {len(standing.waiting)}",
    ]
    return [printable(line) for line in lines]


def as_row(result: Result) -> dict[str, object]:
    row: dict[str, object] = {name: getattr(result, name) for name in _PLAIN_COLUMNS}
    row |= result.diagnoses or {}
    row |= {name: getattr(result.measurements, name, None) for name in _SIZE_COLUMNS}
    row["simulated"] = str(result.simulated).lower()
    row["reasons"] = " ".join(reason.code for reason in result.reasons)
    row["message"] = " ".join([*(reason.message for reason in result.reasons), *result.notes])
    return {name: _inert(value) for name, value in row.items()}


def printable(text: str) -> str:
    """A file's name can hold control codes, which a terminal would obey."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value
