"""What many records say of the line: yield, capability and drift."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from scipy import stats

from dermacube.bench.limits import Limit, unit_of
from dermacube.factory.record import Record

_LEAST_UNITS, _LEAST_CAPABLE, _FALSE_DRIFTS = 8, 5, 0.05


class Capability(Struct, frozen=True):
    name: str
    band_nm: int | None
    limit: Limit
    values: list[float]  # each unit's first, in the order of testing
    mean: float
    cpk: float | None
    drift: float | None  # by the fitted line, from the first unit to the last
    drifting: bool


class Summary(Struct, frozen=True):
    simulated: bool
    units: int
    first_pass_yield: float | None
    final_yield: float | None
    could_not_test: int  # attempts, which count for nothing else
    causes: dict[str, int]  # of first failures, the commonest first
    capabilities: list[Capability]


def summarise(records: Sequence[Record]) -> Summary:
    """A unit is known by its computer, since it may have had no serial number when it failed."""
    attempts = [record for record in records if not record.golden]
    judged = [record for record in attempts if record.outcome != "could-not-test"]
    last = {record.hardware_id: record for record in judged}
    first = {record.hardware_id: record for record in reversed(judged)}
    firsts = [first[unit] for unit in last]
    series, limits = defaultdict(list), {n: v for r in judged for n, v in r.limits.items()}
    for test in (test for record in firsts for test in record.tests):
        if test.value is not None and unit_of(test.name):
            series[test.name, test.band_nm].append(test.value)
    return Summary(
        simulated=any(record.simulated for record in records),
        units=len(firsts),
        first_pass_yield=_share([record.passed for record in firsts]),
        final_yield=_share([record.passed for record in last.values()]),
        could_not_test=len(attempts) - len(judged),
        causes=dict(Counter(f.code for r in firsts for f in r.findings).most_common()),
        capabilities=[
            _capability(name, nm, limits[name], values, _FALSE_DRIFTS / len(series))
            for (name, nm), values in series.items()
        ],
    )


def lines(summary: Summary) -> list[str]:
    told = [f"Units: {summary.units}{' [SIMULATED]' * summary.simulated}"]
    if summary.first_pass_yield is not None:
        told.append(
            f"  First-pass yield {summary.first_pass_yield:.1%}, final {summary.final_yield:.1%}"
        )
    told += [f"  Failed first for {code}: {count}" for code, count in summary.causes.items()]
    ranked = sorted(
        (c for c in summary.capabilities if c.cpk is not None), key=lambda c: c.cpk or 0
    )
    return told + [
        f"  Cpk {c.cpk:5.2f}  {c.limit.title}{f' at {c.band_nm} nm' * bool(c.band_nm)}"
        + (f"; drifting by {c.drift:+.2g} {unit_of(c.name)}" if c.drifting else "")
        for rank, c in enumerate(ranked)
        if rank < _LEAST_CAPABLE or c.drifting
    ]


def _share(passed: Sequence[bool | None]) -> float | None:
    return passed.count(True) / len(passed) if passed else None


def _capability(
    name: str, band_nm: int | None, limit: Limit, values: list[float], significance: float
) -> Capability:
    mean = float(np.mean(values))
    if len(values) < _LEAST_UNITS or not np.ptp(values):
        return Capability(name, band_nm, limit, values, mean, None, None, drifting=False)
    line = stats.linregress(np.linspace(0, 1, len(values)), values)
    cpk = limit.room(mean) / (3 * float(np.std(values, ddof=1)))
    drifting = bool(line.pvalue < significance)
    return Capability(name, band_nm, limit, values, mean, cpk, float(line.slope), drifting)
