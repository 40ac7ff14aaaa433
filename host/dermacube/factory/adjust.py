"""One band's light, live, while its LEDs are aimed."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from dermacube.bench.bench import Bench
from dermacube.bench.illumination import Advice, advise, lit_by, uniformity
from dermacube.bench.limits import Limit, Outcome
from dermacube.core.arrays import Floats
from dermacube_probe.protocol.instrument import Band, Drive


class View(NamedTuple):
    white: Floats
    figures: dict[str, tuple[float, Outcome]]
    advice: Advice | None  # none once every figure passes with its margin


def watch(bench: Bench, band: Band, limits: Mapping[str, Limit]) -> Iterator[View]:
    bench.look_at("white")
    drive, optics = bench.white_drive(band), bench.probe.instrument.optics
    ((certified,),) = bench.targets["white"].reflectance([band.wavelength_nm])
    dark = bench.fire(None, Drive(0, 0, drive.width_us)).frames[0].pixels.astype(np.float32)
    while True:
        white, _, _ = lit_by(bench.fire(band, drive).frames[0].pixels - dark, optics, certified)
        figures = {name: (v, limits[name].judge(v)) for name, v in uniformity(white).items()}
        done = all(outcome == "pass" for _, outcome in figures.values())
        yield View(white, figures, None if done else advise(white, band))
