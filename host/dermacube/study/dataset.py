"""A labelled set of photographs on disk: `metadata.csv`, `images/` and `masks/`."""

import csv
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np

from dermacube.core.arrays import Mask, Picture
from dermacube.core.diagnoses import DIAGNOSES
from dermacube.core.errors import InputError
from dermacube.files.photograph import SUFFIXES, read_mask, read_photograph

OTHER_BENIGN = "benign_other"
SPLITS = ("train", "val", "external")
_CHOICES = {"dx": (*DIAGNOSES, OTHER_BENIGN), "split": SPLITS}


@dataclass(frozen=True)
class Case:
    """One photograph and what is known of it."""

    photograph: Path
    outline: Path | None
    diagnosis: str
    split: str
    lesion: str
    patient: str
    clinic: str
    collection: str
    confirmed_by: str
    cache: Path | None = None

    @property
    def biopsied(self) -> bool:
        return self.confirmed_by == "histopathology"

    @property
    def watched(self) -> bool:
        return self.confirmed_by.startswith("serial imaging")

    def picture(self) -> Picture:
        return self._cached("picture", lambda: read_photograph(self.photograph).picture)

    def mask(self) -> Mask | None:
        if not (outline := self.outline):
            return None
        return self._cached("mask", lambda: read_mask(outline, self.picture().shape))

    def _cached(self, kind: str, decode: Callable[[], Picture]) -> Picture:
        """Training reads each file many times; with a `cache` folder it is decoded once."""
        if not self.cache:
            return decode()
        path = self.cache / f"{self.photograph.stem}.{kind}.npy"
        if not path.exists():
            with tempfile.NamedTemporaryFile(dir=self.cache, delete=False) as partial:
                np.save(partial, decode())
            Path(partial.name).replace(path)
        return np.asarray(np.load(path, mmap_mode="r"))


def read_cases(folder: Path, cache: Path | None = None) -> list[Case]:
    table = folder / "metadata.csv"
    images = {p.stem: p for p in folder.glob("images/*") if p.suffix.lower() in SUFFIXES}
    masks = {p.stem.removesuffix("_segmentation"): p for p in folder.glob("masks/*.png")}
    cases: dict[str, Case] = {}
    for line, row in _rows(table):
        where, name = f"{table}, line {line}", row["isic_id"]
        for column, choices in _CHOICES.items():
            row[column] = row[column].lower()
            if row[column] not in choices:
                raise InputError(
                    f"{where}: {column} is {row[column]!r}; use one of {', '.join(choices)}."
                )
        if name not in images:
            raise InputError(f"{where}: {folder / 'images'} has no photograph named {name!r}.")
        if name in cases:
            raise InputError(f"{where}: {name} is listed twice. Remove one row.")
        cases[name] = Case(
            photograph=images[name],
            outline=masks.get(name),
            diagnosis=row["dx"],
            split=row["split"],
            lesion=row.get("lesion_id") or name,
            patient=row.get("patient_id", ""),
            clinic=row.get("attribution", ""),
            collection=row.get("collection", ""),
            confirmed_by=row.get("diagnosis_confirm_type", "").lower(),
            cache=cache,
        )
    return list(cases.values())


def _rows(table: Path) -> list[tuple[int, dict[str, str]]]:
    """Each filled row with its line number, under the first row that names `isic_id`."""
    try:
        lines = table.read_text(encoding="utf-8-sig").splitlines(keepends=True)
    except OSError as error:
        raise InputError(f"{table} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{table} is not UTF-8. Save it as 'CSV UTF-8'.") from error
    names_id = re.compile(r'(^|[,;\t])[ "]*isic_id[ "]*[,;\t\r\n]', re.IGNORECASE)
    start = next((i for i, line in enumerate(lines) if names_id.search(line)), None)
    if start is None:
        raise InputError(f"{table} has no isic_id column. Name the photographs' column so.")
    reader = csv.reader(lines[start:], delimiter=max(",;\t", key=lines[start].count))
    header = [name.strip().lower() for name in next(reader)]
    for column in ("isic_id", *_CHOICES):
        if header.count(column) != 1:
            raise InputError(f"{table} needs exactly one column named {column}.")
    rows = []
    for cells in reader:
        line, cells = start + reader.line_num, [cell.replace("\xa0", " ").strip() for cell in cells]
        if any(cells[len(header) :]):
            raise InputError(f"{table}, line {line} has more cells than the header has names.")
        if any(cells):
            rows.append((line, dict(zip_longest(header, cells, fillvalue=""))))
    return rows
