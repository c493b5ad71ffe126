"""The divergences between a student's and a teacher's logits, as functions."""

from typing import TypedDict

import torch
from torch import Tensor
from typing_extensions import Unpack

from lossrt._divergence import Divergence
from lossrt._vocabulary import DivergenceLoss, EmptyMean
from lossrt.torch._arguments import as_tensor, has_real_loss, promoted, shift_tokens, without_last
from lossrt.torch._autograd import Differentiable, schedule
from lossrt.torch._configured import defaults
from lossrt.torch._divergence import DIVERGENCE, Options

_DIVERGENCE = Differentiable(DIVERGENCE)


class Settings(TypedDict, total=False):
    """What forward_kl documents, or else cross_entropy."""

    temperature: float
    reduction: str
    shift: int
    loss_dtype: torch.dtype | None
    empty_mean: EmptyMean
    overwrite_logits: bool
    gradient_in_forward: bool
    batch_invariant: bool


class PerStep(TypedDict, total=False):
    """Likewise."""

    mask: Tensor | None
    row_weights: Tensor | None
    normalizer: Tensor | float | None
    gradient_scale: Tensor | None


class Keywords(Settings, PerStep):
    """What every divergence takes."""


def _divergence(
    loss: DivergenceLoss,
    logits: Tensor,
    teacher: Tensor,
    beta: float = Divergence.beta,
    /,
    *,
    temperature: float = 1.0,
    reduction: str = "mean",
    shift: int = 0,
    mask: Tensor | None = None,
    row_weights: Tensor | None = None,
    loss_dtype: torch.dtype | None = None,
    normalizer: Tensor | float | None = None,
    empty_mean: EmptyMean = "nan",
    overwrite_logits: bool = False,
    gradient_in_forward: bool = False,
    gradient_scale: Tensor | None = None,
    batch_invariant: bool = False,
) -> Tensor:
    if teacher.dtype is not logits.dtype:
        if not teacher.is_floating_point():
            raise TypeError(f"teacher is {teacher.dtype}; it must hold logits")
        logits, teacher = promoted(logits, teacher)
    if shift:
        if mask is None:
            mask = logits.new_ones(logits.shape[:-1], dtype=torch.bool)
        mask = shift_tokens(mask, shift, 0)
        if row_weights is not None:
            row_weights = shift_tokens(row_weights, shift, 0)
    if normalizer is not None:
        normalizer = as_tensor(normalizer, logits)
    real_loss = has_real_loss(logits, loss_dtype)
    options = Options(loss, reduction, real_loss, temperature, beta, empty_mean, batch_invariant)
    when = schedule(reduction, overwrite_logits, gradient_in_forward, gradient_scale)
    (result,) = _DIVERGENCE.apply(options, (logits, teacher, mask, row_weights, normalizer), when)
    return without_last(result, shift) if reduction == "none" else result


DEFAULTS = defaults(_divergence, Settings)


def forward_kl(logits: Tensor, teacher: Tensor, **options: Unpack[Keywords]) -> Tensor:
    """KL(teacher || student) for each row of two [..., classes] tensors of raw logits.

    Only the student's `logits` have a gradient. The options not listed here are cross_entropy's.

    Args:
        temperature: Divides both sets of logits. The loss has no factor of its square.
        reduction: "mean" is over the rows that the mask keeps; else "sum" or "none".
        mask: One for each row. Where it is 0 the row is dropped.
        row_weights: One for each row. They never enter a mean's divisor.
        shift: Position i predicts token i + shift, so it takes that token's mask and weight, and
            the last positions are dropped.
    """
    return _divergence("forward_kl", logits, teacher, **options)


def reverse_kl(logits: Tensor, teacher: Tensor, **options: Unpack[Keywords]) -> Tensor:
    """KL(student || teacher), with the arguments of forward_kl."""
    return _divergence("reverse_kl", logits, teacher, **options)


def jensen_shannon(
    logits: Tensor, teacher: Tensor, *, beta: float = 0.5, **options: Unpack[Keywords]
) -> Tensor:
    """beta * KL(teacher || m) + (1 - beta) * KL(student || m), with the arguments of forward_kl.

    The mixture m is beta * teacher + (1 - beta) * student, and beta is 0.001 to 0.999.
    """
    return _divergence("jensen_shannon", logits, teacher, beta, **options)
