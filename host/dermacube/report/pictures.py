"""The report's pictures, as data addresses, and the outline that is drawn over them."""

import base64
from dataclasses import dataclass

import cv2
import numpy as np

from dermacube.core.arrays import Picture
from dermacube.core.assessment import Images
from dermacube.core.cube import Cube
from dermacube.imaging import colour, masks
from dermacube.imaging.views import Window, sample

_BAND_PX, _BAND_MARGIN = 200, 1.4
_HAIR_TINT, _BUBBLE_TINT = (0, 120, 255), (255, 210, 0)
_MOST_GAIN = 2.5  # so that dark skin is made legible, and not made light


@dataclass(frozen=True)
class Rendering:
    source: str
    width: int
    height: int
    outline: str  # SVG points
    bar_mm: int | None
    bar_px: float


def in_colour(cube: Cube) -> Picture:
    linear = colour.linear_rgb(cube)
    gain = 1.0 if cube.is_photograph else min(1.45 * colour.skin_gains(linear).min(), _MOST_GAIN)
    return colour.to_picture(linear, gain)


def rendering(images: Images, *, mark_hair: bool, mark_bubbles: bool) -> Rendering:
    cube, picture = images.cube, in_colour(images.cube)
    for marked, mask, tint in (
        (mark_hair, images.hair, _HAIR_TINT),
        (mark_bubbles, images.bubbles, _BUBBLE_TINT),
    ):
        if marked:
            picture[mask] = picture[mask] // 2 + np.array(tint, np.uint8) // 2
    edge = masks.boundary(images.lesion)
    points = [] if edge is None else cv2.approxPolyDP(edge, 0.8, closed=True)[:, 0].tolist()
    height, width = images.lesion.shape
    bar_mm, bar_px = None, 0.0
    if cube.mm_per_px:
        bar_mm = 5 if width * cube.mm_per_px > 15 else 1
        bar_px = bar_mm / cube.mm_per_px
    outline = " ".join(f"{x},{y}" for x, y in points)
    return Rendering(address(picture), width, height, outline, bar_mm, bar_px)


def bands(images: Images) -> dict[int, str]:
    """A close-up in each band, each exposed so that its skin is the same grey."""
    window, pictures = Window.around(images.lesion, _BAND_MARGIN), {}
    for nm, band in zip(images.cube.wavelengths_nm, images.cube.reflectance, strict=True):
        close = sample(band, window, _BAND_PX, border=cv2.BORDER_CONSTANT)
        linear = cv2.merge([close] * 3)
        pictures[nm] = address(colour.to_picture(linear, colour.skin_gains(linear)))
    return pictures


def address(picture: Picture) -> str:
    _, coded = cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 90])
    return f"data:image/jpeg;base64,{base64.b64encode(coded.data).decode()}"
