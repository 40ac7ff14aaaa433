"""How a unit differs from its calibration, and from the day that it left the factory."""

import numpy as np

from dermacube.analysis.health import BRIGHT_PATCH, blur_px
from dermacube.bench import electrics
from dermacube.bench.history import Paper
from dermacube.bench.illumination import Illumination, roughness, squares, tilt
from dermacube.bench.readings import Readings
from dermacube.bench.survey import Survey
from dermacube.core.calibration import Calibration
from dermacube.core.capture import Capture
from dermacube.imaging.correction import Corrected, correct


def of_output(survey: Survey, calibration: Calibration | None, factory: Paper | None) -> None:
    readings = survey.readings
    for index, band in enumerate(survey.bench.bands):
        now = readings.bands["photodiode_percent"][nm := band.wavelength_nm]
        if calibration:
            pulse = (
                calibration.photodiode_v[index],
                calibration.charge_a_s[index],
                calibration.led_c,
            )
            readings.note(
                nm, output_change_percent=100 * now / electrics.light_percent(band, *pulse)
            )
        if factory and (then := factory.readings.of("photodiode_percent").get(nm)):
            readings.note(nm, output_since_factory_percent=100 * now / then)


def of_camera(capture: Capture, calibration: Calibration, readings: Readings) -> Corrected:
    """Whatever is under the probe."""
    seen = correct(capture, calibration)
    lit = np.flatnonzero((seen.gains > 0.3 * np.median(seen.gains)) & (seen.gains > 0))
    visible = sorted(lit, key=lambda index: abs(calibration.wavelengths_nm[index] - 580))[:3]
    blurs_px = [blur_px(capture, seen, int(index)) for index in visible]
    readings.note(new_hot_ppm=1e6 * seen.new_hot_share, blur_px=np.median(blurs_px))
    return seen


def on_white(survey: Survey, calibration: Calibration) -> None:
    """What all the bands share is the window's doing; what one has alone is its LEDs'."""
    now, then, sound = survey.light, Illumination.calibrated(calibration), survey.sound
    optics, readings = survey.bench.probe.instrument.optics, survey.readings
    changes = np.array([squares(ratio) for ratio in now.white / then.white])
    shared = np.exp(np.median([np.log(c / np.median(c)) for c in changes[sound]], axis=0))
    for index in sound:
        nm = calibration.wavelengths_nm[index]
        readings.note(nm, tilt_change_percent=100 * abs(tilt(changes[index] / shared)))
    smear = np.ptp(np.percentile(roughness(shared, 2), (3, 97)))
    greys = np.median((now.strip_greys(optics) / then.strip_greys(optics))[sound], axis=0)
    bright = [patch.reflectance > BRIGHT_PATCH for patch in optics.strip]
    # A smear can lie on the strip and not on the field beside it.
    soiled = max(np.abs(np.log(np.maximum(greys[bright], 1e-3))).max() - smear, 0)
    readings.note(smear_percent=100 * smear, strip_change_percent=100 * soiled)
