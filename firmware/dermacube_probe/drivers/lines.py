"""The GPIO lines."""

from typing import Any

from dermacube_probe.board import Pins
from dermacube_probe.errors import ProbeFaultError


class Lines:
    def __init__(self, gpio: Any, pins: Pins) -> None:
        self._gpio, self._pins = gpio, pins
        try:
            gpio.setmode(gpio.BCM)
            # A killed daemon leaves its outputs as they were, and `setup` would adopt that.
            for pin in pins.outputs:
                gpio.setup(pin, gpio.OUT, initial=gpio.LOW)
            gpio.setup(pins.busy, gpio.IN, pull_up_down=gpio.PUD_DOWN)
            gpio.setup(pins.fault, gpio.IN, pull_up_down=gpio.PUD_UP)
            gpio.setup(pins.button, gpio.IN, pull_up_down=gpio.PUD_UP)
        except Exception as error:  # lgpio's errors have no narrower root
            raise ProbeFaultError(
                "gpio",
                f"The GPIO pins cannot be claimed ({error}). Stop any other daemon, and install "
                "python3-rpi-lgpio in place of python3-rpi.gpio, which fails on a Pi 5.",
            ) from error

    def write(self, pin: int, *, high: bool) -> None:
        self._gpio.output(pin, self._gpio.HIGH if high else self._gpio.LOW)

    def strobe(self, pin: int) -> None:
        self.write(pin, high=True)
        self.write(pin, high=False)

    def is_high(self, pin: int) -> bool:
        return bool(self._gpio.input(pin))

    def lower_all(self) -> None:
        for pin in self._pins.outputs:
            self.write(pin, high=False)

    def close(self) -> None:
        self.lower_all()
        self._gpio.cleanup()


class Button:
    """Polled, because edge detection is broken on some kernels.

    A press counts at its first contact; the next needs the button seen open three polls running,
    which outlasts the bounce.
    """

    _OPEN_POLLS = 3

    def __init__(self, lines: Lines, pin: int) -> None:
        self._lines, self._pin = lines, pin
        self._open_polls = 0

    def was_pressed(self) -> bool:
        is_open, was_ready = self._lines.is_high(self._pin), self._open_polls >= self._OPEN_POLLS
        self._open_polls = self._open_polls + 1 if is_open else 0
        return was_ready and not is_open
