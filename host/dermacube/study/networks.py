"""The two networks, in PyTorch. Both take channels-last views from `imaging.views`."""

from typing import Any, Self

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from dermacube.core.diagnoses import DIAGNOSES

BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
_DESCRIPTION_SIZE = 768


class _OnBackbone(nn.Module):
    """The first layers stay as pretrained: generic edges, and a third of a step's time."""

    def __init__(self, *, pretrained: bool, **options: Any) -> None:
        super().__init__()
        self.backbone: Any = timm.create_model(BACKBONE, pretrained=pretrained, **options)
        self._frozen = [self.backbone.get_submodule(n) for n in ("conv_stem", "bn1", "blocks.0")]
        for layer in self._frozen:
            layer.requires_grad_(False)
        for layer in self.backbone.modules():
            if isinstance(layer, nn.Conv2d) and layer.groups > 1:
                layer.__class__ = _Float32Conv

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for layer in self._frozen:
            layer.eval()
        return self


class _Float32Conv(nn.Conv2d):
    """On a CPU, depthwise gradients are many times slower in bfloat16 than in float32."""

    def forward(self, features: Tensor) -> Tensor:
        if not torch.is_autocast_enabled("cpu"):
            return super().forward(features)
        with torch.autocast("cpu", enabled=False):
            return super().forward(features.float()).to(features.dtype)


class Outliner(_OnBackbone):
    """Gives the lesion's logit at every fourth pixel, and a logit that there is a lesion at all."""

    def __init__(self, *, pretrained: bool = True, width: int = 32) -> None:
        super().__init__(pretrained=pretrained, features_only=True, out_indices=(1, 2, 3, 4))
        depths = self.backbone.feature_info.channels()
        self.lateral = nn.ModuleList(_convolution(depth, width, 1) for depth in depths)
        self.merge = nn.ModuleList(_convolution(width, width, 3) for _ in depths[1:])
        self.mask = nn.Conv2d(width, 1, 1)
        self.presence = nn.Linear(depths[-1], 1)

    def forward(self, views: Tensor) -> tuple[Tensor, Tensor]:
        levels = self.backbone(views.permute(0, 3, 1, 2))
        field = self.lateral[-1](levels[-1])
        for i in reversed(range(len(self.merge))):
            field = functional.interpolate(field, scale_factor=2.0, mode="bilinear")
            field = self.merge[i](field + self.lateral[i](levels[i]))
        return self.mask(field)[:, 0], self.presence(levels[-1].mean((2, 3)))


class Classifier(_OnBackbone):
    """Gives a logit for each diagnosis, and the embedding that they are read from.

    In training, the second output is its guess at the teacher's description instead.
    """

    def __init__(self, *, pretrained: bool = True) -> None:
        super().__init__(pretrained=pretrained, num_classes=0, drop_path_rate=0.1)
        self.head = nn.Sequential(
            nn.Dropout(0.2), nn.Linear(self.backbone.head_hidden_size, len(DIAGNOSES))
        )
        self.describe = nn.Linear(self.backbone.head_hidden_size, _DESCRIPTION_SIZE)

    def forward(self, views: Tensor) -> tuple[Tensor, Tensor]:
        embedding = self.backbone(views.permute(0, 3, 1, 2))
        return self.head(embedding), self.describe(embedding) if self.training else embedding


def _convolution(inputs: int, outputs: int, size: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    )
