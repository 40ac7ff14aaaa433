"""The probe's end of the link: an encrypted ROUTER socket that only known hosts can reach."""

import logging
from contextlib import ExitStack
from typing import NamedTuple

import msgspec
import zmq
from zmq.auth.thread import ThreadAuthenticator

from dermacube_probe.protocol import wire
from dermacube_probe.protocol.messages import Message, Refusal, Request
from dermacube_probe.state import State

log = logging.getLogger(__name__)


class Peer(NamedTuple):
    route: bytes  # one connection
    key: str  # one host, over all its connections


class Server:
    def __init__(self, state: State, address: str) -> None:
        self._state = state
        with ExitStack() as stack:
            context = stack.enter_context(zmq.Context())
            # Without this, and before binding, CURVE admits anyone who has the public key.
            authenticator = ThreadAuthenticator(context)
            authenticator.start()
            stack.callback(authenticator.stop)
            authenticator.configure_curve_callback("*", self)
            self._socket = socket = stack.enter_context(wire.open_socket(context, zmq.ROUTER))
            socket.curve_secretkey, socket.curve_server = state.secret_key, True
            socket.router_mandatory = True  # or what cannot be delivered is dropped in silence
            socket.bind(address)
            self.address = socket.getsockopt_string(zmq.LAST_ENDPOINT)
            self.close = stack.pop_all().close

    def callback(self, _domain: str, key: bytes) -> bool:
        """The authenticator asks at every handshake, so a key counts as soon as it is added."""
        return self._state.knows(key)

    def receive(self, timeout_ms: int) -> tuple[Peer, Request] | None:
        if not self._socket.poll(timeout_ms):
            return None
        route, body, *more = self._socket.recv_multipart(copy=False)
        peer = Peer(route.bytes, str(body.get("User-Id")))
        try:
            if more:
                raise msgspec.DecodeError("it has several parts")
            return peer, wire.requests.decode(body.buffer)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            self.send(peer, Refusal("malformed", f"The request was not understood: {error}."))
            return None

    def send(self, peer: Peer, message: Message) -> bool:
        """Queue the message and return at once: a slow host must never hold up a pulse.

        Encoding copies, so the queue never points into a buffer that is used again.
        """
        try:
            self._socket.send_multipart([peer.route, wire.encode(message)], zmq.DONTWAIT, False)
        except zmq.ZMQError as error:
            log.warning("%s not delivered: %s", type(message).__name__, error)
            return False
        return True
