"""Texture in one band: histograms of its gradient, and Haralick's co-occurrence measures."""

import cv2
import numpy as np

from dermacube.analysis.features.colours import ZONES
from dermacube.analysis.features.pattern import gradient
from dermacube.analysis.features.specimen import Specimen
from dermacube.analysis.features.statistics import Features, entropy_bits, levels, shares

LEAST_SLOPE, MOST_SLOPE = np.log(0.002), np.log(0.25)
SLOPE_BINS, TURN_BINS = 8, 4
GREYS, DISTANCES_PX = 32, (1, 4)
_I, _J = np.indices((GREYS, GREYS))


def gradients(specimen: Specimen, index: int) -> Features:
    """A gradient's turn is from the radius, so it does not depend on how the lesion lies."""
    (dx, dy), (x, y) = gradient(specimen.density[index]), specimen.offsets_px
    slope = levels(np.log(cv2.magnitude(dx, dy) + 1e-6), LEAST_SLOPE, MOST_SLOPE, SLOPE_BINS)
    turn = levels(cv2.phase(dx * x + dy * y, np.abs(dx * y - dy * x)), 0, np.pi, TURN_BINS)
    found = Features()
    for zone in ZONES:
        mask = specimen.regions[zone].view(np.uint8)
        for name, image, bins in (("slope", slope, SLOPE_BINS), ("turn", turn, TURN_BINS)):
            roots = np.sqrt(shares(cv2.calcHist([image], [0], mask, [bins], [0, bins]).ravel()))
            found |= {f"{zone}_{name}_{n}": root for n, root in enumerate(roots.tolist())}
    return found


def cooccurrence(specimen: Specimen, index: int) -> Features:
    """Of pairs along both axes, in either order, with both pixels in the lesion and seen."""
    greys = levels(np.sqrt(specimen.cube.reflectance[index]), 0, 1.1, GREYS)
    greys[~specimen.seen] = GREYS
    found = Features()
    for d in DISTANCES_PX:
        counts = sum(
            cv2.calcHist(pair, [0, 1], None, [GREYS] * 2, [0, GREYS] * 2)
            for pair in ([greys[d:], greys[:-d]], [greys[:, d:], greys[:, :-d]])
        )
        p = shares(np.ravel(counts + np.transpose(counts))).reshape(GREYS, GREYS)
        variance = (p * (_I - (p * _I).sum()) ** 2).sum()
        contrast = (p * (_I - _J) ** 2).sum()
        found |= {
            f"contrast_{d}": float(np.log(contrast + 0.01)),
            f"homogeneity_{d}": float((p / (1 + (_I - _J) ** 2)).sum()),
            f"energy_{d}": float(np.sqrt(np.square(p).sum())),
            f"correlation_{d}": float(1 - contrast / max(2 * variance, 1e-9)),
            f"entropy_{d}": float(entropy_bits(p.ravel())),
        }
    return found
