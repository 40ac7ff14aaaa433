"""A folder that is one cube: a grey image for each band, with dark and white frames."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

_ROLE = re.compile(r"(?<![a-z])(dark|white)(ref|reference|frame|field)?s?(?![a-z])")
_NM = r"[ _-]?nm(?![a-z])"
_SUFFIXES = (".png", ".tif", ".tiff", ".bmp", ".pgm", ".jpg", ".jpeg")
_LEAST_BANDS = 3


@dataclass(frozen=True)
class Frame:
    path: Path
    role: str  # "band", "dark" or "white"
    nm: int | None  # a dark or a white frame without one serves every band


def frames(entries: Iterable[Path]) -> list[Frame]:
    """Its grey images, if their names say that it is such a folder. Colour ones are photographs."""
    found = []
    for entry in entries:
        is_role = _ROLE.fullmatch(entry.name.lower()) and entry.is_dir()
        for path in sorted(entry.iterdir()) if is_role else [entry]:
            if path.suffix.lower() in _SUFFIXES and not path.name.startswith("."):
                role = _ROLE.search(f"{entry.name}/{path.name}".lower())
                found.append(Frame(path, role[1] if role else "band", wavelength_in(path.stem)))
    if not _are_a_cube(found):  # most folders are settled without opening a file
        return []
    grey = [frame for frame in found if not _is_colour(frame.path)]
    return grey if _are_a_cube(grey) else []


def wavelength_in(name: str) -> int | None:
    """The number before "nm"; else the only one that could be a wavelength, and is not a time."""
    numbers = re.findall(rf"(?<!\d)(\d{{3,4}}(?:\.\d+)?)(?!\d| ?[mµu]s)({_NM})?", name.lower())
    likely = [(round(float(n)), unit) for n, unit in numbers if 300 <= float(n) <= 2500]
    chosen = [nm for nm, unit in likely if unit] or [nm for nm, _ in likely]
    return chosen[0] if len(chosen) == 1 else None


def _are_a_cube(found: list[Frame]) -> bool:
    bands = [frame.path.stem.lower() for frame in found if frame.role == "band"]
    has_both = {frame.role for frame in found} >= {"dark", "white"}
    return sum(has_both or bool(re.search(rf"\d{_NM}", name)) for name in bands) >= _LEAST_BANDS


def _is_colour(path: Path) -> bool:
    with suppress(Exception), Image.open(path) as image:  # its reader will say what is wrong
        return Image.getmodebase(image.mode) != "L"
    return False
