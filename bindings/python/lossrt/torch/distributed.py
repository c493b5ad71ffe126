"""Cross entropy over classes that are sharded across a process group: see docs/distributed.md.

Every rank makes the same calls, with the same options, rows and targets, and gets the same loss.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from lossrt._vocabulary import EmptyMean, InvalidTarget
from lossrt.torch import _linear_function, _rows, _sharded_cross_entropy
from lossrt.torch._arguments import has_real_loss
from lossrt.torch._forms import real_dtype
from lossrt.torch._rows import RowOptions, RowOutput
from lossrt.torch._shard import Shard, untraced

__all__ = ["Shard", "cross_entropy", "linear_cross_entropy"]


def cross_entropy(
    logits: Tensor,
    target: Tensor,
    *,
    shard: Shard,
    class_weights: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    shift: int = 0,
    loss_dtype: torch.dtype | None = None,
    z_loss: float = 0.0,
    softcap: float | None = None,
    logit_scale: float = 1.0,
    row_weights: Tensor | None = None,
    normalizer: Tensor | float | None = None,
    empty_mean: EmptyMean = "nan",
    invalid_target: InvalidTarget = "report",
    row_outputs: Sequence[RowOutput] = (),
    overwrite_logits: bool = False,
) -> Any:
    """The cross entropy of all ranks' logits, from one all-gather in forward and none in backward.

    Returns the loss, or with `row_outputs` a tuple of the loss and those. The options are those of
    lossrt.torch.linear_cross_entropy and lossrt.torch.cross_entropy.

    Args:
        logits: [..., classes], this rank's. Any beyond `shard.classes` are padding: they are never
            read, and their gradient is 0.
        target: [...], of indices into all ranks' classes.
        class_weights: For all ranks' classes.
    """
    options = RowOptions(
        _rows.output_names(row_outputs),
        reduction,
        ignore_index,
        label_smoothing,
        z_loss,
        softcap or 0.0,
        logit_scale,
        empty_mean,
        invalid_target,
    )
    operands = _rows.row_operands(
        logits, shard.total_classes, options, shift, target, class_weights, row_weights, normalizer
    )
    shard._require_room("logits", logits.shape[-1])
    loss_dtype = real_dtype(logits.dtype) if has_real_loss(logits, loss_dtype) else logits.dtype
    settings = _sharded_cross_entropy.Settings(options, shard, overwrite_logits)
    outputs = untraced(_sharded_cross_entropy.record)(logits, operands, settings)
    return _rows.returned(outputs, options, shift, loss_dtype)


def linear_cross_entropy(
    hidden: Tensor,
    weight: Tensor,
    target: Tensor,
    bias: Tensor | None = None,
    *,
    shard: Shard,
    **options: Any,
) -> Any:
    """lossrt.torch.linear_cross_entropy, with this rank's rows of the weight and the bias.

    Rows beyond `shard.classes` are padding: they are never read, and their gradient is 0. `hidden`
    is the same on every rank, and so is its gradient, which is all-reduced before it is rounded.
    """
    return _linear_function.linear_cross_entropy(
        hidden, weight, target, bias, shard=shard, **options
    )
