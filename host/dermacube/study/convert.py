"""From PyTorch to a full-int8 `.tflite` file."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import litert_torch
import torch
from ai_edge_quantizer import quantizer, recipe
from torch import nn

from dermacube.core.arrays import Floats


def to_int8(network: nn.Module, views: Sequence[Floats]) -> bytes:
    """`views` are typical inputs, from which the range of each layer's values is learnt."""
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "float.tflite")
        plain = network.to(memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
        litert_torch.convert(plain, (torch.from_numpy(views[0][None]),)).export(path)
        converter = quantizer.Quantizer(path, recipe.static_wi8_ai8())
        samples = {"serving_default": [{"args_0": view[None]} for view in views]}
        ranges = converter.calibrate(samples, num_threads=1)
        return bytes(converter.quantize(ranges).quantized_model)
