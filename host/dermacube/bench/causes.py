"""From failed tests to their causes, each with its evidence and what to do."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from dermacube.bench.limits import Limit, Test, unit_of
from dermacube.core.result import Fault
from dermacube.report.wording import reading


class _Cause(NamedTuple):
    what: str
    action: str
    explains: tuple[str, ...] = ()


_OF_A_BAND = ("dead-led", "shorted-led", "swapped-bands", "wrong-led", "flicker", "dim-led")
_OF_ITS_LIGHT = ("drive", "misaimed-led", "uneven-light")
_RETURN = "Do not use it. Return it for a new LED board."
_NEW_LEDS = "Replace that band's LEDs, then recalibrate."
# fmt: off
CAUSES = {
    "stuck-adc": _Cause("The ADC is stuck", "Replace the MCP3208.",
                        ("stuck-dac", "overheating", "low-battery")),
    "stuck-dac": _Cause("The DAC is stuck", "Replace the MCP4822."),
    "overheating": _Cause("The probe is too hot", "Let it cool. If it stays hot, return it."),
    "low-battery": _Cause("The battery is low", "Charge it; else replace the cell."),
    "stuck-limiter": _Cause("The pulse limiter does not work", _RETURN),
    "stuck-dead-man": _Cause("The dead-man timer does not work", _RETURN),
    "shorted-band": _Cause("A band's transistor is shorted", _RETURN,
                           (*_OF_A_BAND, *_OF_ITS_LIGHT, "sensor", "poor-heat-sink")),
    "no-camera": _Cause("The camera does not answer",
                        "Reseat its cable and check the boot settings; else replace the camera."),
    "dead-led": _Cause("A band gives no light", _NEW_LEDS),
    "shorted-led": _Cause("An LED is shorted", _NEW_LEDS),
    "swapped-bands": _Cause("Two bands are swapped", "Swap their leads back, then recalibrate."),
    "weak-capacitor": _Cause("The reservoir is weak", "Replace the 2,200 uF capacitor.",
                             ("drive", "poor-heat-sink")),
    "poor-heat-sink": _Cause("The LEDs cannot shed their heat", "Reseat the ring on its heat sink.",
                             ("flicker", "drive", "sensor", "wrong-led")),
    "light-leak": _Cause("Room light gets in", "Replace the window's seal; else return it.",
                         ("sensor", "wrong-led")),
    "scratched-window": _Cause("The window is scratched", "Replace the window, then recalibrate.",
                               ("sensor",)),
    "dirty-window": _Cause("The window is dirty", "Clean it with alcohol, inside and out.",
                           ("uneven-light", "sensor")),
    "soiled-strip": _Cause("The reference strip is soiled",
                           "Clean it. If it stays so, replace the window and recalibrate."),
    "wrong-led": _Cause("A band is not of its wavelength", _NEW_LEDS),
    "flicker": _Cause("A band flickers", "Resolder that band's LEDs; else replace them."),
    "dim-led": _Cause("A band's output is out of limits", _NEW_LEDS),
    "drive": _Cause("A band does not follow its drive", "Check its joints and the current sink."),
    "misaimed-led": _Cause("A band's light is lopsided", "Aim it with `dermacube factory adjust`."),
    "uneven-light": _Cause("A band's light is uneven", "Aim it with `dermacube factory adjust`."),
    "defocus": _Cause("The camera is out of focus", "Reseat the window; else refocus the lens."),
    "hot-pixels": _Cause("The sensor has too many hot pixels",
                         "Recalibrate. If their number keeps growing, replace the camera.",
                         ("sensor",)),
    "sensor": _Cause("The sensor is out of limits", "Replace the camera."),
    "lens": _Cause("The lens is out of limits", "Reseat it; else replace it."),
    "calibration": _Cause("It cannot be calibrated", "Clean window and targets; test again."),
    "uncalibrated": _Cause("It has no calibration of its own", "Recalibrate."),
    "expired-calibration": _Cause("The calibration is over its age", "Recalibrate."),
    "poor-link": _Cause("The link is slow", "Use a cable, or move nearer the access point."),
}
# fmt: on


def faults(
    tests: Iterable[Test], limits: Mapping[str, Limit], doubts: Mapping[str, Sequence[str]]
) -> list[Fault]:
    """In the order of the limits. A band has one cause, and what a cause explains is left out.

    `doubts` gives, for a reading, the other causes that could have given it.
    """
    failed: dict[str, list[Test]] = {}
    blamed: dict[int, str] = {}
    for test in filter(lambda test: test.outcome == "fail", tests):
        code = limits[test.name].cause
        explained = any(code in CAUSES[earlier].explains for earlier in failed)
        if code in (*_OF_A_BAND, *_OF_ITS_LIGHT, "defocus") and test.band_nm and not explained:
            explained = blamed.get(test.band_nm, code) != code
            if code != "defocus":
                blamed.setdefault(test.band_nm, code)
        if not explained and not (code == "calibration" and failed):
            failed.setdefault(code, []).append(test)
    return [_fault(code, found, limits, doubts) for code, found in failed.items()]


def _fault(
    code: str, tests: list[Test], limits: Mapping[str, Limit], doubts: Mapping[str, Sequence[str]]
) -> Fault:
    others = tuple(doubts.get(tests[0].name, ()))
    causes = [CAUSES[each] for each in (code, *others)]
    bands_nm = tuple(dict.fromkeys(test.band_nm for test in tests if test.band_nm))
    where = f" ({', '.join(map(str, bands_nm))} nm)" * bool(bands_nm)
    what = ", or ".join([causes[0].what, *(c.what[0].lower() + c.what[1:] for c in causes[1:])])
    evidence = " ".join(_evidence(test, limits[test.name]) for test in tests[:3])
    action = " Or: ".join(cause.action for cause in causes)
    return Fault(code, f"{what}{where}.", evidence, action, bands_nm, others)


def _evidence(test: Test, limit: Limit) -> str:
    title = f"{limit.title}{f' at {test.band_nm} nm' * bool(test.band_nm)}"
    if not (unit := unit_of(test.name)):
        return f"{title}: failed."
    return f"{title}: {reading(test.value, unit)}, and should be {limit.allowed}."
