"""The training loop: seeded step by step, so that a run resumes exactly where it stopped."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from numpy.random import Generator
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader, Dataset

from dermacube.core.arrays import Floats
from dermacube.imaging.views import NETWORK_STEP, NETWORK_ZERO

log = logging.getLogger(__name__)

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_CHECKPOINT_EVERY_S = 120

Answer = Callable[[Tensor], list[Tensor]]  # a network's outputs for a batch of views


class Lesson(Protocol):
    """What one network is to learn."""

    learning_rate: float
    batch: int

    def example(self, rng: Generator, progress: float = 1, /) -> tuple[Floats, ...]:
        """A view for that point of the run, then whatever `loss` needs to judge the answer."""

    @property
    def loss(self) -> Callable[..., Tensor]:
        """Called with the network's `Answer`, then a batch of each part of the examples."""


def fit(
    network: nn.Module, lesson: Lesson, examples: int, checkpoint: Path, seed: int = 0
) -> nn.Module:
    """Train on `examples` drawn views, and return the running average of the weights.

    A network with `groups` of weights gives each the share `lr_scale` of the learning rate.
    """
    steps = math.ceil(examples / lesson.batch)
    network = network.to(DEVICE).to(memory_format=torch.channels_last).train()
    blend = get_ema_multi_avg_fn(max(0.0, 1 - 12 / steps))  # type: ignore[no-untyped-call]
    average = AveragedModel(network, multi_avg_fn=blend, use_buffers=True)
    weights = [p for p in network.parameters() if p.requires_grad]
    groups = getattr(network, "groups", [{"params": weights, "lr_scale": 1}])
    optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    models = nn.ModuleList([network, average])
    if checkpoint.exists():
        _restore(checkpoint, models, optimiser)
    left, losses = range(int(average.n_averaged), steps), []
    started_s = saved_s = time.monotonic()
    batches = DataLoader(
        _Batches(lesson, steps, seed),
        batch_size=None,
        sampler=left,
        num_workers=torch.get_num_threads() - (DEVICE == "cpu"),
        pin_memory=DEVICE == "cuda",
    )
    for done, batch in enumerate(batches, left.start + 1):
        torch.manual_seed(seed << 24 | done)
        loss = lesson.loss(partial(answer, network), *(part.to(DEVICE) for part in batch))
        for group in optimiser.param_groups:
            group["lr"] = lesson.learning_rate * group["lr_scale"] * _schedule((done - 1) / steps)
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        average.update_parameters(network)
        losses.append(loss.item())
        if time.monotonic() - saved_s > _CHECKPOINT_EVERY_S or done == steps:
            _save(checkpoint, models, optimiser)
            saved_s = time.monotonic()
            left_min = (saved_s - started_s) / (done - left.start) * (steps - done) / 60
            progress = f"step {done} of {steps}, loss {np.mean(losses):.3f}"
            log.info("%s: %s, %.0f min left", checkpoint.stem, progress, left_min)
            losses.clear()
    return average.module.eval()


def answer(network: nn.Module, views: Tensor) -> list[Tensor]:
    """`views` are on the scale of 0 to 255."""
    with torch.autocast(DEVICE, torch.bfloat16, enabled=has_bfloat16()):
        return [output.float() for output in network((views.float() - NETWORK_ZERO) / NETWORK_STEP)]


def has_bfloat16() -> bool:
    if DEVICE == "cuda":
        return bool(torch.cuda.is_bf16_supported())
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@dataclass
class _Batches(Dataset[Sequence[Floats]]):
    lesson: Lesson
    steps: int
    seed: int

    def __getitem__(self, step: int) -> Sequence[Floats]:
        rngs = np.random.default_rng(self.seed << 24 | step).spawn(self.lesson.batch)
        drawn = (self.lesson.example(rng, step / self.steps) for rng in rngs)
        return [np.stack(part) for part in zip(*drawn, strict=True)]


def _schedule(progress: float) -> float:
    return min(1.0, 0.02 + progress / 0.04) * (0.51 + 0.49 * math.cos(math.pi * progress))


def _save(path: Path, models: nn.Module, optimiser: torch.optim.Optimizer) -> None:
    tensors = dict(models.state_dict())
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": value for name, value in state.items()}
    unfinished = path.with_suffix(".partial")
    save_file({name: value.contiguous() for name, value in tensors.items()}, unfinished)
    unfinished.replace(path)


def _restore(path: Path, models: nn.Module, optimiser: torch.optim.Optimizer) -> None:
    tensors, saved = load_file(path), optimiser.state_dict()
    weights = [weight for group in optimiser.param_groups for weight in group["params"]]
    for key in [key for key in tensors if key.startswith("optimiser/")]:
        _, index, name = key.split("/")
        value = tensors.pop(key)
        if value.ndim:  # the fused optimiser needs moments laid out as their weights are
            value = torch.empty_like(weights[int(index)]).copy_(value)
        saved["state"].setdefault(int(index), {})[name] = value
    models.load_state_dict(tensors)
    optimiser.load_state_dict(saved)
