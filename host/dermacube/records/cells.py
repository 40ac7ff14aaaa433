"""The values in a clinic's tables, as people type them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import date

from dermacube.core.errors import InputError
from dermacube.files.table import Row
from dermacube.records.rows import fold


@contextmanager
def at(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def day(row: Row, column: str) -> date | None:
    """Year first, or day first with points. With slashes, day and month cannot be told apart."""
    if not (text := row[column]):
        return None
    with suppress(ValueError):
        if found := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)([ T]\d.*)?", text):
            return date(int(found[1]), int(found[2]), int(found[3]))
        if found := re.fullmatch(r"(\d\d?)\.(\d\d?)\.(\d{4})( \d.*)?", text):
            return date(int(found[3]), int(found[2]), int(found[1]))
    raise InputError(f"{column} is {text!r}; write dates year first, as 2026-12-31.")


def record_number(row: Row) -> str:
    if re.fullmatch(r"\d+([.,]\d+)?E\+\d+|\d+[.,]0+", text := row["patient"], re.IGNORECASE):
        raise InputError(
            f"patient is {text!r}, as a spreadsheet spoils it. Save the column as text."
        )
    return text


def lesion_number(row: Row) -> int:
    if not (found := re.fullmatch(r"0*([1-9]\d{0,3})([.,]0+)?", row["lesion"])):
        raise InputError(f"lesion is {row['lesion']!r}; give its number for this patient, from 1.")
    return int(found[1])


def choice(row: Row, column: str, meanings: Mapping[str, str]) -> str:
    """`meanings` gives each spelling's value."""
    known = {_plain(spelling): value for spelling, value in meanings.items()} | {"": ""}
    if _plain(row[column]) not in known:
        wanted = ", ".join(filter(None, dict.fromkeys(meanings.values())))
        raise InputError(f"{column} is {row[column]!r}; use one of {wanted}.")
    return known[_plain(row[column])]


def _plain(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", fold(text))).replace("naev", "nev") or text
