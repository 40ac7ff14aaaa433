"""The control loop. One thread serves hosts and the button, and so owns the hardware."""

import logging
import signal
import sys
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import assert_never

from msgspec.structs import replace

from dermacube_probe import __version__
from dermacube_probe.board import Board
from dermacube_probe.drivers.hardware import Hardware, open_hardware
from dermacube_probe.drivers.platform import Platform
from dermacube_probe.errors import ProbeFaultError
from dermacube_probe.protocol import messages as m
from dermacube_probe.protocol.instrument import Instrument, ScanRecord
from dermacube_probe.sequencer import Sequencer
from dermacube_probe.server import Peer, Server
from dermacube_probe.state import State

log = logging.getLogger(__name__)

MAX_WAITING_CAPTURES = 3  # for each host
_POLL_MS = 10
_MAX_PEERS = 16
_RETRY_NS = 5 * 10**9


@dataclass(frozen=True)
class _Waiting:
    """A capture that its host has not yet acknowledged."""

    host_key: str
    frames: list[m.ScanFrame]
    record: ScanRecord
    made_ns: int


class Daemon:
    def __init__(
        self, board: Board, platform: Platform, hardware: Hardware, state: State, server: Server
    ) -> None:
        self.server, self._state = server, state
        self._clock, self._button = platform.clock, hardware.button
        self._sequencer = Sequencer(board, hardware, platform.clock)
        self._instrument = Instrument(
            platform.serial,
            __version__,
            platform.simulated,
            board.optics,
            board.bands,
            board.analogue.capacitance_f,
        )
        self._greeted: list[Peer] = []
        self._listener: tuple[Peer, m.Listen] | None = None
        self._waiting: dict[str, _Waiting] = {}
        self._retry_ns = 0

    def run(self) -> None:
        """Serve until a signal ends the process, by way of every `finally`."""
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: sys.exit(0))
        while True:
            self.step()

    def step(self) -> None:
        self._keep_alive()
        if self._button.was_pressed() and self._listener:
            (peer, listen), self._listener = self._listener, None
            if self.server.send(peer, m.Pressed(ref=listen.ref)):  # not for a host that has gone
                self._serve(peer, m.Scan(listen.token, ref=listen.ref))
        elif received := self.server.receive(_POLL_MS):
            self._serve(*received)

    def _keep_alive(self) -> None:
        if self._clock.monotonic_ns() >= self._retry_ns:
            try:
                self._sequencer.keep_alive()
            except ProbeFaultError as fault:
                log.warning("%s", fault)
                self._retry_ns = self._clock.monotonic_ns() + _RETRY_NS

    def _serve(self, peer: Peer, request: m.Request) -> None:
        try:
            answer = self._answer(peer, request)
        except ProbeFaultError as fault:
            answer = m.Refusal(fault.code, str(fault))
        except OSError as error:
            answer = m.Refusal("storage", f"The probe cannot use its card: {error.strerror}.")
        self._send(peer, request, answer)

    def _send(self, peer: Peer, request: m.Request, message: m.Message) -> None:
        self.server.send(peer, replace(message, ref=request.ref))

    def _answer(self, peer: Peer, request: m.Request) -> m.Message:  # noqa: C901 (one case each)
        if peer not in self._greeted and not isinstance(request, m.Hello):
            raise ProbeFaultError("handshake", "The probe restarted or was not greeted. Reconnect.")
        match request:
            case m.Hello():
                return self._greet(peer, request)
            case m.Scan():
                return self._scan(peer, request)
            case m.Fire():
                frame = self._sequencer.fire(request.wavelength_nm, request.drive)
                return m.Frames((frame,), self._sequencer.status())
            case m.Preview():
                return m.Frames(self._sequencer.preview(), self._sequencer.status())
            case m.Resend():
                return self._resend(peer, request)
            case m.GetCalibration():
                return m.CalibrationData(self._state.calibration(request.calibration_id))
            case m.PutCalibration():
                self._state.keep_calibration(request.data)
            case m.Listen():
                self._listener = peer, request
            case m.Acknowledge():
                if request.capture_id in self._waiting_for(peer):
                    del self._waiting[request.capture_id]
            case _:
                assert_never(request)
        return m.Done()

    def _greet(self, peer: Peer, hello: m.Hello) -> m.Welcome:
        if hello.version != m.VERSION:
            raise ProbeFaultError(
                "version",
                f"The probe speaks protocol {m.VERSION} and the host {hello.version}. "
                f"Update the {'probe' if hello.version > m.VERSION else 'host'}.",
            )
        self._greeted = [*(p for p in self._greeted if p != peer), peer][-_MAX_PEERS:]
        waiting = self._waiting_for(peer)
        return m.Welcome(m.VERSION, self._instrument, self._state.calibration_id, waiting)

    def _scan(self, peer: Peer, request: m.Scan) -> m.Message:
        if len(self._waiting_for(peer)) >= MAX_WAITING_CAPTURES:
            message = "The probe holds captures that this host has yet to collect. Reconnect."
            raise ProbeFaultError("full", message)
        capture_id, sent = uuid.uuid4().hex, list[m.ScanFrame]()

        def emit(frame: m.Frame) -> None:
            sent.append(m.ScanFrame(capture_id, frame))
            self._send(peer, request, sent[-1])

        record = self._sequencer.scan(
            emit,
            capture_id=capture_id,
            token=request.token,
            calibration_id=self._state.calibration_id,
            drives=request.drives,
        )
        self._waiting[capture_id] = _Waiting(peer.key, sent, record, self._clock.monotonic_ns())
        return m.ScanEnd(record)

    def _resend(self, peer: Peer, request: m.Resend) -> m.Message:
        if request.capture_id not in self._waiting_for(peer):
            raise ProbeFaultError("unknown-capture", "The probe no longer has that capture.")
        held = self._waiting[request.capture_id]
        for frame in held.frames:
            self._send(peer, request, frame)
        return m.ScanEnd(held.record, age_s=(self._clock.monotonic_ns() - held.made_ns) * 1e-9)

    def _waiting_for(self, peer: Peer) -> tuple[str, ...]:
        return tuple(name for name, held in self._waiting.items() if held.host_key == peer.key)


@contextmanager
def open_daemon(board: Board, platform: Platform, state: State, address: str) -> Iterator[Daemon]:
    with (
        open_hardware(platform, board, state.folder) as hardware,
        closing(Server(state, address)) as server,
    ):
        yield Daemon(board, platform, hardware, state, server)
