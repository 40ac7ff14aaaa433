"""What a large self-supervised network sees in each lesion, for the classifiers to imitate.

Seven labels are little to learn from. Made to give the teacher's description of the clean picture
from a spoilt one, a small network learns more of structure, and to look past the camera.
"""

import logging
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import torch
import transformers

from dermacube.core.arrays import Floats
from dermacube.imaging.views import Window, view
from dermacube.study.dataset import Case
from dermacube.study.fit import has_bfloat16

log = logging.getLogger(__name__)

TEACHER = "facebook/dinov2-small"
_VIEW_PX = 224
_SKIN_TINT = (1.1, 0.92, 0.88)  # it has never seen grey skin
_IMAGENET_MEAN, _IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def descriptions(cases: Sequence[Case], windows: Sequence[Window]) -> Floats:
    """One row for each case; each column has a mean of 0 and a spread of 1."""
    rows: list[Floats] = []
    for case, window in zip(cases, windows, strict=True):
        if len(rows) % 1000 == 0:
            log.info("Describing lesion %d of %d", len(rows) + 1, len(cases))
        rows.append(case.cached("described", partial(_describe, case, window)).copy())
    return np.asarray((rows - np.mean(rows, axis=0)) / (np.std(rows, axis=0) + 1e-6))


@torch.no_grad()
def _describe(case: Case, window: Window) -> Floats:
    seen = view(case.picture(), window, _VIEW_PX) / 255 * _SKIN_TINT
    pixels = torch.from_numpy((seen - _IMAGENET_MEAN) / _IMAGENET_SPREAD).permute(2, 0, 1)
    tokens = _teacher()(pixels[None].to(_teacher().dtype)).last_hidden_state[0].float()
    return np.concatenate([tokens[0], tokens[1:].mean(0)])


@cache
def _teacher() -> Any:
    network = transformers.AutoModel.from_pretrained(TEACHER).eval()
    return network.to(torch.bfloat16 if has_bfloat16() else torch.float32)
