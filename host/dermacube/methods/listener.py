"""The small 1-D convolutional network that classifies a lesion's sound."""

from collections.abc import Callable

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from dermacube.core.arrays import Floats
from dermacube.methods.export import graph
from dermacube.methods.interface import Examples

_FILTERS, _TAPS, _HOP, _POOL = 24, 64, 147, 15  # 900 frames, pooled to one for each 50 ms
_BATCH, _MOST_STEPS, _EPOCHS = 32, 700, 40


class Listener(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.ear = nn.Conv1d(1, _FILTERS, _TAPS, _HOP, bias=False)
        self.phrase = nn.Conv1d(_FILTERS, 16, 4, 4)
        self.judge = nn.Linear(16 * 15, 1)

    def forward(self, sounds: Tensor) -> Tensor:
        loudness = functional.avg_pool1d(self.ear(sounds[:, None]).abs(), _POOL)
        logits: Tensor = self.judge(self.phrase(8 * loudness).relu().flatten(1))
        return logits[:, 0]

    @torch.no_grad()
    def predict_proba(self, sounds: Floats) -> Floats:
        melanoma = self(torch.from_numpy(sounds)).sigmoid().numpy()
        return np.stack([1 - melanoma, melanoma], axis=1)

    def to_graph(self) -> onnx.GraphProto:
        weights = {name.replace(".", "_"): w.numpy() for name, w in self.state_dict().items()}
        steps = f"""
            mono = Unsqueeze(x, one)
            heard = Conv<strides=[{_HOP}]>(mono, ear_weight)
            size = Abs(heard)
            loudness = AveragePool<kernel_shape=[{_POOL}], strides=[{_POOL}]>(size)
            louder = Mul(loudness, gain)
            phrases = Conv<strides=[4]>(louder, phrase_weight, phrase_bias)
            active = Relu(phrases)
            flat = Flatten(active)
            logit = Gemm<transB=1>(flat, judge_weight, judge_bias)
            y = Sigmoid(logit)"""
        return graph(steps, one=np.array([1]), gain=np.array(8, np.float32), **weights)


def train_listener(play: Callable[[Floats], Floats], examples: Examples) -> Listener:
    torch.manual_seed(0)
    listener, rng = Listener(), np.random.default_rng(0)
    steps = min(_EPOCHS * len(examples.x) // _BATCH + 20, _MOST_STEPS)
    optimiser = torch.optim.AdamW(listener.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, steps)
    for rows in rng.integers(len(examples.x), size=(steps, _BATCH)):
        sounds = torch.from_numpy(np.stack([play(description) for description in examples.x[rows]]))
        # Hedged, since the networks are surer of the lesions that they learnt from than of others.
        truth = torch.from_numpy(0.02 + 0.9 * examples.melanoma[rows]).float()
        optimiser.zero_grad()
        torch.autograd.backward(
            functional.binary_cross_entropy_with_logits(listener(sounds), truth)
        )
        optimiser.step()
        schedule.step()
    return listener.eval()
