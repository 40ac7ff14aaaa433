"""Scoring the lesion from close-ups of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from dermacube.core.arrays import Floats, Mask, Picture
from dermacube.imaging.views import Window, view
from dermacube.inference.network import TURNS, Network, turn


@dataclass(frozen=True)
class Ensemble:
    members: Sequence[tuple[Network, float]]  # each with its close-up's width, in lesion lengths

    def __call__(self, picture: Picture, mask: Mask) -> tuple[Floats, Floats]:
        """The members' mean logits, and their embeddings end to end; each over all eight turns."""
        answers = []

        @cache
        def close_ups(margin: float, size_px: int) -> list[Picture]:
            seen = view(picture, Window.around(mask, margin), size_px)
            return [turn(seen, *way) for way in TURNS]

        for network, margin in self.members:
            turned = list(map(network, close_ups(margin, network.size_px)))
            answers.append([np.mean(part, axis=0) for part in zip(*turned, strict=True)])
        logits, embeddings = zip(*answers, strict=True)
        return np.mean(logits, axis=0), np.concatenate(embeddings)
