"""Finding the lesion: a look at the whole picture, then a close one."""

from dataclasses import dataclass

import numpy as np

from dermacube.core.arrays import Floats, Mask, Picture
from dermacube.imaging.masks import largest_region, regions, share
from dermacube.imaging.views import Window, paste, view
from dermacube.inference.network import TURNS, Network, turn, turn_back

_NOT_LESION_LOGIT = -10.0
_OTHER_SHARE = 0.005  # of the picture: a little under a 2 mm lesion in the probe's field


@dataclass(frozen=True)
class Outline:
    mask: Mask  # empty where no border was found
    others: list[Mask]  # further lesions in view, roughly
    presence: float  # the probability that this is dermoscopy of a lesion at all


@dataclass(frozen=True)
class Outliner:
    network: Network
    margin: float

    def __call__(self, picture: Picture) -> Outline:
        """The close look shows every lesion at one size, whatever the camera's field."""
        logits, presence = self._look(picture, Window.whole(picture.shape), TURNS[:4])
        mask, found = largest_region(logits > 0), regions(logits > 0, _OTHER_SHARE * logits.size)
        if mask.any():
            logits, _ = self._look(picture, Window.around(mask, self.margin), TURNS)
            closer = largest_region(logits > 0)
            mask = closer if closer.any() else mask
        others = [region for region in found if share(mask, region) < 0.2]
        return Outline(mask, others, float(1 / (1 + np.exp(-presence))))

    def _look(
        self, picture: Picture, window: Window, turns: list[tuple[int, bool]]
    ) -> tuple[Floats, float]:
        seen, maps, presences = view(picture, window, self.network.size_px), [], []
        for way in turns:
            logits, presence = self.network(turn(seen, *way))
            maps.append(turn_back(logits, *way))
            presences.append(presence[0])
        logits = paste(np.mean(maps, axis=0), window, picture.shape, _NOT_LESION_LOGIT)
        return logits, float(np.mean(presences))
