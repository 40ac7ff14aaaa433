"""What is wrong with a probe, the evidence, and what to do."""

import time
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from dermacube.analysis.health import strip_change
from dermacube.bench import causes, history
from dermacube.bench.bench import Bench
from dermacube.bench.history import Paper
from dermacube.bench.limits import Limit, Test, judge
from dermacube.bench.readings import Readings
from dermacube.bench.survey import Survey, survey
from dermacube.core.calibration import Calibration
from dermacube.core.result import Fault
from dermacube.link import upkeep
from dermacube.link.probe import Probe
from dermacube.service import drift
from dermacube_probe.protocol.messages import CalibrationData, GetCalibration

_PLACEMENTS, _PINGS = 2, 7
_NOT_IN_THE_PICTURES = ("poor-link", "low-battery", "overheating", "expired-calibration")


class Diagnosis(Paper, frozen=True, kw_only=True):
    """With no patient's data in it, this is also the support bundle."""

    findings: list[Fault]
    untested: list[str]
    serial: str
    simulated: bool
    firmware: str
    calibration_id: str | None
    tests: list[Test]
    history: list[Paper]
    log: str = ""


def diagnose(
    bench: Bench, limits: Mapping[str, Limit], operator: str = "", later: timedelta = timedelta(0)
) -> Diagnosis:
    """The probe keeps a summary. `later` moves the calendar on, for the twin's sake."""
    probe = bench.probe
    papers, found = history.read(probe), survey(bench, upkeep.examine(probe), _PLACEMENTS)
    calibration, readings = probe.calibration(), found.readings
    readings.note(uncalibrated=not calibration)
    if calibration:
        age = datetime.now(UTC) + later - datetime.fromisoformat(calibration.made)
        readings.note(calibration_days=age.days)
    _time_link(probe, calibration, readings)
    if found.has_light:
        drift.of_output(found, calibration, history.from_factory(papers))
    doubts = found.doubts | _look(found, calibration)

    tests = list(judge(readings, limits))
    faults = causes.faults(tests, limits, doubts)
    faults += found.unexplained(faults)
    complete = bool(found.whites) and "swapped" in readings.bands
    paper = Paper(
        kind="service",
        operator=operator,
        note=" ".join(fault.code for fault in faults),
        passed=not faults,
        complete=complete,
        readings=readings,
    )
    with found.trying():  # a full card must not cost the diagnosis
        history.add(probe, paper)
    return Diagnosis(
        **{name: getattr(paper, name) for name in paper.__struct_fields__},
        findings=faults,
        untested=[limits[test.name].title for test in tests if test.outcome == "could-not-test"],
        serial=probe.instrument.serial,
        simulated=probe.instrument.simulated,
        firmware=" ".join(filter(None, (probe.instrument.firmware, found.examination.slot))),
        calibration_id=calibration.id if calibration else None,
        tests=tests,
        history=[*papers, paper],
        log=found.examination.log,
    )


def last_good(papers: list[Paper]) -> Paper | None:
    """The last check on targets that found nothing which could have spoilt a picture."""
    checks = [p for p in papers if p.kind in ("factory", "service") and p.complete]
    good = (p for p in checks[::-1] if p.passed or set(p.note.split()) <= set(_NOT_IN_THE_PICTURES))
    return next(good, None)


def _look(found: Survey, calibration: Calibration | None) -> dict[str, tuple[str, ...]]:
    """Returns what is left in doubt for want of a target."""
    doubts: dict[str, tuple[str, ...]] = {}
    if "swapped" not in found.readings.bands:
        # A swap dims one band and brightens another, unless the two are much alike.
        changes = found.readings.bands.get("output_change_percent", {})
        if max(changes.values(), default=0) > 112:
            doubts["output_change_percent"] = ("swapped-bands",)
    if not (calibration and found.has_pictures):
        return doubts
    with found.trying():
        capture = found.whites[0] if found.whites else found.bench.shoot()
        seen = drift.of_camera(capture, calibration, found.readings)
        if found.whites:
            drift.on_white(found, calibration)
        else:
            found.readings.note(strip_change_percent=100 * strip_change(capture, calibration, seen))
            doubts["strip_change_percent"] = ("dirty-window",)
    return doubts


def _time_link(probe: Probe, calibration: Calibration | None, readings: Readings) -> None:
    """The best of several, so that a busy computer is not taken for a poor link."""
    delays_s = []
    for _ in range(_PINGS):
        started_s = time.monotonic()
        probe.standing()
        delays_s.append(time.monotonic() - started_s)
    readings.note(round_trip_ms=1e3 * min(delays_s))
    if calibration:
        started_s = time.monotonic()
        size = len(probe.ask(GetCalibration(calibration.id), CalibrationData).data)
        readings.note(
            link_mbit_s=8e-6 * size / max(time.monotonic() - started_s - min(delays_s), 1e-3)
        )
