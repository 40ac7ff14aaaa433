"""Cubes from other instruments, known by their wavelengths: OME-TIFF, ENVI, or a folder."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tifffile

from dermacube.core.arrays import Floats
from dermacube.core.cube import PHOTOGRAPH_BANDS_NM, Cube
from dermacube.core.errors import InputError
from dermacube.files import band_folder, inputs
from dermacube.files.capture import capture_bands
from dermacube.files.photograph import MIN_SIDE_PX, WORKING_SIDE_PX, opened

MAX_BAND_MEGAPIXELS, MAX_MEGASAMPLES = 25, 300
_USED_NM, _NEEDED_NM = (400, 1000), {"blue": (420, 495), "green": (500, 580), "red": (590, 700)}
_MOST_BANDS = 24  # more are averaged in groups
_SKIN_REFLECTANCE, _USUAL_SKIN = (0.02, 1.5), 0.5
_MM = {"nm": 1e-6, "µm": 1e-3, "um": 1e-3, "mm": 1, "cm": 10, "m": 1e3}
_MM |= {"nanometers": 1e-6, "micrometers": 1e-3, "microns": 1e-3, "millimeters": 1, "meters": 1e3}
_RELATIVE = "The file does not give reflectance from 0 to 1, so it is shown relative to the skin."


@dataclass(frozen=True)
class Foreign:
    cube: Cube  # reduced to at most WORKING_SIDE_PX
    full_shape: tuple[int, ...]
    remark: str  # what dermacube said of it, if that wrote it
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Source:
    wavelengths_nm: Sequence[float]
    shape: tuple[int, ...]
    band: Callable[[int], Floats]  # so that only one is ever whole in memory
    mm_per_px: float | None = None
    title: str = ""


def is_cube(path: Path) -> bool:
    if inputs.envi_header(path) or inputs.band_frames(path):
        return True
    with suppress(Exception), tifffile.TiffFile(path) as tiff:  # its reader will say what is wrong
        return tiff.is_ome and tiff.pages.first.samplesperpixel == 1
    return False


def read_bands(path: Path) -> tuple[int, ...]:
    """Of any input, without reading its pixels. What cannot be read passes for a photograph."""
    if bands_nm := capture_bands(path):
        return bands_nm
    if is_cube(path):
        with suppress(Exception), _open(path) as source:
            return tuple(_groups(source))
    return PHOTOGRAPH_BANDS_NM


def read_cube(path: Path) -> Foreign:
    try:
        with _open(path) as source:
            return _read(source)
    except InputError:
        raise
    except Exception as error:  # the libraries' errors have no narrower root
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"{path} is not a usable cube: {cause}.") from error


def _open(path: Path) -> AbstractContextManager[_Source]:
    return (_folder if path.is_dir() else _envi if inputs.envi_header(path) else _ome_tiff)(path)


def _groups(source: _Source) -> dict[int, list[int]]:
    """For each band that is to be made, the source's that are averaged for it."""
    nm, pixels = np.array(source.wavelengths_nm, float), math.prod(source.shape)
    if pixels > MAX_BAND_MEGAPIXELS * 1e6 or pixels * len(nm) > MAX_MEGASAMPLES * 1e6:
        limits = f"{MAX_BAND_MEGAPIXELS} megapixels in a band, or {MAX_MEGASAMPLES} in all"
        raise ValueError(f"it has over {limits}. Save a smaller copy")
    if min(source.shape) < MIN_SIDE_PX:
        raise ValueError(f"it is only {source.shape[1]}x{source.shape[0]} pixels")
    for name, (low, high) in _NEEDED_NM.items():
        if not ((nm >= low) & (nm <= high)).any():
            raise ValueError(f"it has no {name} band, from {low} to {high} nm")
    used = [int(i) for i in nm.argsort() if _USED_NM[0] <= nm[i] <= _USED_NM[1]]
    groups = np.array_split(used, min(len(used), _MOST_BANDS))
    if len(found := {round(nm[group].mean()): group.tolist() for group in groups}) < len(groups):
        raise ValueError("two of its bands have the same wavelength")
    return found


def _read(source: _Source) -> Foreign:
    groups, nm = _groups(source), source.wavelengths_nm
    scale = min(WORKING_SIDE_PX / max(source.shape), 1)
    bands = np.zeros((len(groups), *(round(n * scale) for n in source.shape)), np.float32)
    for band, group in zip(bands, groups.values(), strict=True):
        for index in group:
            band += _reduced(source.band(index), band.shape, nm[index]) / len(group)
    skin = float(np.percentile(bands[:, ::8, ::8].mean(axis=0), 80))
    if is_relative := skin > _SKIN_REFLECTANCE[1]:
        bands *= _USUAL_SKIN / skin
    elif skin < _SKIN_REFLECTANCE[0]:
        raise ValueError("it is black")
    cube = Cube(bands, tuple(groups), source.mm_per_px and source.mm_per_px / scale)
    remark = source.title if "dermacube" in source.title else ""
    return Foreign(cube, source.shape, remark, (_RELATIVE,) * is_relative)


def _reduced(band: Floats, shape: tuple[int, ...], nm: float) -> Floats:
    band = np.array(band, np.float32)
    if (missing := ~np.isfinite(band)).mean() > 0.01:
        raise ValueError(f"at {nm:.0f} nm, {missing.mean():.0%} of it has no value")
    if missing.any():
        band[missing] = np.median(band[~missing][::16])
    if not np.ptp(band):
        raise ValueError(f"its band at {nm:.0f} nm is blank")
    return cv2.resize(band, shape[::-1], interpolation=cv2.INTER_AREA).clip(min=0)


@contextmanager
def _ome_tiff(path: Path) -> Iterator[_Source]:
    with tifffile.TiffFile(path) as tiff:
        image = tifffile.xml2dict(tiff.ome_metadata or "")["OME"]["Image"]
        if isinstance(image, list) or tiff.series[0].axes != "CYX":
            raise ValueError("it must be one image, with a channel for each band")
        described, series = image["Pixels"], tiff.series[0]
        if (size := described.get("PhysicalSizeX")) != described.get("PhysicalSizeY", size):
            raise ValueError("its pixels are not square")

        def band(index: int) -> Floats:
            if not (page := series.pages[index]):
                raise ValueError("it is cut short")
            return page.asarray()

        yield _Source(
            [_channel_nm(channel) for channel in described["Channel"]],
            series.shape[1:],
            band,
            _likely_scale(size and size * _MM[described.get("PhysicalSizeXUnit", "µm")]),
            str(image.get("Name", "")),
        )


def _channel_nm(channel: dict[str, Any]) -> float:
    for kind in ("EmissionWavelength", "ExcitationWavelength"):
        if kind in channel:
            return float(channel[kind] * _MM[channel.get(f"{kind}Unit", "nm")] * 1e6)
    if nm := band_folder.wavelength_in(name := str(channel.get("Name", ""))):
        return nm
    raise ValueError(f"its channel {name or channel['ID']} has no wavelength")


@contextmanager
def _envi(path: Path) -> Iterator[_Source]:
    from spectral.io import envi  # noqa: PLC0415 (slow to import, and seldom needed)

    warnings.filterwarnings("ignore", "Parameters with non-lowercase")
    header = inputs.envi_header(path)
    image = envi.open(str(header), None if header == path else str(path))
    with image.fid:
        fields, (rows, columns, count) = image.metadata, image.shape
        if len(centres := image.bands.centers or ()) != count:
            raise ValueError("its header must give a wavelength for each band")
        if (
            Path(image.filename).stat().st_size
            < image.offset + rows * columns * count * image.sample_size
        ):
            raise ValueError("it is cut short")
        good = [index for index in range(count) if fields.get("bbl", [1] * count)[index]]
        to_nm = 1000 if max(centres) < 10 else 1  # no camera sees 10 nm, and none of these 10 µm
        size, *_, unit = fields.get("pixel size", [0, ""])
        yield _Source(
            [centres[index] * to_nm for index in good],
            (rows, columns),
            lambda number: image.read_band(good[number]),
            _likely_scale(float(size) * _MM.get(unit.lower().rpartition("=")[2].strip(), 0)),
            fields.get("description", ""),
        )


@contextmanager
def _folder(path: Path) -> Iterator[_Source]:
    files: dict[tuple[str, int | None], Path] = {}
    for frame in inputs.band_frames(path):
        if (other := files.setdefault((frame.role, frame.nm), frame.path)) != frame.path:
            raise ValueError(f"{other.name} and {frame.path.name} are the same frame. Remove one")
    bands_nm = [nm for role, nm in files if role == "band" and nm]
    with opened(files["band", bands_nm[0]]) as first:
        size, mode = first.size, first.mode

    def counts(role: str, nm: int) -> Floats:
        if not (file := files.get((role, nm)) or files.get((role, None))):
            raise ValueError(f"it has no {role} frame for {nm} nm, as {role}_{nm}nm or {role}")
        with opened(file) as image:
            if (image.size, image.mode) != (size, mode):
                raise InputError(f"{file} differs in size or depth from the other frames.")
            return np.asarray(image.convert("F"))

    def band(index: int) -> Floats:
        lit, dark, white = (counts(role, bands_nm[index]) for role in ("band", "dark", "white"))
        if np.median(white := white - dark) <= 0.5 * max(np.median(lit - dark), 0):
            raise ValueError(f"its white frame for {bands_nm[index]} nm is too dark to be one")
        return np.asarray((lit - dark) / np.maximum(white, 0.02 * np.median(white)))

    yield _Source(bands_nm, size[::-1], band)


def _likely_scale(mm_per_px: float | None) -> float | None:
    """Programs write 1 µm where they know none."""
    return mm_per_px if mm_per_px and 0.002 <= mm_per_px <= 0.2 else None
