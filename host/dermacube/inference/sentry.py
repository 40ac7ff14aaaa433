"""Telling dermoscopy from everything else."""

from dataclasses import dataclass

import numpy as np

from dermacube.core.arrays import Picture
from dermacube.imaging.views import Window, view
from dermacube.inference.network import Network


@dataclass(frozen=True)
class Sentry:
    """Networks that have learnt only lesions find one in a cat. This one still knows cats."""

    network: Network

    def __call__(self, picture: Picture) -> float:
        """The picture's Mahalanobis distance from dermoscopy, in ImageNet's features."""
        (whitened,) = self.network(view(picture, Window.whole(picture.shape), self.network.size_px))
        return float(np.linalg.norm(whitened))
