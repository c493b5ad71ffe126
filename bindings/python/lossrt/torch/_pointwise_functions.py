"""The pointwise losses as functions."""

import warnings
from typing import TypedDict

import torch
from torch import Tensor
from torch.nn._reduction import legacy_get_string
from typing_extensions import Unpack

from lossrt._vocabulary import EmptyMean, PointwiseLoss
from lossrt.torch._arguments import as_tensor, has_real_loss, promoted
from lossrt.torch._autograd import Differentiable, schedule
from lossrt.torch._configured import defaults
from lossrt.torch._forms import real_dtype
from lossrt.torch._pointwise import POINTWISE, Options

_POINTWISE = Differentiable(POINTWISE)


class Settings(TypedDict, total=False):
    """As for cross_entropy, where overwrite_input is called overwrite_logits."""

    loss_dtype: torch.dtype | None
    empty_mean: EmptyMean
    overwrite_input: bool
    gradient_in_forward: bool


class PerStep(TypedDict, total=False):
    """As for cross_entropy."""

    normalizer: Tensor | float | None
    gradient_scale: Tensor | None


class Keywords(Settings, PerStep):
    """What every pointwise loss takes beside its namesake's parameters."""


def _pointwise_loss(
    loss: PointwiseLoss,
    parameters: dict[str, float],
    input: Tensor,
    target: Tensor,
    weight: Tensor | None,
    reduction: str,
    pos_weight: Tensor | None = None,
    /,
    *,
    loss_dtype: torch.dtype | None = None,
    normalizer: Tensor | float | None = None,
    empty_mean: EmptyMean = "nan",
    overwrite_input: bool = False,
    gradient_in_forward: bool = False,
    gradient_scale: Tensor | None = None,
) -> Tensor:
    if target.dtype is not input.dtype:
        input, target = promoted(input, target)
    tensors = (
        input,
        target,
        None if weight is None else _expanded("weight", weight, input),
        None if pos_weight is None else _expanded("pos_weight", pos_weight, input),
        None if normalizer is None else as_tensor(normalizer, input),
    )
    options = Options(loss, reduction, has_real_loss(input, loss_dtype), empty_mean, **parameters)
    when = schedule(reduction, overwrite_input, gradient_in_forward, gradient_scale)
    return _POINTWISE.apply(options, tensors, when)[0]


DEFAULTS = defaults(_pointwise_loss, Settings)


def _expanded(name: str, factor: Tensor, input: Tensor) -> Tensor:
    if factor.shape == input.shape:
        return factor
    axes = zip(reversed(factor.shape), reversed(input.shape), strict=False)
    if factor.dim() > input.dim() or any(mine != 1 and mine != its for mine, its in axes):
        raise ValueError(
            f"{name} has shape {tuple(factor.shape)}; "
            f"it must broadcast to the input's, {tuple(input.shape)}"
        )
    return factor.expand_as(input)


def _broadcast(input: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    if target.shape == input.shape:
        return input, target
    if not torch.compiler.is_compiling():
        warnings.warn(
            f"the target's shape {tuple(target.shape)} is not the input's, "
            f"{tuple(input.shape)}; they are broadcast, which is often a mistake",
            stacklevel=3,
        )
    input, target = torch.broadcast_tensors(input, target)
    return input, target


def _reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    if size_average is None and reduce is None:
        return reduction
    return legacy_get_string(size_average, reduce)


def _divide_by_weights(
    options: Keywords, reduction: str, input: Tensor, target: Tensor, weight: Tensor | None
) -> None:
    if weight is not None and reduction == "mean" and options.get("normalizer") is None:
        real = real_dtype(torch.promote_types(input.dtype, target.dtype))
        options["normalizer"] = _expanded("weight", weight, input).sum(dtype=real)


def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
    *,
    weight: Tensor | None = None,
    **options: Unpack[Keywords],
) -> Tensor:
    """torch.nn.functional.smooth_l1_loss, with a weight as in huber_loss."""
    reduction = _reduction(size_average, reduce, reduction)
    input, target = _broadcast(input, target)
    return _pointwise_loss("smooth_l1", {"beta": beta}, input, target, weight, reduction, **options)


def huber_loss(
    input: Tensor,
    target: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    weight: Tensor | None = None,
    **options: Unpack[Keywords],
) -> Tensor:
    """torch.nn.functional.huber_loss. A weighted mean divides by the number of elements."""
    input, target = _broadcast(input, target)
    return _pointwise_loss("huber", {"delta": delta}, input, target, weight, reduction, **options)


def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
    **options: Unpack[Keywords],
) -> Tensor:
    """torch.nn.functional.mse_loss. A weighted mean divides by the sum of the weights."""
    reduction = _reduction(size_average, reduce, reduction)
    _divide_by_weights(options, reduction, input, target, weight)
    input, target = _broadcast(input, target)
    return _pointwise_loss("mse", {}, input, target, weight, reduction, **options)


def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
    **options: Unpack[Keywords],
) -> Tensor:
    """torch.nn.functional.l1_loss. A weighted mean divides by the sum of the weights."""
    reduction = _reduction(size_average, reduce, reduction)
    _divide_by_weights(options, reduction, input, target, weight)
    input, target = _broadcast(input, target)
    return _pointwise_loss("l1", {}, input, target, weight, reduction, **options)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
    **options: Unpack[Keywords],
) -> Tensor:
    """torch.nn.functional.binary_cross_entropy_with_logits. Only the input has a gradient."""
    reduction = _reduction(size_average, reduce, reduction)
    return _pointwise_loss(
        "bce_with_logits", {}, input, target, weight, reduction, pos_weight, **options
    )


def sigmoid_focal_loss(
    inputs: Tensor,
    targets: Tensor,
    alpha: float = 0.25,
    gamma: float = 2,
    reduction: str = "none",
    *,
    weight: Tensor | None = None,
    **options: Unpack[Keywords],
) -> Tensor:
    """torchvision.ops.sigmoid_focal_loss, with a weight. An alpha of -1 drops its factor."""
    parameters = {"alpha": alpha, "gamma": gamma}
    return _pointwise_loss(
        "sigmoid_focal", parameters, inputs, targets, weight, reduction, **options
    )
