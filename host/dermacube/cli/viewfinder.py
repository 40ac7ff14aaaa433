"""The live preview, drawn in half-height blocks."""

import time

import cv2
from rich.color import Color
from rich.console import Console
from rich.live import Live
from rich.style import Style
from rich.text import Text

from dermacube.bedside.preview import glimpse
from dermacube.core.arrays import Picture
from dermacube.link.probe import Probe

_PERIOD_S = 0.15  # leaves most of the probe's light allowance for the capture


def watch(probe: Probe, seconds: float) -> None:
    console, end_s = Console(), time.monotonic() + seconds
    caption = f"Probe {probe.instrument.serial}{' [SIMULATED]' * probe.instrument.simulated}"
    with Live(console=console, auto_refresh=False) as live:
        while True:
            due_s = time.monotonic() + _PERIOD_S
            if (picture := glimpse(probe)) is not None:
                drawn = blocks(picture, console.width, console.height - 2)
                live.update(drawn.append(caption), refresh=True)
            if time.monotonic() >= end_s:
                return
            time.sleep(max(due_s - time.monotonic(), 0))


def blocks(picture: Picture, columns: int, lines: int) -> Text:
    scale = min(columns / picture.shape[1], 2 * lines / picture.shape[0], 1)
    small, drawn = (
        cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA),
        Text(),
    )
    for upper, lower in zip(small[::2].tolist(), small[1::2].tolist(), strict=False):
        for above, below in zip(upper, lower, strict=True):
            drawn.append("▀", Style.from_color(Color.from_rgb(*above), Color.from_rgb(*below)))
        drawn.append("\n")
    return drawn
