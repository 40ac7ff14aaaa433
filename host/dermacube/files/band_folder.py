"""A folder that is one cube: an image for each band, with dark and white frames."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

_ROLES = {"dark": "dark", "black": "dark", "white": "white", "flat": "white"}
_SUFFIXES = (".png", ".tif", ".tiff", ".bmp", ".pgm", ".jpg", ".jpeg")
_LEAST_BANDS = 3


@dataclass(frozen=True)
class Frame:
    path: Path
    role: str  # "band", "dark" or "white"
    nm: int | None  # a dark or a white frame without one serves every band


def frames(folder: Path, entries: Iterable[Path]) -> list[Frame]:
    """None, unless the names say that it is such a folder: `550nm.tif`, or a dark and a white."""
    found = []
    for entry in entries:
        inner = sorted(entry.iterdir()) if entry.name.lower() in _ROLES and entry.is_dir() else []
        for path in inner or [entry]:
            name = path.relative_to(folder).with_suffix("").as_posix().lower()
            role = next((_ROLES[w] for w in re.findall("[a-z]+", name) if w in _ROLES), "band")
            frame = Frame(path, role, wavelength_in(name))
            is_image = path.suffix.lower() in _SUFFIXES and not path.name.startswith(".")
            if is_image and (frame.nm or role != "band"):
                found.append(frame)
    bands = [frame for frame in found if frame.role == "band"]
    says_nm = all(re.search(r"\d[ _-]?nm", frame.path.stem.lower()) for frame in bands)
    has_both = {frame.role for frame in found} == {"band", "dark", "white"}
    return found if len(bands) >= _LEAST_BANDS and (says_nm or has_both) else []


def wavelength_in(name: str) -> int | None:
    """The number before "nm"; else the only one that could be a wavelength."""
    numbers = re.findall(r"(?<![\d.])(\d{3,4}(?:\.\d+)?)(?![\d])([ _-]?nm)?", name.lower())
    likely = [(round(float(n)), unit) for n, unit in numbers if 300 <= float(n) <= 2500]
    chosen = [nm for nm, unit in likely if unit] or [nm for nm, _ in likely]
    return chosen[0] if len(chosen) == 1 else None
