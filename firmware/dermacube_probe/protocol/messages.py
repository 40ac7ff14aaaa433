"""Requests and their answers. docs/protocol.md says in which order they come."""

from typing import Annotated, Self

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from dermacube_probe.protocol.instrument import (
    Drive,
    Exposure,
    Extent,
    Instrument,
    Record,
    ScanRecord,
    Status,
)

VERSION = 1
Pixels = NDArray[np.uint16]
Token = Annotated[str, Meta(max_length=128)]


class Frame(Record, frozen=True):
    exposure: Exposure
    width: Extent
    height: Extent
    data: bytes  # little-endian 16-bit counts, row by row

    def __post_init__(self) -> None:
        if len(self.data) != 2 * self.width * self.height:
            raise ValueError("the frame's data does not match its size")

    @classmethod
    def of(cls, exposure: Exposure, pixels: Pixels) -> Self:
        height, width = pixels.shape
        return cls(exposure, width, height, pixels.astype("<u2", copy=False).tobytes())

    @property
    def pixels(self) -> Pixels:
        return np.frombuffer(self.data, "<u2").reshape(self.height, self.width)


class Message(Struct, frozen=True, tag=True, kw_only=True):
    """An answer bears its request's `ref`; what a button press sets off bears that of `Listen`."""

    ref: int = 0


class Hello(Message, frozen=True):
    version: int


class Listen(Message, frozen=True):
    """Send me the capture of the next button press, marked with this token."""

    token: Token = ""


class Scan(Message, frozen=True):
    """Capture now; with `drives`, one for each band, in place of the probe's own choice."""

    token: Token = ""
    drives: tuple[Drive, ...] | None = None


class Fire(Message, frozen=True):
    wavelength_nm: int | None
    drive: Drive


class Preview(Message, frozen=True):
    pass


class Acknowledge(Message, frozen=True):
    """The capture is on the host's disk, so the probe may forget it."""

    capture_id: str


class Resend(Message, frozen=True):
    capture_id: str


class GetCalibration(Message, frozen=True):
    calibration_id: str


class PutCalibration(Message, frozen=True):
    data: bytes


class Welcome(Message, frozen=True):
    version: int
    instrument: Instrument
    calibration_id: str | None
    waiting: tuple[str, ...]  # this host's captures that it has not acknowledged


class Frames(Message, frozen=True):
    """The answer to `Fire` and to `Preview`."""

    frames: tuple[Frame, ...]
    status: Status


class Pressed(Message, frozen=True):
    """The button's capture is about to begin."""


class ScanFrame(Message, frozen=True):
    capture_id: str
    frame: Frame


class ScanEnd(Message, frozen=True):
    record: ScanRecord
    age_s: Annotated[float, Meta(ge=0, lt=1e9)] = 0.0  # the probe knows no date, only how long ago


class CalibrationData(Message, frozen=True):
    data: bytes


class Done(Message, frozen=True):
    pass


class Refusal(Message, frozen=True):
    code: str
    message: str


Request = (
    Hello | Listen | Scan | Fire | Preview | Acknowledge | Resend | GetCalibration | PutCalibration
)
Answer = Welcome | Frames | Pressed | ScanFrame | ScanEnd | CalibrationData | Done | Refusal
