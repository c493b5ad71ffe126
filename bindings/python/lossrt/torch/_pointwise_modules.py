"""The pointwise losses as modules. What changes from step to step is an argument of `forward`."""

import torch
from torch import Tensor
from typing_extensions import Unpack

from lossrt.torch import _pointwise_functions as functions
from lossrt.torch._configured import Configured
from lossrt.torch._pointwise_functions import PerStep, Settings


class _Weighted(PerStep, total=False):
    weight: Tensor | None


class SmoothL1Loss(Configured, torch.nn.SmoothL1Loss):
    """torch.nn.SmoothL1Loss, with the options of lossrt.torch.smooth_l1_loss."""

    def __init__(
        self,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
        beta: float = 1.0,
        **settings: Unpack[Settings],
    ) -> None:
        super().__init__(size_average, reduce, reduction, beta)
        self._configure(functions.DEFAULTS, settings)

    def forward(self, input: Tensor, target: Tensor, **step: Unpack[_Weighted]) -> Tensor:
        return functions.smooth_l1_loss(input, target, **self._options("beta"), **step)


class HuberLoss(Configured, torch.nn.HuberLoss):
    """torch.nn.HuberLoss, with the options of lossrt.torch.huber_loss."""

    def __init__(
        self, reduction: str = "mean", delta: float = 1.0, **settings: Unpack[Settings]
    ) -> None:
        super().__init__(reduction, delta)
        self._configure(functions.DEFAULTS, settings)

    def forward(self, input: Tensor, target: Tensor, **step: Unpack[_Weighted]) -> Tensor:
        return functions.huber_loss(input, target, **self._options("delta"), **step)


class MSELoss(Configured, torch.nn.MSELoss):
    """torch.nn.MSELoss, with the options of lossrt.torch.mse_loss."""

    def __init__(
        self,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
        **settings: Unpack[Settings],
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self._configure(functions.DEFAULTS, settings)

    def forward(self, input: Tensor, target: Tensor, **step: Unpack[_Weighted]) -> Tensor:
        return functions.mse_loss(input, target, **self._options(), **step)


class L1Loss(Configured, torch.nn.L1Loss):
    """torch.nn.L1Loss, with the options of lossrt.torch.l1_loss."""

    def __init__(
        self,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
        **settings: Unpack[Settings],
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self._configure(functions.DEFAULTS, settings)

    def forward(self, input: Tensor, target: Tensor, **step: Unpack[_Weighted]) -> Tensor:
        return functions.l1_loss(input, target, **self._options(), **step)


class BCEWithLogitsLoss(Configured, torch.nn.BCEWithLogitsLoss):
    """torch.nn.BCEWithLogitsLoss, with the options of lossrt.torch's function."""

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
        pos_weight: Tensor | None = None,
        **settings: Unpack[Settings],
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction, pos_weight)
        self._configure(functions.DEFAULTS, settings)

    def forward(self, input: Tensor, target: Tensor, **step: Unpack[_Weighted]) -> Tensor:
        """A `weight` given here replaces the module's."""
        options = {**self._options("weight", "pos_weight"), **step}
        return functions.binary_cross_entropy_with_logits(input, target, **options)


class SigmoidFocalLoss(Configured):
    """lossrt.torch.sigmoid_focal_loss, with its defaults."""

    def __init__(
        self,
        alpha: float = 0.25,
        gamma: float = 2,
        reduction: str = "none",
        **settings: Unpack[Settings],
    ) -> None:
        super().__init__()
        self.alpha, self.gamma, self.reduction = alpha, gamma, reduction
        self._configure(functions.DEFAULTS, settings)

    def forward(self, inputs: Tensor, targets: Tensor, **step: Unpack[_Weighted]) -> Tensor:
        options = self._options("alpha", "gamma")
        return functions.sigmoid_focal_loss(inputs, targets, **options, **step)
