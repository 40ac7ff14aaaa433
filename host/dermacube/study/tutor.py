"""Distilling: two large networks learn the diagnoses, and a classifier learns to answer as they do.

Tutor and pupil see the very same spoilt or blended view, so the pupil has something new to learn
from a picture long after it knows the label. Each fold has its own tutor, which never sees the
lesions that will set the thresholds.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import timm
import torch
from numpy.random import Generator
from timm.optim._param_groups import param_groups_layer_decay
from torch import Tensor, nn
from torch.nn import functional

from dermacube.core.arrays import Floats
from dermacube.core.diagnoses import DIAGNOSES
from dermacube.study import teacher
from dermacube.study.fit import Answer, Lesson, answer, fit
from dermacube.study.lessons import imitation
from dermacube.study.networks import Classifier

CONVNEXT = "convnext_tiny.in12k_ft_in1k"
_DESCRIPTION_SIZE = 768 + 384
_SOFTENING = 3.0  # so that the low scores, where the threshold lies, are matched too
_LABEL_WEIGHT = 0.2


class Tutor(nn.Module):
    """Gives each of its networks' logits, and their embeddings end to end."""

    def __init__(self) -> None:
        super().__init__()
        options: dict[str, Any] = {"pretrained": True, "num_classes": len(DIAGNOSES)}
        self.convnext: Any = timm.create_model(CONVNEXT, drop_path_rate=0.2, **options)
        self.dino: Any = timm.create_model(
            teacher.DINO, drop_path_rate=0.1, img_size=252, **options
        )
        # The nearer a layer is to the pixels, the less it has to unlearn.
        self.groups = param_groups_layer_decay(self.convnext, layer_decay=0.92)
        self.groups += [
            group | {"lr_scale": group["lr_scale"] * 0.4}
            for group in param_groups_layer_decay(self.dino, layer_decay=0.8)
        ]

    def forward(self, views: Tensor) -> tuple[Tensor, Tensor]:
        pixels = teacher.as_imagenet(views)
        first = self.convnext.forward_features(pixels)
        second = self.dino.forward_features(pixels[..., 2:-2, 2:-2])
        logits = [self.convnext.forward_head(first), self.dino.forward_head(second)]
        return torch.stack(logits, 2), torch.cat([first.mean((2, 3)), second[:, 0]], 1)


class Pupil(Classifier):
    """With a tutor there is no overfitting to guard against, and no layer is spared."""

    def __init__(self) -> None:
        super().__init__(description_size=_DESCRIPTION_SIZE, dropout=0, frozen=())


class TutorLesson:
    """The views and labels of a `DiagnosisLesson`, always at full size."""

    learning_rate, batch = 2e-4, 64

    def __init__(self, diagnoses: Lesson) -> None:
        self._diagnoses = diagnoses

    def example(self, rng: Generator, _progress: float = 1, /) -> tuple[Floats, ...]:
        return self._diagnoses.example(rng)[:2]

    def loss(self, network: Answer, views: Tensor, truth: Tensor) -> Tensor:
        logits, _ = network(views)
        wrong = functional.cross_entropy(logits, truth[..., None].expand_as(logits))
        return wrong + 1e-3 * torch.square(logits).mean()


class PupilLesson(TutorLesson):
    """Making it trains the tutor, on `examples` views."""

    learning_rate, batch = 2e-3, 128

    def __init__(self, diagnoses: Lesson, examples: int, checkpoint: Path, seed: int) -> None:
        super().__init__(diagnoses)
        self.tutor = fit(Tutor(), TutorLesson(diagnoses), examples, checkpoint, seed)

    def loss(self, network: Answer, views: Tensor, truth: Tensor) -> Tensor:
        views, truth = _blend([views, truth])
        with torch.no_grad():
            opinions, description = answer(self.tutor, views)
        logits, guess = network(views)
        opinion = (opinions.mean(2) / _SOFTENING).softmax(1)
        ours = (logits / _SOFTENING).log_softmax(1)
        differs = functional.kl_div(ours, opinion, reduction="batchmean") * _SOFTENING**2
        description = (description - description.mean(0)) / (description.std(0) + 1e-6)
        wrong = functional.cross_entropy(logits, truth)
        return differs + _LABEL_WEIGHT * wrong + imitation(guess, description)


def _blend(parts: Sequence[Tensor]) -> list[Tensor]:
    """Half of the examples get up to a half of their neighbour."""
    share = (torch.rand(len(parts[0]), device=parts[0].device) - 0.5).clamp(min=0)
    return [
        part.float().lerp(part.roll(1, 0).float(), share.view(-1, *[1] * (part.ndim - 1)))
        for part in parts
    ]
