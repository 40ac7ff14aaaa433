"""MelaFind's outline, without a network: thresholds on blue and green, and the larger mask."""

import cv2
import numpy as np
from scipy import ndimage

from dermacube.core.arrays import Floats, Mask
from dermacube.core.cube import Cube
from dermacube.imaging.masks import grown, largest_region

_BANDS_NM = (470, 550)
_SMOOTHING = 0.005  # of the picture's width


def classical_outline(cube: Cube, hair: Mask) -> Mask:
    return max((_darker(cube.band(nm), ~grown(hair, 2)) for nm in _BANDS_NM), key=np.count_nonzero)


def _darker(band: Floats, clear: Mask) -> Mask:
    """What is darker than the valley of the histogram, or than Otsu's level if that is more."""
    ones, sigma_px = clear.astype(np.float32), _SMOOTHING * max(band.shape)
    total, weight = (cv2.GaussianBlur(v, (0, 0), sigma_px) for v in (band * ones, ones))
    smooth = (total / np.maximum(weight, 1e-6)).clip(min=0)
    rows, columns = band.shape
    y, x = np.ogrid[-1 : 1 : rows * 1j, -1 : 1 : columns * 1j]
    field = np.hypot(x, y) < 1.1  # the corners are often a vignette's
    greys = cv2.convertScaleAbs(smooth, alpha=255 / max(smooth.max(), 1e-6))
    if not (counted := greys[field & clear]).size:
        return np.zeros_like(clear)
    level = int(cv2.threshold(counted, 0, 1, cv2.THRESH_OTSU)[0])
    counts = ndimage.gaussian_filter1d(np.bincount(counted, minlength=257).astype(float), 4)
    lesion, skin = int(counts[: level + 1].argmax()), level + 1 + int(counts[level + 1 :].argmax())
    if counts[valley := lesion + int(counts[lesion:skin].argmin())] < 0.8 * counts[lesion]:
        level = max(level, valley)  # a darker valley lies within the lesion
    return largest_region((greys <= level) & field & (weight > 0.01))
