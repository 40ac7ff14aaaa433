"""One attempt at one unit, and the folder in which a station keeps them."""

import itertools
import re
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import field

from dermacube.bench.history import Paper
from dermacube.bench.limits import Limit, Test
from dermacube.core.errors import InputError
from dermacube.core.result import Fault
from dermacube.files import outputs


class Record(Paper, frozen=True, kw_only=True):
    outcome: Literal["pass", "fail", "could-not-test"]
    findings: list[Fault]
    serial: str
    hardware_id: str
    simulated: bool
    station: str
    firmware: str
    software: str
    attempt: int
    golden: bool = False  # if so, it is the station that passed or failed
    duration_s: float = 0  # of probe and computing; the operator's own time is left out
    calibration_id: str | None = None
    tests: list[Test] = field(default_factory=list)
    limits: dict[str, Limit]
    certificates: str | None = None  # the SHA-256 of the site's own

    @property
    def provisioned(self) -> bool:
        """Sealing notes the unit's key, and nothing else writes a note."""
        return bool(self.note)


def read_records(folder: Path) -> list[Record]:
    """Oldest first. A damaged one stops all, or a cloned serial number could slip by."""
    records = []
    for path in folder.glob("*/attempt-*.json"):
        try:
            records.append(msgspec.json.decode(path.read_bytes(), type=Record))
        except msgspec.DecodeError as error:
            raise InputError(f"{path} is damaged ({error}). Restore it or move it.") from error
    return sorted(records, key=lambda record: (record.made, record.attempt))


def path_of(folder: Path, serial: str, attempt: int) -> Path:
    return folder / re.sub(r"[^\w-]", "_", serial, flags=re.ASCII) / f"attempt-{attempt}.json"


def next_attempt(folder: Path, serial: str) -> int:
    return next(n for n in itertools.count(1) if not path_of(folder, serial, n).exists())


def claim_serial(folder: Path, record: Record) -> None:
    """Of two stations that were given one number at once, one wins."""
    claim = path_of(folder, record.serial, 1).with_name("computer.txt")
    claim.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError), claim.open("x") as file:
        file.write(record.hardware_id)
    if claim.read_text() != record.hardware_id:
        raise InputError(f"{record.serial} has been given to another unit. Check the label.")


def write_record(folder: Path, record: Record, certificate: str, *, replace: bool = False) -> Path:
    path = path_of(folder, record.serial, record.attempt)
    with outputs.new_file(path, replace=replace) as partial:
        partial.write_bytes(msgspec.json.format(msgspec.json.encode(record)))
    outputs.write(path.with_suffix(".html"), certificate)
    return path.with_suffix(".html")
