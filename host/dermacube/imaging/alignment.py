"""Bringing two pictures of one lesion into register, however the probe was turned."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from dermacube.core.arrays import Floats, Mask
from dermacube.imaging.views import Window, sample

_VIEW_PX, _SLACK_PX, _STEP_DEG = 112, 12, 3
_FINE_PX, _COARSE_PX = 1.1, 4.0


@dataclass(frozen=True)
class Patch:
    """One band of a lesion and the skin round it."""

    band: Floats
    lesion: Mask
    hidden: Mask

    def texture(self, window: Window, size_px: int) -> Floats:
        """What is this lesion's own: its detail, less the fall from skin to lesion that all have.

        Faint and strong detail count alike, and what is hidden or out of view is zero.
        """
        band, lesion, seen = (
            cut(image, window, size_px) for image in (self.band, self.lesion, ~self.hidden)
        )
        level, inside = np.log(np.maximum(band, 0) + np.float32(0.01)), lesion > 0.5
        weight = (seen > 0.98).astype(np.float32)
        within, beyond = (
            cv2.distanceTransform(side.view(np.uint8), cv2.DIST_L2, 3) for side in (inside, ~inside)
        )
        rings = (np.clip(within - beyond, -size_px, size_px) + size_px).astype(int)
        sums, counts = (np.bincount(rings.ravel(), v.ravel()) for v in (level * weight, weight))
        level -= (sums / np.maximum(counts, 1))[rings].astype(np.float32)
        detail = blur(level, weight, _FINE_PX) - blur(level, weight, _COARSE_PX)
        strength = np.sqrt(blur(detail**2, weight, 2 * _COARSE_PX) + np.float32(1e-5))
        return np.asarray(detail / strength * weight)


class Match(NamedTuple):
    likeness: float
    window: Window  # where the first picture's window lies on the second


def match(first: Patch, window: Window, second: Patch, guess: Window) -> Match:
    """Try every turn and small shift from `guess`, then refine the best, scale included."""
    wide_px = _VIEW_PX + 2 * _SLACK_PX
    wide = replace(guess, side_px=guess.side_px * wide_px / _VIEW_PX)
    target, middle = second.texture(wide, wide_px), (_VIEW_PX - 1) / 2
    round_off = np.hypot(*np.mgrid[:_VIEW_PX, :_VIEW_PX] - middle) < middle
    pattern = first.texture(window, _VIEW_PX) * round_off

    def fit(angle_deg: int) -> tuple[float, Floats]:
        turn = cv2.getRotationMatrix2D((middle, middle), angle_deg, 1)
        turned = cv2.warpAffine(pattern, turn, pattern.shape)
        _, best, _, shift = cv2.minMaxLoc(cv2.matchTemplate(target, turned, cv2.TM_CCORR))
        turn[:, 2] += shift
        return best, turn.astype(np.float32)

    warp: Floats = max(map(fit, range(0, 360, _STEP_DEG)), key=lambda found: found[0])[1]
    with suppress(cv2.error):  # unlike pictures do not converge
        stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 25, 1e-4)
        warp = cv2.findTransformECC(pattern, target, warp.copy(), cv2.MOTION_AFFINE, stop)[1]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    laid = cv2.warpAffine(target, warp, pattern.shape, flags=flags) * (pattern != 0)
    norms = np.linalg.norm(laid) * np.linalg.norm(pattern * (laid != 0))
    onto = wide.to_picture(wide_px) @ np.vstack([warp, (0, 0, 1)])
    turn = complex(onto[0, 0] + onto[1, 1], onto[1, 0] - onto[0, 1]) / 2
    x_px, y_px = onto @ (middle, middle, 1)
    found = Window(x_px, y_px, abs(turn) * _VIEW_PX, math.degrees(np.angle(turn)))
    return Match(float((laid * pattern).sum() / max(norms, 1e-6)), found)


def cut(image: Floats | Mask, window: Window, size_px: int) -> Floats:
    """As floats, and zero beyond the image's edge."""
    floats = image.astype(np.float32, copy=False)
    return sample(floats, window, size_px, border=cv2.BORDER_CONSTANT)


def blur(image: Floats, weight: Floats, sigma_px: float) -> Floats:
    """Over the weighted pixels alone."""
    summed, share = (cv2.GaussianBlur(v, (0, 0), sigma_px) for v in (image * weight, weight))
    return np.asarray(summed / np.maximum(share, 1e-3))
