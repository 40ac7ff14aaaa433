"""Messages as bytes, and the socket settings that both ends need."""

import hashlib
from typing import TypeAlias

import msgspec
import zmq

from dermacube_probe.protocol.messages import Answer, Message, Request

PORT = 5740
MAX_MESSAGE_BYTES = 16 * 2**20
QUEUE_MESSAGES = 32  # over two captures; ZeroMQ's own 1,000 would be 2.5 GB of frames

Socket: TypeAlias = "zmq.Socket[bytes]"
requests: msgspec.msgpack.Decoder[Request] = msgspec.msgpack.Decoder(Request)
answers: msgspec.msgpack.Decoder[Answer] = msgspec.msgpack.Decoder(Answer)


def encode(message: Message) -> bytes:
    """A message is always one part, since ZeroMQ's size limit holds for each part alone."""
    data = msgspec.msgpack.encode(message)
    if len(data) > MAX_MESSAGE_BYTES:  # the receiver would drop it and tell no one
        raise ValueError(f"a message of {len(data):,} bytes is over {MAX_MESSAGE_BYTES:,}")
    return data


def open_socket(context: "zmq.Context[Socket]", kind: int) -> Socket:
    if not zmq.has("curve"):
        raise OSError("This build of ZeroMQ cannot encrypt (no CURVE). Install pyzmq's wheel.")
    socket = context.socket(kind)
    socket.linger = 200
    socket.maxmsgsize = MAX_MESSAGE_BYTES
    socket.sndhwm = socket.rcvhwm = QUEUE_MESSAGES
    socket.heartbeat_ivl = 2_000
    socket.heartbeat_timeout = 20_000
    return socket


def calibration_id(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
