"""Tidying a lesion's mask."""

import cv2
import numpy as np
from numpy.typing import NDArray

from dermacube.core.arrays import Mask


def boundary(mask: Mask) -> NDArray[np.int32] | None:
    """The outer edge of the largest region, as points x, y; None for an empty mask."""
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return np.asarray(max(contours, key=cv2.contourArea)[:, 0], np.int32) if contours else None


def largest_region(mask: Mask) -> Mask:
    """One region, its holes filled."""
    region = np.zeros(mask.shape, np.uint8)
    if (edge := boundary(mask)) is not None:
        cv2.fillPoly(region, [edge], (1,))
    return region.view(bool)


def regions(mask: Mask, least_px: float) -> list[Mask]:
    """Each region of at least that area, largest first."""
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [
        cv2.fillPoly(np.zeros(mask.shape, np.uint8), [contour], (1,)).view(bool)
        for contour in sorted(contours, key=cv2.contourArea, reverse=True)
        if cv2.contourArea(contour) >= least_px
    ]


def disc(radius_px: float) -> NDArray[np.uint8]:
    side_px = 2 * max(round(radius_px), 1) + 1
    return np.asarray(cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side_px, side_px)), np.uint8)


def grown(mask: Mask, by_px: float) -> Mask:
    return cv2.dilate(mask.view(np.uint8), disc(by_px)).view(bool)


def resized(mask: Mask, shape: tuple[int, ...]) -> Mask:
    return cv2.resize(mask.view(np.uint8) * 255, (shape[1], shape[0])) > 127


def share(part: Mask, whole: Mask) -> float:
    """How much of `whole` lies under `part`."""
    return int(np.count_nonzero(part & whole)) / max(int(np.count_nonzero(whole)), 1)


def edge_gap_px(mask: Mask) -> int:
    """The least distance from the region to the picture's edge."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return int(min(x, y, mask.shape[1] - x - width, mask.shape[0] - y - height))
