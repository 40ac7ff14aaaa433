"""The probes that this host knows, each by a name, an address and a public key."""

import logging
import re
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from dermacube.core.errors import InputError, UsageError
from dermacube.files.home import home
from dermacube_probe.protocol import storage, wire
from dermacube_probe.protocol.messages import Key

log = logging.getLogger(__name__)

SIMULATED = "sim"


class Pairing(msgspec.Struct, frozen=True):
    address: str
    key: Key
    by_mdns: bool = False  # if so, it is sought again when it is no longer at that address


class _Book(msgspec.Struct):
    format: Literal[1]
    probes: dict[str, Pairing]


def remember(name: str, pairing: Pairing) -> None:
    book = _read()
    if (before := book.probes.get(name, pairing)).key != pairing.key:
        log.warning("%r no longer means the probe with the key %s", name, before.key)
    book.probes[name] = pairing
    storage.write_durably(_path(), msgspec.json.format(msgspec.json.encode(book)))


def probes() -> dict[str, Pairing]:
    return _read().probes


def moved(pairing: Pairing, address: str) -> None:
    for name in [name for name, known in probes().items() if known == pairing]:
        remember(name, Pairing(address, pairing.key, by_mdns=True))


def look_up(name_or_address: str) -> Pairing:
    book = probes()
    by_address = {pairing.address: pairing for pairing in book.values()}
    with suppress(UsageError):  # a name need not be a possible address
        if found := book.get(name_or_address) or by_address.get(full_address(name_or_address)):
            return found
    known = ", ".join([*book, SIMULATED])
    raise UsageError(f"No probe {name_or_address!r} is paired. Use {known}; or `dermacube pair`.")


def full_address(address: str) -> str:
    """`probe.local` and `probe.local:5740` both mean `tcp://probe.local:5740`."""
    found = re.fullmatch(r"(?:tcp://)?([\w.-]+)(?::(\d{1,5}))?", address.strip(), re.ASCII)
    if not found or (port := int(found[2] or wire.PORT)) > 65535:
        raise UsageError(f"{address!r} is not a host name or IPv4 address, with an optional :PORT.")
    return f"tcp://{found[1].lower()}:{port}"


def _path() -> Path:
    return home() / "probes.json"


def _read() -> _Book:
    try:
        return msgspec.json.decode(_path().read_text(encoding="utf-8-sig"), type=_Book)
    except FileNotFoundError:
        return _Book(1, {})
    except (UnicodeError, msgspec.DecodeError) as error:
        raise InputError(f"{_path()} is damaged ({error}). Mend or delete it.") from error
