"""Cross entropy over classes that are sharded across a process group: see docs/distributed.md.

Every rank makes the same calls, with the same options, rows and targets, and gets the same loss.
"""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from lossrt._core import Role
from lossrt._enums import EmptyMean, InvalidTarget
from lossrt.torch import _linear_function, _rows
from lossrt.torch._arguments import loss_type, require_shape, schedule
from lossrt.torch._cross_entropy import CrossEntropy
from lossrt.torch._differentiable import Differentiable
from lossrt.torch._loss import Options, Results, Tensors
from lossrt.torch._numbers import Number
from lossrt.torch._rows import RowOutput
from lossrt.torch._shard import Shard, untraced
from lossrt.torch._tensors import intact, real_dtype

__all__ = ["Shard", "cross_entropy", "linear_cross_entropy"]


class _ShardedCrossEntropy(CrossEntropy):
    """Forward has the further result `all_statistics`, which spares backward an all-gather."""

    name = "sharded_cross_entropy"
    class_axis = -1
    keeps_row_order = True
    inputs = CrossEntropy.inputs | {"class_weights": Role.ITS_OWN_SHAPE}
    outputs = ("loss", *_rows.ROW_OUTPUTS)

    def run(self, pass_: str, options: Options, inputs: Tensors, results: Results) -> None:
        shard, logits = options["shard"], intact("logits", inputs["logits"])
        shard._require_room("logits", logits.shape[-1])
        require_shape("class_weights", inputs.get("class_weights"), (shard.total_classes,))
        inputs = inputs | {"logits": logits.detach()[..., : shard.classes]}
        statistics = {"all_statistics": inputs.pop("all_statistics", None)}
        fields, steps = shard._fields(options), functools.partial(shard._steps, logits, statistics)
        if pass_ == "forward":
            del results["all_statistics"]
            self.launch(pass_, fields, inputs, results, steps)
            results.update(statistics)
            return

        if results.get("gradient") is None or not logits.is_contiguous():
            results["gradient"] = logits.new_empty(logits.shape)
        gradient = results["gradient"].detach()
        own = {"gradient": gradient[..., : shard.classes]}
        if "logit_scale_gradient" in results:
            slope = self.launch_for_scale(fields, inputs, own, steps)
            shard._all_reduce(slope)
            results["logit_scale_gradient"] = slope / options["logit_scale"]
            gradient[..., : shard.classes] = own["gradient"]
        else:
            self.launch(pass_, fields, inputs, own, steps)
        gradient[..., shard.classes :].zero_()


_CROSS_ENTROPY = Differentiable(_ShardedCrossEntropy())


def cross_entropy(
    logits: Tensor,
    target: Tensor,
    *,
    shard: Shard,
    class_weights: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: Number = 0.0,
    shift: int = 0,
    loss_dtype: torch.dtype | None = None,
    z_loss: Number = 0.0,
    softcap: Number | None = None,
    logit_scale: Number = 1.0,
    row_weights: Tensor | None = None,
    normalizer: Number | None = None,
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
    options = {
        "reduction": reduction,
        "ignore_index": ignore_index,
        "label_smoothing": label_smoothing,
        "z_loss": z_loss,
        "softcap": 0.0 if softcap is None else softcap,
        "logit_scale": logit_scale,
        "empty_mean": empty_mean,
        "invalid_target": invalid_target,
        "shard": shard,
    }
    inputs = {"logits": logits, "class_weights": class_weights}
    inputs |= _rows.row_inputs(logits, options, shift, target, row_weights, normalizer)
    dtype = real_dtype(logits.dtype) if loss_type(logits, loss_dtype) == "real" else logits.dtype
    when = schedule(logits, reduction, overwrite_logits, False, None)
    names = (*_rows.output_names(row_outputs), "all_statistics")
    *outputs, _ = untraced(_CROSS_ENTROPY.apply)(options, inputs, when, names)
    return _rows.returned(outputs, reduction, shift, dtype)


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
