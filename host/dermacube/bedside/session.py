"""Opening a probe by the name that a user gives."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from dermacube.bench.calibrate import calibrate
from dermacube.core.errors import ProbeError
from dermacube.link import pairing
from dermacube.link.probe import Probe, connect
from dermacube.link.simulator import Simulator, simulate
from dermacube_probe.protocol.storage import key_from_text

log = logging.getLogger(__name__)

_SEARCH_S = 2.0


@dataclass(frozen=True)
class Simulation:
    """What `sim` stands for."""

    unit: int = 0
    scene: str = "melanoma"
    placement: int = 0
    faults: Sequence[str] = ()


@dataclass(frozen=True)
class Session:
    probe: Probe
    simulator: Simulator | None


@contextmanager
def open_probe(
    name: str, simulation: Simulation | None = None, *, calibrated: bool = True
) -> Iterator[Session]:
    """`name` is a paired probe's name or address, or `sim`.

    A simulated unit is calibrated on first use, unless `calibrated` is false.
    """
    if name != pairing.SIMULATED:
        with ExitStack() as stack:
            yield Session(_reach(pairing.look_up(name), stack), None)
        return
    simulation = simulation or Simulation()
    with simulate(simulation.unit) as simulator, connect(simulator.address, simulator.key) as probe:
        make_ready(probe, simulator, simulation, calibrated=calibrated)
        yield Session(probe, simulator)


def make_ready(
    probe: Probe, simulator: Simulator, simulation: Simulation, *, calibrated: bool = True
) -> None:
    scene = (simulation.scene, simulation.placement, simulation.faults)
    simulator.show(*scene)  # first, so that a mistyped scene is refused at once
    if calibrated and probe.standing().calibration_id is None:
        log.info("Calibrating simulated unit %d, as this is its first use", simulation.unit)
        calibrate(probe, simulator)
        simulator.show(*scene)


def _reach(paired: pairing.Pairing, stack: ExitStack) -> Probe:
    """DHCP may have moved it. Only the probe itself can answer to its key, wherever it is."""
    key = key_from_text(paired.key)
    try:
        return stack.enter_context(connect(paired.address, key))
    except ProbeError as error:
        if error.code != "no-answer" or not paired.by_mdns:
            raise
        from dermacube.link.discovery import browsing  # noqa: PLC0415 (slow, and seldom needed)

        with browsing() as addresses:
            time.sleep(_SEARCH_S)
            for address in addresses():
                with suppress(ProbeError):
                    probe = stack.enter_context(connect(address, key, _SEARCH_S))
                    pairing.moved(paired, address)
                    return probe
        raise
