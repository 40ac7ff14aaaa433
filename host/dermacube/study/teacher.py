"""What a large self-supervised network sees in each lesion, for the classifiers to imitate.

Seven labels are little to learn from. Made to give the teacher's description of the clean picture
from a spoilt one, a small network learns more of structure, and to look past the camera.
"""

import logging
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import timm
import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from dermacube.core.arrays import Floats
from dermacube.imaging.views import NETWORK_STEP, NETWORK_ZERO, Window, view
from dermacube.study.dataset import Case
from dermacube.study.fit import DEVICE, answer

log = logging.getLogger(__name__)

DINO = "vit_small_patch14_dinov2.lvd142m"
_VIEW_PX = 224
_SKIN_TINT = (1.1, 0.92, 0.88)  # it has never seen grey skin


def descriptions(cases: Sequence[Case], windows: Sequence[Window]) -> Floats:
    """One row for each case; each column has a mean of 0 and a spread of 1."""
    rows: list[Floats] = []
    for case, window in zip(cases, windows, strict=True):
        if len(rows) % 1000 == 0:
            log.info("Describing lesion %d of %d", len(rows) + 1, len(cases))
        rows.append(case.cached("described", partial(_describe, case, window)).copy())
    return np.asarray((rows - np.mean(rows, axis=0)) / (np.std(rows, axis=0) + 1e-6))


def as_imagenet(views: Tensor) -> Tensor:
    """From our networks' input to that which pretrained ones expect."""
    tint, mean, spread = views.new_tensor([_SKIN_TINT, IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD])
    pixels = (views * NETWORK_STEP + NETWORK_ZERO) / 255 * tint
    return torch.permute((pixels - mean) / spread, (0, 3, 1, 2))


class _Teacher(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.dino: Any = timm.create_model(DINO, pretrained=True, img_size=_VIEW_PX)

    def forward(self, views: Tensor) -> tuple[Tensor, Tensor]:
        tokens = self.dino.forward_features(as_imagenet(views))
        return tokens[:, 0], tokens[:, 1:].mean(1)


@torch.no_grad()
def _describe(case: Case, window: Window) -> Floats:
    seen = torch.tensor(view(case.picture(), window, _VIEW_PX), device=DEVICE)
    return torch.cat(answer(_teacher(), seen[None]), 1)[0].cpu().numpy()


@cache
def _teacher() -> nn.Module:
    return _Teacher().to(DEVICE).eval()
