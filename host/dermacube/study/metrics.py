"""Figures of merit.

Those with `weights` give one figure for each row of them, so that a bootstrap is one call.
"""

import numpy as np
from scipy import special

from dermacube.core.arrays import Floats, Mask
from dermacube.imaging.masks import share

CONFIDENCE = 0.95


def mean(values: Floats, among: Mask, weights: Floats) -> Floats:
    return _ratio(weights @ np.where(among, values, 0), weights @ among)


def aucs(scores: Floats, positive: Mask, weights: Floats) -> Floats:
    """The chance that a positive outscores a negative, a tie counting half."""
    negatives = np.flatnonzero(~positive)[np.argsort(scores[~positive])]
    beneath = np.pad(weights[:, negatives].cumsum(axis=1), ((0, 0), (1, 0)))
    low, high = (np.searchsorted(scores[negatives], scores[positive], s) for s in ("left", "right"))
    wins = (weights[:, positive] * (beneath[:, low] + beneath[:, high]) / 2).sum(axis=1)
    return _ratio(wins, (weights @ positive) * beneath[:, -1])


def auc(scores: Floats, positive: Mask) -> float:
    return float(aucs(scores, positive, np.ones((1, len(scores))))[0])


def jaccard(a: Mask, b: Mask) -> float:
    return share(a & b, a | b)


def lower_bound(found: float, of: float) -> float:
    """The least that the true share can be with 95% confidence, after Clopper and Pearson."""
    return float(special.betaincinv(found, of - found + 1, 1 - CONFIDENCE)) if found else 0.0


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.asarray(above / np.where(below > 0, below, np.nan))
