"""One bedside capture, from the press to the assessment."""

import logging
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from dermacube.bedside.keeping import collect_waiting, keep
from dermacube.bedside.session import Session
from dermacube.core.assessment import Assessment
from dermacube.core.capture import Capture
from dermacube.core.errors import InputError, ProbeError
from dermacube.core.result import Finding, unassessed
from dermacube.inference.models import Models
from dermacube.pipeline.assessment import assess_capture

log = logging.getLogger(__name__)

BUTTON_TIMEOUT_S = 300
_LINK_FAULTS = {"no-answer", "link", "version", "handshake", "address", "simulator"}


def examine(
    session: Session,
    models: Models,
    destination: Callable[[Capture], Path] | None = None,
    *,
    by_button: bool = False,
) -> Assessment:
    """The capture is on the disk before it is analysed. A refusal is an assessment too."""
    probe = session.probe
    try:
        collect_waiting(probe)
        capture = _pressed(session) if by_button else probe.scan()
    except ProbeError as error:
        return not_captured(probe.instrument.serial, error, simulated=probe.instrument.simulated)
    try:
        path = keep(probe, capture, destination and destination(capture))
    except InputError as error:
        if not destination:
            raise
        log.warning("%s The capture goes to the data folder instead.", error)
        path = keep(probe, capture)
    return assess_capture(capture, models, str(path))


def not_captured(name: str, error: ProbeError, *, simulated: bool) -> Assessment:
    finding = Finding(error.code, str(error))
    result = unassessed(name, "error" if error.code in _LINK_FAULTS else "rejected", finding)
    return Assessment(replace(result, simulated=simulated))


def _pressed(session: Session) -> Capture:
    session.probe.listen()
    log.info("Press the probe's button")
    if session.simulator:
        session.simulator.press_button()
    if capture := session.probe.pressed(BUTTON_TIMEOUT_S):
        return capture
    raise ProbeError("no-press", f"The button was not pressed in {BUTTON_TIMEOUT_S // 60} minutes.")
