"""The host's end of the link."""

import itertools
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import TypeVar

import msgspec
import numpy as np
import zmq

from dermacube.core.calibration import Calibration
from dermacube.core.capture import Capture
from dermacube.core.errors import InputError, ProbeError
from dermacube.files.home import home
from dermacube_probe.protocol import messages as m
from dermacube_probe.protocol import storage, wire
from dermacube_probe.protocol.instrument import Drive

_GREETING_TIMEOUT_S = 5.0
_ANSWER_TIMEOUT_S = 15.0

A = TypeVar("A", bound=m.Message)


def host_keys() -> tuple[bytes, bytes]:
    return storage.own_keys(home() / "secret.key")


class Probe:
    """A greeted probe. Every method raises ProbeError if it refuses or falls silent."""

    def __init__(self, socket: wire.Socket, greeting_timeout_s: float) -> None:
        self._socket, self._refs = socket, itertools.count(1)
        self._calibration: Calibration | None = None
        self._listening: int | None = None
        self._pressed: list[m.Answer] = []
        try:
            welcome = self._ask(m.Hello(m.VERSION), m.Welcome, greeting_timeout_s)
        except ProbeError as error:
            if error.code != "no-answer":
                raise
            raise ProbeError(
                "no-answer",
                "The probe does not answer, or does not know this host. See that it is on and "
                "connected, and that `dermacube pair` has been run.",
            ) from None
        self.instrument, self.waiting = welcome.instrument, welcome.waiting
        self.calibration_id = welcome.calibration_id

    def scan(self, token: str = "", drives: tuple[Drive, ...] | None = None) -> Capture:
        """Capture now. The probe keeps its copy until `acknowledge`."""
        return self._assemble(self._send(m.Scan(token, drives)))

    def listen(self, token: str = "") -> None:
        """Claim the next press of the probe's button."""
        ref = self._send(m.Listen(token))
        self._expect(ref, m.Done)
        self._listening, self._pressed = ref, []

    def pressed(self, timeout_s: float) -> Capture | None:
        """After `listen`: the button's capture, or None if it has not been pressed in that time."""
        if self._listening is None:
            raise ProbeError("not-listening", "Call `listen` before waiting for the button.")
        if not self._pressed:
            if (first := self._receive(self._listening, timeout_s)) is None:
                return None
            self._pressed.append(first)
        try:
            self._expect(self._listening, m.Pressed)
            return self._assemble(self._listening)
        finally:
            self._listening = None

    def resend(self, capture_id: str) -> Capture:
        return self._assemble(self._send(m.Resend(capture_id)))

    def acknowledge(self, capture: Capture) -> None:
        """Say that the capture is safe, so that the probe may forget it."""
        self._ask(m.Acknowledge(capture.record.capture_id), m.Done)

    def fire(self, wavelength_nm: int | None, drive: Drive) -> m.Frames:
        return self._ask(m.Fire(wavelength_nm, drive), m.Frames)

    def preview(self) -> m.Frames:
        """Small blue, green and red frames. Asking for each one means none can pile up."""
        return self._ask(m.Preview(), m.Frames)

    def keep_calibration(self, calibration: Calibration) -> None:
        self._ask(m.PutCalibration(calibration.data), m.Done)
        self._calibration, self.calibration_id = calibration, calibration.id

    def _calibration_named(self, calibration_id: str | None) -> Calibration | None:
        """None too for one that is lost, damaged or another unit's: the frames are still kept."""
        if calibration_id is None:
            return None
        if not self._calibration or self._calibration.id != calibration_id:
            try:
                data = self._ask(m.GetCalibration(calibration_id), m.CalibrationData).data
                self._calibration = Calibration.from_data(data)
            except InputError:
                return None
            except ProbeError as error:
                if error.code in ("uncalibrated", "storage"):
                    return None
                raise
        sound = self._calibration.id == calibration_id and self._calibration.suits(self.instrument)
        return self._calibration if sound else None

    def _assemble(self, ref: int) -> Capture:
        parts: list[m.ScanFrame] = []
        while len(parts) <= len(self.instrument.bands):
            parts.append(self._expect(ref, m.ScanFrame))
        end = self._expect(ref, m.ScanEnd)
        record, made = end.record, datetime.now(UTC) - timedelta(seconds=end.age_s)
        calibration = self._calibration_named(record.calibration_id)
        try:
            labels = [(part.capture_id, part.frame.exposure) for part in parts]
            if labels != [(record.capture_id, exposure) for exposure in record.exposures]:
                raise ValueError("its frames are not those of its record")
            frames = np.stack([part.frame.pixels for part in parts])
            return Capture(
                self.instrument, record, made.isoformat(timespec="seconds"), frames, calibration
            )
        except ValueError as error:
            raise ProbeError("link", f"The capture came garbled ({error}). Try again.") from error

    def _ask(self, request: m.Request, kind: type[A], timeout_s: float | None = None) -> A:
        return self._expect(self._send(request), kind, timeout_s)

    def _send(self, request: m.Request) -> int:
        ref = next(self._refs)
        try:
            self._socket.send(wire.encode(msgspec.structs.replace(request, ref=ref)), zmq.DONTWAIT)
        except (zmq.Again, ValueError, OverflowError) as error:
            raise ProbeError("link", f"The request could not be sent: {error}.") from error
        return ref

    def _expect(self, ref: int, kind: type[A], timeout_s: float | None = None) -> A:
        early = ref == self._listening and self._pressed
        answer = (
            self._pressed.pop(0) if early else self._receive(ref, timeout_s or _ANSWER_TIMEOUT_S)
        )
        if answer is None:
            raise ProbeError("no-answer", "The probe stopped answering. Check its link and power.")
        if isinstance(answer, m.Refusal):
            raise ProbeError(answer.code, answer.message)
        if not isinstance(answer, kind):
            raise ProbeError("link", "Part of the probe's answer was lost. Try again.")
        return answer

    def _receive(self, ref: int, timeout_s: float) -> m.Answer | None:
        """The next answer to `ref`. A button's capture is put by; answers come late are dropped."""
        deadline_s = time.monotonic() + timeout_s
        while self._socket.poll(max(round((deadline_s - time.monotonic()) * 1000), 0)):
            try:
                answer = wire.answers.decode(self._socket.recv(copy=False).buffer)
            except msgspec.DecodeError as error:
                message = f"The probe's answer was not understood ({error}). Update both ends."
                raise ProbeError("version", message) from error
            if answer.ref in (ref, 0):  # 0: a request so garbled that its own was unreadable
                return answer
            if answer.ref == self._listening:
                self._pressed.append(answer)
        return None


@contextmanager
def connect(address: str, key: bytes, timeout_s: float = _GREETING_TIMEOUT_S) -> Iterator[Probe]:
    """`key` is the probe's public key, so that nothing else can pass for it."""
    with zmq.Context() as context, wire.open_socket(context, zmq.DEALER) as socket:
        socket.curve_publickey, socket.curve_secretkey = host_keys()
        socket.curve_serverkey = key
        try:
            socket.connect(address)
        except zmq.ZMQError as error:
            raise ProbeError("address", f"{address} is not a usable address.") from error
        yield Probe(socket, timeout_s)
