"""Scoring the lesion from close-ups of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import cycle

import cv2
import numpy as np

from dermacube.core.arrays import Floats, Mask, Picture
from dermacube.imaging.views import Window, view
from dermacube.inference.network import TURNS, Network, turn


@dataclass(frozen=True)
class Ensemble:
    members: Sequence[tuple[Network, float]]  # each with its close-up's width, in lesion lengths
    looks: Sequence[float]  # that each member takes, as multiples of that width

    def __call__(self, picture: Picture, mask: Mask) -> tuple[Floats, Floats]:
        """The members' mean logits, and their embeddings end to end; each look in the next turn."""
        answers, ways = [], cycle(TURNS)

        @cache
        def close_up(margin: float, size_px: int) -> Picture:
            return _upright(view(picture, Window.around(mask, margin), size_px))

        for network, margin in self.members:
            views = (close_up(margin * look, network.size_px) for look in self.looks)
            said = [network(turn(seen, *next(ways))) for seen in views]
            answers.append([np.mean(part, axis=0) for part in zip(*said, strict=True)])
        logits, embeddings = zip(*answers, strict=True)
        return np.mean(logits, axis=0), np.concatenate(embeddings)


def _upright(square: Picture) -> Picture:
    """Laid down by where its light lies, so that turning a photograph does not change its looks."""
    small = cv2.resize(square[..., 1], (16, 16), interpolation=cv2.INTER_AREA)
    slope = np.add.outer(np.arange(16), 2 * np.arange(16))
    return turn(square, *max(TURNS, key=lambda way: (turn(small, *way) * slope).sum()))
