"""Scoring the lesion from close-ups of it."""

from dataclasses import dataclass

import numpy as np

from dermacube.core.arrays import Floats, Mask, Picture
from dermacube.imaging.views import Window, view
from dermacube.inference.network import TURNS, Network, turn

_ZOOMS = (0.9, 1.1)


@dataclass(frozen=True)
class Classifier:
    network: Network
    margin: float

    def __call__(self, picture: Picture, mask: Mask) -> tuple[Floats, Floats]:
        """The logits and the embedding, averaged over all eight turns at two zooms."""
        answers = []
        for zoom in _ZOOMS:
            seen = view(picture, Window.around(mask, self.margin * zoom), self.network.size_px)
            answers += [self.network(turn(seen, *way)) for way in TURNS]
        logits, embedding = (np.mean(part, axis=0) for part in zip(*answers, strict=True))
        return logits, embedding
