"""The pictures that pages show, and the outline that is drawn over them."""

import base64
from dataclasses import dataclass, replace

import cv2
import numpy as np

from dermacube.core.arrays import Floats, Mask, Picture
from dermacube.core.assessment import Images
from dermacube.core.cube import Cube
from dermacube.core.result import Result
from dermacube.imaging import colour, masks
from dermacube.imaging.views import Window, sample

_BAND_PX, _THUMBNAIL_PX, _BAND_MARGIN = 200, 128, 1.4
_HAIR_TINT, _BUBBLE_TINT, _ALARM_TINT = (0, 120, 255), (255, 210, 0), (255, 0, 160)
_MOST_GAIN = 2.5  # so that dark skin is made legible, and not made light
_LIGHTER, _SAME, _DARKER = (33, 102, 172), (247, 247, 247), (178, 24, 43)


@dataclass(frozen=True)
class Rendering:
    picture: Picture
    points: list[list[int]]  # of the outline
    bar_mm: int | None
    bar_px: float
    marked: list[str]  # what is tinted, in words

    @property
    def width(self) -> int:
        return int(self.picture.shape[1])

    @property
    def height(self) -> int:
        return int(self.picture.shape[0])


def in_colour(cube: Cube) -> Picture:
    linear = colour.linear_rgb(cube)
    gain = 1.0 if cube.is_photograph else min(1.45 * colour.skin_gains(linear).min(), _MOST_GAIN)
    return colour.to_picture(linear, gain)


def rendering(images: Images, result: Result) -> Rendering:
    """What it was rejected for is tinted, where that has a place."""
    cube, picture, marked = images.cube, in_colour(images.cube), []
    for code in dict.fromkeys(reason.code for reason in result.reasons):
        if mark := _mark(code, images, picture):
            mask, tint, words = mark
            picture[mask] = picture[mask] // 2 + np.array(tint, np.uint8) // 2
            marked.append(words)
    edge = masks.boundary(images.lesion)
    points = [] if edge is None else cv2.approxPolyDP(edge, 0.8, closed=True)[:, 0].tolist()
    bar_mm, bar_px = None, 0.0
    if cube.mm_per_px:
        bar_mm = 5 if picture.shape[1] * cube.mm_per_px > 15 else 1
        bar_px = bar_mm / cube.mm_per_px
    return Rendering(picture, points, bar_mm, bar_px, marked)


def _mark(code: str, images: Images, picture: Picture) -> tuple[Mask, tuple[int, ...], str] | None:
    match code:
        case "hair":
            return images.hair, _HAIR_TINT, "hair in blue"
        case "bubbles":
            return images.bubbles, _BUBBLE_TINT, "bubbles in yellow"
        case "too-bright":
            burnt = picture.min(axis=2) >= 250 if images.clipped is None else images.clipped
            return masks.grown(burnt, 2), _ALARM_TINT, "overexposure in pink"
        case "off-centre":
            near = masks.grown(images.lesion, 30)
            near[40:-40, 40:-40] = False
            return near, _ALARM_TINT, "the edge that it is too near in pink"
        case "tiny-lesion":
            ring = masks.grown(images.lesion, 30) & ~masks.grown(images.lesion, 20)
            return ring, _ALARM_TINT, "the lesion ringed in pink"
    return None


def bands(images: Images) -> dict[int, Picture]:
    """A close-up in each band."""
    window, cube = Window.around(images.lesion, _BAND_MARGIN), images.cube
    return {
        nm: in_grey(sample(band, window, _BAND_PX, border=cv2.BORDER_CONSTANT))
        for nm, band in zip(cube.wavelengths_nm, cube.reflectance, strict=True)
    }


def thumbnail(images: Images) -> str:
    """A close-up, as a data address."""
    window, cube = Window.around(images.lesion, _BAND_MARGIN), images.cube
    close = [sample(band, window, _THUMBNAIL_PX, border=0) for band in cube.reflectance]
    return address(in_colour(replace(cube, reflectance=np.stack(close))))


def in_grey(band: Floats) -> Picture:
    """Exposed so that its skin is always the same grey."""
    linear = cv2.merge([band] * 3)
    return colour.to_picture(linear, colour.skin_gains(linear))


def heat_map(values: Floats, most: float) -> Picture:
    """From black at 0 to yellow at `most`."""
    levels = (values / most * 255).clip(0, 255).astype(np.uint8)
    return np.asarray(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)[..., ::-1])


def difference_map(values: Floats, most: float) -> Picture:
    """From blue at -`most`, through white, to red."""
    stops = zip(_LIGHTER, _SAME, _DARKER, strict=True)
    return np.dstack([np.interp(values, (-most, 0, most), s) for s in stops]).astype(np.uint8)


def jpeg(picture: Picture) -> bytes:
    return cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()


def address(picture: Picture) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg(picture)).decode()}"
