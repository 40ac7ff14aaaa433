"""A check on the outliner, which has seen few lesions that are tiny or far off-centre."""

import cv2
import numpy as np

from dermacube.core.arrays import Mask, Picture
from dermacube.imaging.masks import grown, largest_region, resized, share

_WORKING_PX, _HAIR_PX = 240, 5
_PLAIN, _DARK = 0.05, 0.3  # in blue, as shares of the skin's level
_MOST_OF_PICTURE = 0.35


def overlooked_spot(picture: Picture, outline: Mask) -> Mask | None:
    """The plainly dark spot, if there is one and the outline holds nothing or mostly bare skin.

    It is never assessed in the outline's place: a faint carcinoma with one dark dot looks the same.
    """
    scale = _WORKING_PX / max(outline.shape)
    small = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    small, inside = (
        cv2.medianBlur(small, _HAIR_PX).astype(np.float32),
        resized(outline, small.shape),
    )
    around = grown(inside, _WORKING_PX / 20) & ~inside if inside.any() else ~inside
    if not around.any():
        return None
    darkness = 1 - small / np.maximum(np.median(small[around], axis=0), 1)
    if inside.any() and np.abs(np.median(darkness[inside], axis=0)).max() > _PLAIN:
        return None
    spot = largest_region((darkness[..., 2] > _DARK) & (inside | ~inside.any()))
    if not 0 < spot.mean() < _MOST_OF_PICTURE or share(spot, inside) > 0.15:
        return None
    return resized(spot, outline.shape)
