"""The daemon on a loopback socket, driven one step at a time by a client written from scratch."""

import subprocess
import sys
from contextlib import ExitStack

import msgspec
import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st

from bare import SOUND, is_off, lit
from dermacube_probe.daemon import MAX_WAITING_CAPTURES, open_daemon
from dermacube_probe.protocol import messages as m
from dermacube_probe.protocol import storage, wire
from dermacube_probe.server import Peer
from dermacube_probe.state import State


class Client:
    def __init__(self, daemon, twin, socket):
        self.daemon, self.twin, self.socket = daemon, twin, socket

    def hear(self, steps=500):
        for _ in range(steps):
            if self.socket.poll(0):
                return wire.answers.decode(self.socket.recv())
            self.daemon.step()
            self.twin.clock.sleep(0.01)
        return None

    def ask(self, request, steps=500):
        self.socket.send(wire.encode(request))
        return self.hear(steps)

    def capture(self, first):
        return [first, *(self.hear() for _ in range(11))]


@pytest.fixture
def state(tmp_path):
    return State(tmp_path / "state")


@pytest.fixture
def join(twin, state):
    with ExitStack() as stack:
        opened = open_daemon(twin.unit.board, twin.platform, state, "tcp://127.0.0.1:*")
        daemon, context = stack.enter_context(opened), stack.enter_context(zmq.Context())

        def join(keys=None, *, allowed=True, greet=True, encrypted=True):
            keys = keys or zmq.curve_keypair()
            if allowed:  # after the server has started, which must make no difference
                state.allow(keys[0])
            socket = stack.enter_context(wire.open_socket(context, zmq.DEALER))
            if encrypted:
                socket.curve_publickey, socket.curve_secretkey = keys
                socket.curve_serverkey = state.public_key
            socket.connect(daemon.server.address)
            client = Client(daemon, twin, socket)
            client.welcome = client.ask(m.Hello(m.VERSION)) if greet else None
            return client

        yield join


def test_a_known_host_is_welcomed(join):
    welcome = join().welcome
    assert (welcome.version, welcome.calibration_id, welcome.waiting) == (1, None, ())
    assert welcome.instrument.simulated
    assert len(welcome.instrument.bands) == 10


@pytest.mark.parametrize("options", [{"allowed": False}, {"encrypted": False}])
def test_a_stranger_gets_nothing_even_with_the_probes_public_key(join, options):
    assert join(greet=False, **options).ask(m.Hello(m.VERSION), steps=50) is None
    assert isinstance(join().welcome, m.Welcome)


def test_another_version_is_told_which_end_to_update(join):
    client = join(greet=False)
    assert client.ask(m.Hello(2)).message.endswith("Update the probe.")
    assert client.ask(m.Fire(550, SOUND)).code == "handshake"


def test_a_scan_streams_its_frames_then_its_record(join, twin):
    client = join()
    *frames, end = client.capture(client.ask(m.Scan("opaque é", ref=7)))
    assert {message.ref for message in (*frames, end)} == {7}
    assert {part.capture_id for part in frames} == {end.record.capture_id}
    assert tuple(part.frame.exposure for part in frames) == end.record.exposures
    assert end.record.token == "opaque é"
    assert is_off(twin)


def test_the_button_captures_once_for_the_host_that_listens(join, twin):
    client, bystander = join(), join()
    client.ask(m.Listen("lesion-1", ref=3))
    assert client.hear(steps=5) is None
    twin.circuit.press_button = True
    assert client.hear() == m.Pressed(ref=3)
    end = client.capture(client.hear())[-1]
    assert (end.ref, end.record.token) == (3, "lesion-1")
    assert client.hear(steps=40) is None
    twin.circuit.press_button = True  # the token was spent, so this lesion is not that one
    assert client.hear(steps=10) is None
    assert bystander.hear(steps=1) is None


def test_a_press_for_a_host_that_has_gone_gives_no_light(join, twin):
    gone, other = join(), join()
    gone.ask(m.Listen("lesion-1"))
    gone.socket.close()
    other.hear(steps=30)
    twin.circuit.press_button = True
    other.hear(steps=5)
    assert not lit(twin)


def test_a_capture_waits_for_its_own_host_until_acknowledged(join):
    keys = zmq.curve_keypair()
    first, other = join(keys), join()
    sent = first.capture(first.ask(m.Scan()))
    capture_id = sent[-1].record.capture_id
    other.ask(m.Acknowledge(capture_id))
    assert other.ask(m.Resend(capture_id)).code == "unknown-capture"
    assert join().welcome.waiting == ()

    again = join(keys)
    assert again.welcome.waiting == (capture_id,)
    again.twin.clock.sleep(3600)
    *frames, end = again.capture(again.ask(m.Resend(capture_id)))
    assert (frames, end.record) == (sent[:-1], sent[-1].record)
    assert 3600 < end.age_s < 3620
    again.ask(m.Acknowledge(capture_id))
    assert join(keys).welcome.waiting == ()


def test_a_full_probe_refuses_rather_than_forgets(join):
    client = join()
    for _ in range(MAX_WAITING_CAPTURES):
        client.capture(client.ask(m.Scan()))
    assert client.ask(m.Scan()).code == "full"
    assert isinstance(join().ask(m.Scan()), m.ScanFrame)


def test_calibrations_are_kept_by_their_hash_across_a_restart(join, state):
    client = join()
    client.ask(m.PutCalibration(b"first"))
    client.ask(m.PutCalibration(b"second"))
    assert State(state.folder).calibration_id == wire.calibration_id(b"second")
    assert client.ask(m.GetCalibration(wire.calibration_id(b"first"))).data == b"first"
    assert client.ask(m.GetCalibration("../secret.key")).code == "uncalibrated"


def test_a_limit_holds_over_the_link(join):
    too_strong = msgspec.structs.replace(SOUND, current_a=5)
    assert join().ask(m.Fire(550, too_strong)).code == "limit"


def test_garbage_is_refused_and_the_daemon_carries_on(join):
    client = join()

    @given(st.binary(max_size=60), st.integers(0, 30))
    def send(noise, keep):
        client.socket.send(wire.encode(m.Fire(550, SOUND))[:keep] + noise)
        assert client.hear().code == "malformed"

    send()
    client.socket.send_multipart([wire.encode(m.Preview()), b"more"])
    assert "several parts" in client.hear().message
    assert len(client.ask(m.Preview()).frames) == 3


def test_an_oversized_message_is_refused_by_its_sender_and_by_the_probe(join, state):
    request = m.PutCalibration(bytes(wire.MAX_MESSAGE_BYTES))
    with pytest.raises(ValueError, match="is over"):
        wire.encode(request)
    client = join()
    client.socket.send(msgspec.msgpack.encode(request))
    assert client.hear(steps=50) is None
    assert state.calibration_id is None


def test_what_cannot_be_delivered_is_known_not_to_have_been(join):
    server = join().daemon.server
    assert not server.send(Peer(b"gone", ""), m.Done())


def test_a_host_that_never_reads_fills_a_short_queue_and_blocks_nothing(join):
    client = join()
    client.socket.send(wire.encode(m.Preview()))
    peer, _ = client.daemon.server.receive(5000)
    frame = m.CalibrationData(bytes(2**20))
    assert sum(client.daemon.server.send(peer, frame) for _ in range(300)) < 150


def test_sockets_close_promptly_and_notice_a_dead_peer(join):
    socket = join().socket
    assert 0 <= socket.linger <= 1000
    assert 0 < socket.heartbeat_ivl < socket.heartbeat_timeout


def test_without_encryption_there_is_no_link(monkeypatch):
    monkeypatch.setattr(zmq, "has", lambda _: False)
    with zmq.Context() as context, pytest.raises(OSError, match="CURVE"):
        wire.open_socket(context, zmq.ROUTER)


def test_keys_are_private_and_lasting(state):
    assert (state.folder / "secret.key").stat().st_mode & 0o077 == 0
    assert State(state.folder).public_key == state.public_key


def test_the_command_admits_a_host_and_will_not_run_off_a_pi(state):
    command = [sys.executable, "-m", "dermacube_probe", "--state", state.folder]
    host_key = zmq.curve_keypair()[0]
    allow = [*command, "--allow", storage.key_to_text(host_key)]
    printed = subprocess.run(allow, capture_output=True, text=True, check=True).stdout
    assert storage.key_from_text(printed) == state.public_key
    assert state.knows(host_key)
    run = [*command, "--listen", "tcp://127.0.0.1:*"]
    refused = subprocess.run(run, capture_output=True, text=True, check=False)
    assert (refused.returncode, "not a Raspberry Pi" in refused.stderr) == (1, True)
