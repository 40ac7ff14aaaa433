"""Scoring the lesion from close-ups of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import cycle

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
            return view(picture, Window.around(mask, margin), size_px)

        for network, margin in self.members:
            views = (close_up(margin * look, network.size_px) for look in self.looks)
            said = [network(turn(seen, *next(ways))) for seen in views]
            answers.append([np.mean(part, axis=0) for part in zip(*said, strict=True)])
        logits, embeddings = zip(*answers, strict=True)
        return np.mean(logits, axis=0), np.concatenate(embeddings)
