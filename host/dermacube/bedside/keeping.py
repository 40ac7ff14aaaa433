"""Putting captures on the disk, and only then letting the probe forget them."""

import logging
from contextlib import suppress
from pathlib import Path

from dermacube.core.capture import Capture
from dermacube.core.errors import ProbeError
from dermacube.files.capture import SUFFIX, write_capture
from dermacube.files.home import home
from dermacube.link.probe import Probe

log = logging.getLogger(__name__)


def keep(probe: Probe, capture: Capture, path: Path | None = None) -> Path:
    """By default in the user's data folder, where simulated captures lie apart from real ones."""
    path = path or _folder(probe) / file_name(capture)
    write_capture(capture, path)
    with suppress(ProbeError):  # the capture is safe; at worst the probe will offer it again
        probe.acknowledge(capture)
    return path


def collect_waiting(probe: Probe) -> None:
    """Keep whatever an interrupted run left on the probe."""
    for capture_id in probe.waiting:
        try:
            capture = probe.resend(capture_id)
        except ProbeError as error:
            if error.code == "unknown-capture":  # another run of ours has stored it meanwhile
                continue
            raise
        if any(_folder(probe).glob(f"*{capture_id}{SUFFIX}")):
            probe.acknowledge(capture)
        else:
            log.warning("An earlier capture was still on the probe: %s", keep(probe, capture))
    probe.waiting = ()


def file_name(capture: Capture) -> str:
    return f"{capture.made[:19].replace(':', '')}-{capture.record.capture_id}{SUFFIX}"


def _folder(probe: Probe) -> Path:
    return (home() / "simulated" if probe.instrument.simulated else home()) / "captures"
