"""A diagnosis in words; and as a file that can be read back anywhere."""

import textwrap
from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec

from dermacube.bench.history import Paper
from dermacube.core.errors import InputError
from dermacube.files import outputs
from dermacube.report.text import fault_lines, printable
from dermacube.service.diagnosis import Diagnosis, in_doubt

_MOST_BYTES, _LATEST = 2**26, 11
_TRENDS: dict[str, tuple[str, Callable[[Iterable[float]], float]]] = {
    "Dimmest %": ("photodiode_percent", min),
    "Reservoir %": ("capacitance_percent", min),
    "Glare %": ("glare_percent", max),
    "Limiter ms": ("limiter_ms", max),
}


def lines(diagnosis: Diagnosis) -> list[str]:
    verdict = "no fault found" if diagnosis.passed else "needs attention"
    told = [f"Probe {diagnosis.serial}: {verdict}{' [SIMULATED]' * diagnosis.simulated}"]
    told += fault_lines(diagnosis.findings)
    if diagnosis.untested:
        why = "" if diagnosis.complete else " without light, pictures and both targets"
        untested = f"Could not test{why}: {'; '.join(diagnosis.untested)}."
        told += ["", *textwrap.wrap(untested, 96, initial_indent="  ", subsequent_indent="  ")]
    if not diagnosis.passed and (since := in_doubt(diagnosis.history)[0]):
        told += ["", f"  Last good check: {since}. See `dermacube service captures`."]
    papers = diagnosis.history[:1] + diagnosis.history[1:][-_LATEST:]
    told += ["", f"  {'History':24}" + "".join(f"{title:>13}" for title in _TRENDS)]
    return [printable(line) for line in told + [_history_line(paper) for paper in papers]]


def write_bundle(diagnosis: Diagnosis, path: Path) -> None:
    with outputs.new_file(path) as partial:
        partial.write_bytes(msgspec.json.format(msgspec.json.encode(diagnosis)))


def read_bundle(path: Path) -> Diagnosis:
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is too large to be a support bundle.")
    try:
        return msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=Diagnosis)
    except (UnicodeError, msgspec.DecodeError) as error:
        raise InputError(f"{path} is not a support bundle: {error}.") from error


def _history_line(paper: Paper) -> str:
    cells = [
        f"{pick(values):13.1f}" if (values := paper.readings.of(name).values()) else " " * 13
        for name, pick in _TRENDS.values()
    ]
    note = paper.note or "passed" * bool(paper.passed)
    return f"  {paper.made[:10]}  {paper.kind:12}{''.join(cells)}  {note}".rstrip()
