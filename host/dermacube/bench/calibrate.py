"""The calibration procedure: which targets, in which order."""

import logging
from collections.abc import Mapping
from typing import Protocol

from dermacube.bench import fitting
from dermacube.bench.certificates import load_targets
from dermacube.core.calibration import Calibration
from dermacube.core.capture import Capture
from dermacube.link.operator import Operator
from dermacube_probe.protocol.instrument import Drive
from dermacube_probe.protocol.messages import Frames
from dermacube_targets import Target

log = logging.getLogger(__name__)

_WHITE_PLACEMENTS = 3  # so that the tile's own blemishes average out


class Scanner(Protocol):
    def scan(self, token: str = "", drives: tuple[Drive, ...] | None = None) -> Capture: ...

    def fire(self, wavelength_nm: int | None, drive: Drive) -> Frames: ...

    def acknowledge(self, capture: Capture) -> None: ...

    def keep_calibration(self, calibration: Calibration) -> None: ...


def calibrate(
    probe: Scanner, operator: Operator, targets: Mapping[str, Target] | None = None
) -> Calibration:
    """Measure the unit and prove the result on the grey steps; only then does the probe keep it."""
    targets = targets or load_targets()
    white, black, grid, steps = (targets[n] for n in ("white", "black", "dot-grid", "grey-steps"))

    def scan(target: Target, drives: tuple[Drive, ...] | None = None) -> Capture:
        operator.place(target)
        log.info("Measuring the %s", target.title)
        capture = probe.scan(drives=drives)
        probe.acknowledge(capture)
        return capture

    whites = [scan(white)]
    drives = tuple(exposure.drive for exposure in whites[0].record.exposures[1:])
    whites += [scan(white, drives) for _ in range(_WHITE_PLACEMENTS - 1)]
    capped = scan(black, drives)
    (brief,) = probe.fire(None, Drive(0, 0, min(drive.width_us for drive in drives))).frames
    calibration = fitting.fit_light(whites, white, capped, fitting.dark_counts(brief, capped))
    centres_px = fitting.dot_centres(calibration, scan(grid, drives), grid)
    calibration = fitting.fit_scale(calibration, centres_px, grid)
    fitting.verify(calibration, scan(steps), steps)
    probe.keep_calibration(calibration)
    return calibration
