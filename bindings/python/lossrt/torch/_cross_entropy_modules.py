"""Cross entropy as a module. What changes from step to step is an argument of `forward`."""

import torch
from torch import Tensor

from lossrt._vocabulary import EmptyMean, InvalidTarget
from lossrt.torch._cross_entropy_functions import cross_entropy


class CrossEntropyLoss(torch.nn.CrossEntropyLoss):
    """torch.nn.CrossEntropyLoss, with the options of lossrt.torch.cross_entropy."""

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        ignore_index: int = -100,
        reduce: bool | None = None,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
        *,
        shift: int = 0,
        loss_dtype: torch.dtype | None = None,
        z_loss: float = 0.0,
        softcap: float | None = None,
        logit_scale: float = 1.0,
        empty_mean: EmptyMean = "nan",
        invalid_target: InvalidTarget = "report",
        overwrite_logits: bool = False,
        gradient_in_forward: bool = False,
        batch_invariant: bool = False,
        allow_compile: bool = False,
    ) -> None:
        super().__init__(weight, size_average, ignore_index, reduce, reduction, label_smoothing)
        self.shift = shift
        self.loss_dtype = loss_dtype
        self.z_loss = z_loss
        self.softcap = softcap
        self.logit_scale = logit_scale
        self.empty_mean = empty_mean
        self.invalid_target = invalid_target
        self.overwrite_logits = overwrite_logits
        self.gradient_in_forward = gradient_in_forward
        self.batch_invariant = batch_invariant
        self.allow_compile = allow_compile

    def forward(
        self,
        input: Tensor,
        target: Tensor,
        *,
        row_weights: Tensor | None = None,
        normalizer: Tensor | float | None = None,
        gradient_scale: Tensor | None = None,
    ) -> Tensor:
        return cross_entropy(
            input,
            target,
            self.weight,
            ignore_index=self.ignore_index,
            reduction=self.reduction,
            label_smoothing=self.label_smoothing,
            shift=self.shift,
            loss_dtype=self.loss_dtype,
            z_loss=self.z_loss,
            softcap=self.softcap,
            logit_scale=self.logit_scale,
            row_weights=row_weights,
            normalizer=normalizer,
            empty_mean=self.empty_mean,
            invalid_target=self.invalid_target,
            overwrite_logits=self.overwrite_logits,
            gradient_in_forward=self.gradient_in_forward,
            gradient_scale=gradient_scale,
            batch_invariant=self.batch_invariant,
            allow_compile=self.allow_compile,
        )
