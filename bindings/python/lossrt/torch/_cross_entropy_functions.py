"""Cross entropy and token log-probabilities as functions."""

from typing import Literal, overload

import torch
from torch import Tensor
from torch.nn._reduction import legacy_get_string

from lossrt._vocabulary import EmptyMean, InvalidTarget
from lossrt.torch import _cross_entropy
from lossrt.torch._arguments import as_tensor, has_real_loss, promoted, shift_tokens, without_last
from lossrt.torch._autograd import IN_BACKWARD, Differentiable, Schedule, schedule

_CROSS_ENTROPY = Differentiable(_cross_entropy.CROSS_ENTROPY)
_CROSS_ENTROPY_AND_ENTROPY = Differentiable(_cross_entropy.CROSS_ENTROPY_AND_ENTROPY)


def _by_token(
    logits: Tensor, tokens: Tensor, weights: Tensor | None, shift: int, ignore_index: int
) -> tuple[Tensor, Tensor, Tensor | None]:
    """[..., classes] logits as a view with PyTorch's axes, and each position's later token."""
    if tokens.is_floating_point():
        raise TypeError(f"the tokens are {tokens.dtype}; they must be class indices")
    if tokens.shape != logits.shape[:-1]:
        raise ValueError(
            f"the tokens have shape {tuple(tokens.shape)}; with logits of shape "
            f"{tuple(logits.shape)}, classes last, it must be {tuple(logits.shape[:-1])}"
        )
    if shift:
        tokens = shift_tokens(tokens.long(), shift, ignore_index)
        if weights is not None:
            weights = shift_tokens(weights, shift, 0)
    return logits.movedim(-1, 1) if logits.dim() > 2 else logits, tokens, weights


def cross_entropy(
    input: Tensor,
    target: Tensor,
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
    row_weights: Tensor | None = None,
    normalizer: Tensor | float | None = None,
    empty_mean: EmptyMean = "nan",
    invalid_target: InvalidTarget = "report",
    overwrite_logits: bool = False,
    gradient_in_forward: bool = False,
    gradient_scale: Tensor | None = None,
    batch_invariant: bool = False,
    allow_compile: bool = False,
) -> Tensor:
    """torch.nn.functional.cross_entropy, with more options.

    Args:
        shift: The input is [..., tokens, classes], and position i predicts target i + shift.
        loss_dtype: torch.float32 gives an unrounded loss from 16-bit logits.
        z_loss: Adds z_loss * logsumexp(logits) ** 2 to each row's loss.
        softcap: The logits become softcap * tanh(logits / softcap).
        logit_scale: Multiplies the logits, before softcap.
        row_weights: One for each row. 0 masks it. They never enter a mean's divisor.
        normalizer: What a mean divides by.
        empty_mean: A mean whose divisor is 0 is "nan" or "zero".
        invalid_target: For an index out of range, "report" makes the row's loss NaN, "ignore"
            skips the row, and "top" (forward only) scores its largest logit.
        overwrite_logits: The gradient may replace the logits in their memory.
        gradient_in_forward: Computes the gradient with the loss, from one read of the logits.
        gradient_scale: With gradient_in_forward, the upstream gradient to expect, such as a
            float16 loss scale. It is applied before the gradient is rounded.
        batch_invariant: A row's results have the same bits in any batch.
        allow_compile: Permits a kernel compiled for these very options by NVRTC.
    """
    if size_average is not None or reduce is not None:
        reduction = legacy_get_string(size_average, reduce)
    if shift:
        input, target, row_weights = _by_token(input, target, row_weights, shift, ignore_index)
    elif target.is_floating_point() and target.dtype is not input.dtype:
        input, target = promoted(input, target)
    if normalizer is not None:
        normalizer = as_tensor(normalizer, input)
    # The fields of _cross_entropy.Options, which takes half a microsecond to construct.
    options = (
        reduction,
        has_real_loss(input, loss_dtype),
        ignore_index,
        label_smoothing,
        z_loss,
        softcap or 0.0,
        logit_scale,
        empty_mean,
        invalid_target,
        False,  # has_entropy
        batch_invariant,
        allow_compile,
    )
    tensors = (input, target, weight, row_weights, normalizer)
    when = IN_BACKWARD  # The usual case is spared a call.
    if overwrite_logits or gradient_in_forward or gradient_scale is not None:
        when = schedule(reduction, overwrite_logits, gradient_in_forward, gradient_scale)
    (loss,) = _CROSS_ENTROPY.apply(options, tensors, when)
    return without_last(loss, shift) if reduction == "none" else loss


@overload
def token_logprobs(
    logits: Tensor,
    tokens: Tensor,
    *,
    return_entropy: Literal[False] = ...,
    shift: int = ...,
    mask: Tensor | None = ...,
    ignore_index: int = ...,
    softcap: float | None = ...,
    logit_scale: float = ...,
    overwrite_logits: bool = ...,
    batch_invariant: bool = ...,
    allow_compile: bool = ...,
) -> Tensor: ...


@overload
def token_logprobs(
    logits: Tensor,
    tokens: Tensor,
    *,
    return_entropy: Literal[True],
    shift: int = ...,
    mask: Tensor | None = ...,
    ignore_index: int = ...,
    softcap: float | None = ...,
    logit_scale: float = ...,
    overwrite_logits: bool = ...,
    batch_invariant: bool = ...,
    allow_compile: bool = ...,
) -> tuple[Tensor, Tensor]: ...


def token_logprobs(
    logits: Tensor,
    tokens: Tensor,
    *,
    return_entropy: bool = False,
    shift: int = 0,
    mask: Tensor | None = None,
    ignore_index: int = -100,
    softcap: float | None = None,
    logit_scale: float = 1.0,
    overwrite_logits: bool = False,
    batch_invariant: bool = False,
    allow_compile: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """Each token's log-probability under [..., classes] logits, and optionally each row's entropy.

    Both are differentiable, and float32 unless the logits are float64. They are 0 where the token
    is `ignore_index` or `mask` is 0. The other options are those of cross_entropy.
    """
    weights = None if mask is None else mask != 0
    logits, tokens, weights = _by_token(logits, tokens, weights, shift, ignore_index)
    options = _cross_entropy.Options(
        reduction="none",
        real_loss=True,
        ignore_index=ignore_index,
        label_smoothing=0.0,
        z_loss=0.0,
        softcap=softcap or 0.0,
        logit_scale=logit_scale,
        empty_mean="nan",
        invalid_target="report",
        has_entropy=return_entropy,
        batch_invariant=batch_invariant,
        allow_compile=allow_compile,
    )
    loss = _CROSS_ENTROPY_AND_ENTROPY if return_entropy else _CROSS_ENTROPY
    outputs = loss.apply(options, (logits, tokens, None, weights, None), Schedule(overwrite_logits))
    logprobs = -without_last(outputs[0], shift)
    return (logprobs, without_last(outputs[1], shift)) if return_entropy else logprobs
