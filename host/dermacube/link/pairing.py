"""The probes that this host knows, each by a name, an address and a public key."""

import re
from pathlib import Path
from typing import Literal

import msgspec

from dermacube.core.errors import InputError, UsageError
from dermacube.files.home import home
from dermacube_probe.protocol import storage, wire

SIMULATED = "sim"


class Pairing(msgspec.Struct, frozen=True):
    address: str
    key: str


class _Book(msgspec.Struct):
    format: Literal[1]
    probes: dict[str, Pairing]


def remember(name: str, pairing: Pairing) -> None:
    book = _read()
    book.probes[name] = pairing
    storage.write_durably(_path(), msgspec.json.format(msgspec.json.encode(book)))


def look_up(name_or_address: str) -> Pairing:
    probes = _read().probes
    by_address = {pairing.address: pairing for pairing in probes.values()}
    if found := probes.get(name_or_address) or by_address.get(full_address(name_or_address)):
        return found
    known = ", ".join([*probes, SIMULATED])
    raise UsageError(f"No probe {name_or_address!r} is paired. Use {known}; or `dermacube pair`.")


def full_address(address: str) -> str:
    """`probe.local` and `probe.local:5740` both mean `tcp://probe.local:5740`."""
    address = address.removeprefix("tcp://")
    return f"tcp://{address}" if re.search(r":\d+$", address) else f"tcp://{address}:{wire.PORT}"


def _path() -> Path:
    return home() / "probes.json"


def _read() -> _Book:
    try:
        return msgspec.json.decode(_path().read_text(encoding="utf-8-sig"), type=_Book)
    except FileNotFoundError:
        return _Book(1, {})
    except (UnicodeError, msgspec.DecodeError) as error:
        raise InputError(f"{_path()} is damaged ({error}). Mend or delete it.") from error
