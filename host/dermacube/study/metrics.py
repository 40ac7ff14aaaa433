"""Figures of merit, and the operating point."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import optimize, stats

from dermacube.analysis.recommendation import carcinoma_score
from dermacube.core.arrays import Floats, Mask
from dermacube.core.diagnoses import CARCINOMAS, MELANOMA
from dermacube.core.result import Thresholds
from dermacube.imaging.masks import share
from dermacube.inference.models import softmax

MELANOMA_SENSITIVITY, CARCINOMA_SENSITIVITY = 0.98, 0.95


def auc(scores: Floats, positive: Mask) -> float:
    """The chance that a positive outscores a negative."""
    positives, negatives = int(positive.sum()), int((~positive).sum())
    if not positives or not negatives:
        return math.nan
    wins = stats.rankdata(scores)[positive].sum() - positives * (positives + 1) / 2
    return float(wins / positives / negatives)


def jaccard(a: Mask, b: Mask) -> float:
    return share(a & b, a | b)


def fit_temperature(logits: Floats, truth: Floats) -> float:
    """The divisor of the logits under which the true diagnoses, by index, are likeliest."""

    def surprise(temperature: float) -> float:
        return -float(np.log(softmax(logits / temperature)[np.arange(len(truth)), truth]).mean())

    return float(optimize.minimize_scalar(surprise, bounds=(0.3, 5), method="bounded").x)


def fit_thresholds(
    diagnoses: Sequence[dict[str, float]], truths: Sequence[str], groups: Sequence[str]
) -> Thresholds:
    """Thresholds that reach each sensitivity in every group that has cancers enough to tell."""
    truth, group = np.array(truths), np.array(groups)
    melanoma = np.array([scores[MELANOMA] for scores in diagnoses])
    carcinoma = np.array([carcinoma_score(scores) for scores in diagnoses])
    return Thresholds(
        _threshold(melanoma, truth == MELANOMA, group, MELANOMA_SENSITIVITY),
        _threshold(carcinoma, np.isin(truth, CARCINOMAS), group, CARCINOMA_SENSITIVITY),
    )


def _threshold(scores: Floats, positive: Mask, group: Floats, sensitivity: float) -> float:
    """A new positive falls below the kth lowest of n with a chance of k / (n + 1).

    With too few positives to promise the sensitivity, the threshold is 0: always biopsy.
    """
    limits = [
        np.sort(scores[members])[k - 1]
        for members in (positive, *(positive & (group == name) for name in set(group)))
        if (k := int((1 - sensitivity) * (members.sum() + 1)))
    ]
    return math.floor(min(limits, default=0) * 1e5) / 1e5
