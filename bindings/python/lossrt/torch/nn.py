"""torch.nn, under the same signatures, with lossrt's losses in place of PyTorch's."""

import math
import sys
from typing import Any

import torch
from torch import Tensor

from lossrt.torch import functional

# For `import lossrt.torch.nn.functional as F`.
sys.modules[f"{__name__}.functional"] = functional


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(torch.nn, name)


def _settings(module: torch.nn.Module, *names: str) -> dict[str, Any]:
    return {name: getattr(module, name) for name in ("reduction", *names)}


class CrossEntropyLoss(torch.nn.CrossEntropyLoss):
    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        settings = _settings(self, "weight", "ignore_index", "label_smoothing")
        return functional.cross_entropy(input, target, **settings)


class LinearCrossEntropyLoss(torch.nn.Module):
    """As in the releases of PyTorch that have it, `linear` only holds the flattened parameters."""

    def __init__(
        self,
        in_features: int,
        num_classes: int,
        *,
        out_features: tuple[int, ...] = (),
        bias: bool = False,
        device: Any = None,
        dtype: torch.dtype | None = None,
        reduction: str = "mean",
        weight: Tensor | None = None,
        ignore_index: int | None = None,
        label_smoothing: float = 0.0,
        options: Any = None,
    ) -> None:
        super().__init__()
        self.num_classes, self.out_features, self.options = num_classes, out_features, options
        self.reduction, self.ignore_index = reduction, ignore_index
        self.label_smoothing = label_smoothing
        self.register_buffer("weight", weight)
        outputs = num_classes * math.prod(out_features)
        self.linear = torch.nn.Linear(in_features, outputs, bias, device, dtype)

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        shape, bias = (self.num_classes, *self.out_features), self.linear.bias
        return functional.linear_cross_entropy(
            input,
            self.linear.weight.unflatten(0, shape),
            target,
            linear_bias=None if bias is None else bias.unflatten(0, shape),
            **_settings(self, "weight", "ignore_index", "label_smoothing", "options"),
        )


class BCEWithLogitsLoss(torch.nn.BCEWithLogitsLoss):
    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        settings = _settings(self, "weight", "pos_weight")
        return functional.binary_cross_entropy_with_logits(input, target, **settings)


class SmoothL1Loss(torch.nn.SmoothL1Loss):
    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return functional.smooth_l1_loss(input, target, **_settings(self, "beta"))


class HuberLoss(torch.nn.HuberLoss):
    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return functional.huber_loss(input, target, **_settings(self, "delta"))


class MSELoss(torch.nn.MSELoss):
    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return functional.mse_loss(input, target, **_settings(self))


class L1Loss(torch.nn.L1Loss):
    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return functional.l1_loss(input, target, **_settings(self))
