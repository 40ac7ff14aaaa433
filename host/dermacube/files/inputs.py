"""Finding the files that a user means."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from dermacube.files.photograph import SUFFIXES

# Pictures that cannot be read are listed all the same: passed over, they would be lesions missed.
_PICTURES = SUFFIXES | {".heic", ".heif", ".avif", ".dcm", ".dng", ".gif", ".jfif"}


def expand(paths: Iterable[Path]) -> list[Path]:
    """Files as they are given; for a folder, the pictures in and below it, in order.

    A folder that has none, or cannot be listed, stands for itself, so that it is reported.
    """
    files: list[Path] = []
    for path in paths:
        files += (list(_pictures(path)) if path.is_dir() else []) or [path]
    return files


def stem(path: Path) -> str:
    """The name without its ending, `.ome.tif` counting as one."""
    return path.stem[:-4] if path.stem.lower().endswith(".ome") else path.stem


def _pictures(folder: Path) -> Iterator[Path]:
    try:
        entries = sorted(p for p in folder.iterdir() if not p.name.startswith("."))
    except OSError:
        yield folder
        return
    for entry in entries:
        if os.path.isdir(entry):  # noqa: PTH112 (unlike Path.is_dir, it never raises)
            if not (entry.is_symlink() and folder.resolve().is_relative_to(entry.resolve())):
                yield from _pictures(entry)
        elif entry.suffix.lower() in _PICTURES:
            yield entry
