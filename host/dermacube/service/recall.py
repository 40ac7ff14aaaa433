"""The captures that a fault may have touched."""

from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from dermacube.files import receipts
from dermacube.files.capture import read_origin
from dermacube.records.rows import Image
from dermacube.records.store import Records


class Suspect(NamedTuple):
    made: str
    path: Path
    patient: str  # the record number, or else the id; empty if it is in no one's record
    lesion: int | None


def captures_since(serial: str, since: str, *, simulated: bool) -> list[Suspect]:
    """Of those that this computer has kept, in its records or wherever `capture` put them."""
    with closing(Records(practice=simulated)) as records:
        filed = {
            records.captures / i.file: i for i in records.select(Image, "WHERE made >= ?", since)
        }
        since_s, found = datetime.fromisoformat(since).timestamp() if since else 0, {}
        for path in (*_written_since(since_s), *filed):
            if (origin := read_origin(path)) and origin[1] == serial and origin[2] >= since:
                visit_id = filed[path].visit_id if path in filed else None
                case = records.case(visit_id) if visit_id else None
                patient = (case.patient.number or case.patient.id) if case else ""
                found[origin[0]] = Suspect(
                    origin[2], path, patient, case.lesion.number if case else None
                )
    return sorted(found.values(), key=lambda suspect: suspect.made)


def _written_since(since_s: float) -> Iterator[Path]:
    return (p for p in receipts.places() if p.is_file() and p.stat().st_mtime >= since_s)
