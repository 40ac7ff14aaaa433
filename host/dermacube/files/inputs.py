"""Finding the files that a user means."""

import logging
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from dermacube.core.errors import InputError
from dermacube.files.photograph import SUFFIXES

log = logging.getLogger(__name__)

# Pictures that cannot be read are listed all the same: passed over, they would be lesions missed.
_OTHER_PICTURES = "jpe jfif jp2 jxl gif avif heic heif dcm dicom dng cr2 cr3 nef arw orf raf rw2"
PICTURES = SUFFIXES | {f".{ending}" for ending in _OTHER_PICTURES.split()}


def expand(paths: Iterable[Path]) -> list[Path]:
    """Files as they are given; for a folder, the pictures in and below it, in order.

    A folder that has none, or cannot be listed, stands for itself, so that it is reported.
    """
    files: list[Path] = []
    for path in paths:
        found = list(walk(path)) if os.path.isdir(path) else []
        pictures = [p for p in found if is_picture(p) or os.path.isdir(p)]
        if others := sorted(set(found) - set(pictures)):
            log.warning("Passed over, as not pictures: %d, such as %r", len(others), str(others[0]))
        files += pictures or [path]
    return files


def stem(path: Path) -> str:
    """The name without its ending, `.ome.tif` counting as one."""
    return path.stem[:-4] if path.stem.lower().endswith(".ome") else path.stem


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURES


def key(name: str) -> str:
    """The same however a disk spells its case and accents."""
    return unicodedata.normalize("NFC", name).casefold()


def by_name(paths: Iterable[Path], folder: Path) -> dict[str, set[Path]]:
    """Under its path in the folder and under its bare name, each with and without its ending."""
    named = defaultdict(set)
    for path in paths:
        place = Path(os.path.relpath(path, folder))
        for name in (path.name, stem(path)):
            for spelling in (name, place.with_name(name).as_posix()):
                named[key(spelling)].add(path)
    return named


def the_one_named(name: str, known: dict[str, set[Path]], folder: Path) -> Path:
    """The file that a table means, of those that `by_name` has listed."""
    plain = key(name.replace("\\", "/").removeprefix("./"))
    named = {p for p in known[plain] if key(p.name) == plain and p.parent == folder}
    if not (named := named or known[plain]):
        raise InputError(f"{folder} has no photograph or capture named {name!r}.")
    if len(named) > 1:
        raise InputError(f"{name!r} fits {' and '.join(map(str, sorted(named)))}.")
    return min(named)


def walk(folder: Path, above: frozenset[str] = frozenset()) -> Iterator[Path]:
    if (real := os.path.realpath(folder)) in above:  # a link that leads round in a circle
        return
    try:
        entries = sorted(p for p in folder.iterdir() if not p.name.startswith("."))
    except OSError:
        yield folder
        return
    for entry in entries:
        yield from walk(entry, above | {real}) if os.path.isdir(entry) else [entry]
