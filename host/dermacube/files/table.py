"""Tables of text, as spreadsheets save them."""

import csv
import difflib
import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

from dermacube.core.errors import InputError

Row = dict[str, str]


def read_table(
    path: Path, columns: Mapping[str, Sequence[str]], vital: Sequence[str] = ()
) -> list[tuple[str, Row]]:
    """Each filled row, with where it is. `columns` gives each one's other names.

    The header is the first row that names the first of them. A missing column reads as empty.
    An unknown column that so much as begins a word like a `vital` one is refused.
    """
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8. Save it as 'CSV UTF-8'.") from error
    names = {name: column for column, others in columns.items() for name in (column, *others)}
    key = next(iter(columns))
    for start, line in enumerate(lines):  # noqa: B007
        cells = [names.get(_name(cell)) for cell in re.split(r"[,;\t]", line)]
        if key in cells and len(cells) > 1:
            break
    else:
        wanted = " or ".join((key, *columns[key]))
        raise InputError(f"{path} has no header with a column named {wanted}, and others.")
    reader = csv.reader(lines[start:], delimiter=max(",;\t", key=line.count), strict=True)
    rows = []
    try:
        header = [_name(cell) for cell in next(reader)]
        _check(path, header, names, vital)
        for cells_as_saved in reader:
            where = f"{path}, line {start + reader.line_num}"
            values = [" ".join(cell.split()) for cell in cells_as_saved]
            if any(values[len(header) :]):
                raise InputError(f"{where} has more cells than the header has names.")
            found = dict(zip_longest(header, values, fillvalue=""))
            if any(values):
                row = {c: _first(found, c, *others) for c, others in columns.items()}
                rows.append((where, row))
    except csv.Error as error:
        raise InputError(f"{path}, line {start + reader.line_num}: {error}.") from error
    return rows


def number(row: Mapping[str, str], column: str, ending: str) -> float | None:
    """Nothing here reaches a thousand, so a comma is a decimal one."""
    if not (text := row[column].strip().rstrip(ending).replace(",", ".")):
        return None
    if not re.fullmatch(r"\d{1,3}(\.\d*)?|\.\d+", text):
        raise InputError(f"{column} is {row[column]!r}; give a number, or nothing.")
    return float(text)


def _name(cell: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", cell.lower().replace("%", " percent ")))


def _first(row: Row, *names: str) -> str:
    return next(filter(None, map(row.get, names)), "")


def _check(
    path: Path, header: Sequence[str], names: Mapping[str, str], vital: Sequence[str]
) -> None:
    """A mistyped name would otherwise make its column read as empty."""
    present = {names.get(name) for name in header}
    missing = [name for name, column in names.items() if column not in present]
    for name in header:
        if name in names and header.count(name) > 1:
            raise InputError(f"{path} has two columns named {name}. Remove one.")
        if name not in names and not name[-1:].isdigit():
            alike = [column for column in vital if column[:5] in name]
            for meant in alike + difflib.get_close_matches(name, missing, 1, 0.8):
                raise InputError(
                    f"{path} has a column {name}. If it holds just what {names[meant]} does, "
                    "name it so; if not, give it a name unlike that."
                )
