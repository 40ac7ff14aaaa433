"""The forms that other instruments' cubes come in: OME-TIFF, ENVI, and a folder of bands."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from dermacube.core.arrays import Floats
from dermacube.files import band_folder, inputs
from dermacube.files.photograph import opened

_MM = {"å": 1e-7, "nm": 1e-6, "µm": 1e-3, "um": 1e-3, "mm": 1, "cm": 10, "m": 1e3}
_MM |= {"nanometers": 1e-6, "micrometers": 1e-3, "microns": 1e-3, "millimeters": 1, "meters": 1e3}
_ENVI_TYPES = {"1": "u1", "2": "i2", "3": "i4", "4": "f4", "5": "f8", "12": "u2", "13": "u4"}
_ENVI_AXES = {"bsq": "CYX", "bil": "YCX", "bip": "YXC"}


@dataclass(frozen=True)
class Source:
    wavelengths_nm: Sequence[float]
    shape: tuple[int, ...]
    band: Callable[[int], Floats]  # so that only one is ever whole in memory
    mm_per_px: float | None = None
    title: str = ""


def open_source(path: Path) -> AbstractContextManager[Source]:
    if path.is_dir():
        return nullcontext(_folder(path))
    return (
        nullcontext(_envi(header, path))
        if (header := inputs.envi_header(path))
        else _ome_tiff(path)
    )


@contextmanager
def _ome_tiff(path: Path) -> Iterator[Source]:
    with tifffile.TiffFile(path) as tiff:
        image = tifffile.xml2dict(tiff.ome_metadata or "")["OME"]["Image"]
        if isinstance(image, list) or tiff.series[0].axes != "CYX":
            raise ValueError("it must be one image, with a channel for each band")
        described, series = image["Pixels"], tiff.series[0]
        size = described.get("PhysicalSizeX", 0)

        def band(index: int) -> Floats:
            if not (page := series.pages[index]):
                raise ValueError("it is cut short")
            return page.asarray()

        yield Source(
            [_channel_nm(channel) for channel in described["Channel"]],
            series.shape[1:],
            band,
            _scale(
                size, described.get("PhysicalSizeY", size), described.get("PhysicalSizeXUnit", "µm")
            ),
            str(image.get("Name", "")),
        )


def _channel_nm(channel: dict[str, Any]) -> float:
    for kind in ("EmissionWavelength", "ExcitationWavelength"):
        if kind in channel:
            return float(channel[kind] * _MM[channel.get(f"{kind}Unit", "nm").lower()] * 1e6)
    if nm := band_folder.wavelength_in(name := str(channel.get("Name", ""))):
        return nm
    raise ValueError(f"its channel {name or channel['ID']} has no wavelength")


def _envi(header: Path, given: Path) -> Source:
    """Not by `spectral`, which refuses a header from Windows and ignores its gains and gaps."""
    text = header.read_text("utf-8-sig", "replace") if header.stat().st_size < 2**20 else ""
    if not text.startswith("ENVI"):
        raise ValueError("it is not an ENVI header")
    pairs = re.findall(r"^([^;=\n]+)=[ \t]*(\{[^}]*\}|.*)", text, re.MULTILINE)
    fields = {" ".join(name.lower().split()): value.strip("{} \t\n") for name, value in pairs}
    sizes = {
        axis: int(fields[name])
        for axis, name in zip("CYX", ("bands", "lines", "samples"), strict=True)
    }

    def per_band(name: str, *default: float) -> list[float]:
        values = [float(word) for word in fields.get(name, "").replace(",", " ").split()]
        if len(values := values or [*default] * sizes["C"]) != sizes["C"]:
            raise ValueError(f"its header must give a {name} for each band")
        return values

    nm, usable = per_band("wavelength"), np.flatnonzero(per_band("bbl", 1))
    gains, offsets = (
        per_band(f"data reflectance {n} values", v) for n, v in (("gain", 1), ("offset", 0))
    )
    factor, gap = (
        float(fields.get("reflectance scale factor", 1)),
        float(fields.get("data ignore value", "nan")),
    )
    kind = np.dtype("<>"[int(fields.get("byte order", 0))] + _ENVI_TYPES[fields["data type"]])
    axes, start = _ENVI_AXES[fields["interleave"].lower()], int(fields.get("header offset", 0))
    if (data := inputs.parts(header)[-1] if given == header else given) == header:
        raise ValueError(f"its data, such as {header.stem}.img, is not beside it")
    if spare := data.stat().st_size - start - math.prod(sizes.values()) * kind.itemsize:
        raise ValueError(
            "it is cut short" if spare < 0 else "it has more data than its header says"
        )

    def band(number: int) -> Floats:
        whole = np.memmap(data, kind, "r", start, tuple(sizes[axis] for axis in axes))
        levels = np.moveaxis(whole, axes.index("C"), 0)[index := usable[number]].astype(np.float32)
        levels[levels == gap] = np.nan
        return np.asarray((levels * gains[index] + offsets[index]) / factor)

    to_nm = 1000 if max(nm) < 10 else 1  # no camera sees 10 nm, and none of these 10 µm
    across, down, *unit = fields.get("pixel size", "0, 0").split(",")
    mm_per_px = _scale(float(across), float(down), "".join(unit).rpartition("=")[2].strip())
    shape = sizes["Y"], sizes["X"]
    return Source(
        [nm[i] * to_nm for i in usable], shape, band, mm_per_px, fields.get("description", "")
    )


def _folder(path: Path) -> Source:
    files: dict[tuple[str, int | None], Path] = {}
    for frame in inputs.band_frames(path):
        if frame.role == "band" and not frame.nm:
            raise ValueError(f"{frame.path.name} does not name its wavelength, as 550nm.tif would")
        if (other := files.setdefault((frame.role, frame.nm), frame.path)) != frame.path:
            raise ValueError(f"{other.name} and {frame.path.name} are the same frame. Remove one")
    bands_nm = [nm for role, nm in files if role == "band" and nm]
    with opened(files["band", bands_nm[0]]) as first:
        form = first.size, first.mode

    def counts(role: str, nm: int) -> Floats:
        if not (file := files.get((role, nm)) or files.get((role, None))):
            raise ValueError(f"it has no {role} frame for {nm} nm, as {role}_{nm}nm or {role}")
        with opened(file) as image:
            if image.format == "JPEG":
                raise ValueError("JPEG frames are seldom linear. Save the camera's raw counts")
            if (image.size, image.mode) != form:
                raise ValueError("it differs in size or depth from the other frames")
            return np.array(image, np.float32)

    def band(index: int) -> Floats:
        lit, dark, white = (counts(role, bands_nm[index]) for role in ("band", "dark", "white"))
        lit -= dark
        white -= dark
        if (level := np.median(white[::4, ::4])) <= 0.5 * max(np.median(lit[::4, ::4]), 0):
            raise ValueError(f"its white frame for {bands_nm[index]} nm is too dark to be one")
        lit /= white.clip(min=0.02 * level, out=white)
        return lit

    return Source(bands_nm, form[0][::-1], band)


def _scale(across: float, down: float, unit: str) -> float | None:
    """In millimetres, if it is likely: programs write 1 µm where they know none."""
    if not math.isclose(across, down, rel_tol=0.01):
        raise ValueError("its pixels are not square")
    mm_per_px = across * _MM.get(unit.lower(), 0)
    return mm_per_px if 0.002 <= mm_per_px <= 0.2 else None
