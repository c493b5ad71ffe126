"""Linear cross entropy as a function. docs/python.md describes the options."""

from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor

from lossrt._enums import EmptyMean, InvalidTarget
from lossrt.torch import _rows
from lossrt.torch._arguments import require_shape, schedule
from lossrt.torch._autograd import Schedule
from lossrt.torch._differentiable import Differentiable
from lossrt.torch._linear import LinearCrossEntropy
from lossrt.torch._numbers import Number, scalar
from lossrt.torch._rows import RowOutput
from lossrt.torch._shard import Shard, untraced
from lossrt.torch._tensors import DTYPE_WORDS, PLAIN_TYPES, intact, real_dtype

_LINEAR = Differentiable(LinearCrossEntropy())


def linear_cross_entropy(
    hidden: Tensor,
    weight: Tensor,
    target: Tensor,
    bias: Tensor | None = None,
    *,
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
    max_kept_rows: int | Tensor | Literal["count"] | None = None,
    max_workspace_bytes: int | None = None,
    logits_dtype: torch.dtype | None = None,
    narrow_weight_sum: bool = False,
    gradient_in_forward: bool | None = None,
    gradient_scale: Tensor | None = None,
    weight_gradient: Tensor | None = None,
    allow_compile: bool = False,
    shard: Shard | None = None,
) -> Any:
    """The cross entropy of linear(hidden, weight, bias), whose logits exist only in a workspace.

    Returns the loss, or with `row_outputs` a tuple of the loss and those. The options that are not
    listed here are those of cross_entropy.

    Args:
        hidden: [..., features]. Without `max_kept_rows`, some plans need ignored rows finite.
        weight: [classes, features].
        target: [...], of class indices.
        bias: [classes].
        class_weights: What PyTorch's cross_entropy calls `weight`.
        row_outputs: Some of "row_losses", "lse", "entropy", "z_terms" and "argmax". Of these, lse
            and entropy are differentiable.
        max_kept_rows: A bound on the rows that are not ignored or masked. Only so many are then
            multiplied, and more give NaN. "count" counts them, and waits for the GPU to do so.
        max_workspace_bytes: Caps the memory for logits and partial sums.
        logits_dtype: torch.float32 keeps the logits of 16-bit operands unrounded.
        narrow_weight_sum: Lets a 16-bit weight's gradient be summed over chunks in its own type.
            Under a cap that is faster, and less accurate.
        gradient_in_forward: Computes the gradients with the loss, which saves a matrix product. It
            is the default for a mean or a sum, but in float16 only with `gradient_scale`.
        gradient_scale: The upstream gradient to expect, such as a float16 loss scale.
        weight_gradient: A float32 buffer (float64 for float64), to which each backward adds the
            weight's gradient. Autograd then gets none for the weight.
        shard: See lossrt.torch.distributed.
    """
    layer = {"hidden": hidden, "weight": weight} | ({} if bias is None else {"bias": bias})
    is_autocast = torch.is_autocast_enabled("cuda" if hidden.is_cuda else "cpu")
    dtype = _product_dtype(layer, is_autocast)
    if loss_dtype is None and is_autocast:
        loss_dtype = real_dtype(dtype)
    loss_dtype = _chosen_dtype("loss_dtype", loss_dtype, dtype)
    has_real_logits = _chosen_dtype("logits_dtype", logits_dtype, dtype) != dtype
    options: dict[str, Any] = {
        "reduction": reduction,
        "ignore_index": ignore_index,
        "label_smoothing": label_smoothing,
        "z_loss": z_loss,
        "softcap": 0.0 if softcap is None else softcap,
        "logit_scale": logit_scale,
        "empty_mean": empty_mean,
        "invalid_target": invalid_target,
        "allow_compile": allow_compile,
        "dtype": DTYPE_WORDS[dtype],
        "logits_type": "real" if has_real_logits else "input",
        "weight_sum_type": "input" if narrow_weight_sum else "real",
    }
    if max_workspace_bytes is not None:
        if isinstance(max_workspace_bytes, int) and max_workspace_bytes < 0:
            raise ValueError(
                f"max_workspace_bytes is {max_workspace_bytes}; it must not be negative"
            )
        options["max_workspace_bytes"] = max_workspace_bytes
    # Reals where a sum goes on or the tensor has another type, so that each is rounded once.
    goes_on = {"hidden": shard is not None, "weight": weight_gradient is not None, "bias": False}
    for name, tensor in layer.items():
        options[f"{name}_gradient_kind"] = (
            "real" if goes_on[name] or tensor.dtype != dtype else "input"
        )
    inputs = _rows.row_inputs(hidden, options, shift, target, row_weights, normalizer)
    if isinstance(max_kept_rows, str):
        max_kept_rows = _count_kept(max_kept_rows, inputs, ignore_index)
    if max_kept_rows is not None:
        options["max_kept_rows"] = max_kept_rows
    inputs = {**layer, "class_weights": class_weights, **inputs}

    if weight_gradient is not None:
        _check_accumulator(weight_gradient, weight)
    if gradient_in_forward is None:
        # Without the loss scale, small float16 gradients would be rounded to 0 before it arrives.
        gradient_in_forward = gradient_scale is not None or (
            reduction != "none" and dtype != torch.float16
        )
    scale = schedule(hidden, reduction, False, gradient_in_forward, gradient_scale).gradient_scale
    when = Schedule(False, gradient_in_forward, scale, weight_gradient)
    apply = _LINEAR.apply
    if shard is not None:
        options["shard"], apply = shard, untraced(apply)
    outputs = apply(options, inputs, when, _rows.output_names(row_outputs))
    return _rows.returned(outputs, reduction, shift, loss_dtype)


def _count_kept(word: str, inputs: dict[str, Any], ignore_index: int | Tensor) -> Tensor:
    if word != "count":
        raise ValueError(f"max_kept_rows is {word!r}; it must be a number or 'count'")
    if type(ignore_index) is not int:
        ignore_index = scalar("ignore_index", torch.as_tensor(ignore_index))
    kept: Tensor = intact("target", inputs["targets"]).long() != ignore_index
    if (weights := inputs["row_weights"]) is not None:
        require_shape("row_weights", weights, kept.shape)
        kept = kept & (intact("row_weights", weights) != 0)
    return kept.sum()


def _product_dtype(layer: dict[str, Tensor], is_autocast: bool) -> torch.dtype:
    """The type in which torch.nn.functional.linear would compute."""
    dtypes = {}
    for name, tensor in layer.items():
        if tensor.dtype not in DTYPE_WORDS:
            raise TypeError(
                f"{name} is {tensor.dtype}; it must be float16, bfloat16, float32 or float64"
            )
        if type(tensor) not in PLAIN_TYPES and _redefines_functions(type(tensor)):
            raise TypeError(f"{name} is a {type(tensor).__name__}, which may redefine `linear`")
        is_cast = is_autocast and tensor.dtype != torch.float64
        device = "cuda" if tensor.is_cuda else "cpu"
        dtypes[name] = torch.get_autocast_dtype(device) if is_cast else tensor.dtype
        if dtypes[name] != dtypes["hidden"]:
            raise TypeError(f"{name} is {dtypes[name]}, but hidden is {dtypes['hidden']}")
    return dtypes["hidden"]


def _redefines_functions(kind: Any) -> bool:
    own, stock = (getattr(each.__torch_function__, "__func__", None) for each in (kind, Tensor))
    return own is not None and own is not stock


def _check_accumulator(accumulator: Tensor, weight: Tensor) -> None:
    require_shape("weight_gradient", accumulator, weight.shape)
    if accumulator.dtype != (real := real_dtype(weight.dtype)):
        raise TypeError(f"weight_gradient is {accumulator.dtype}; it must be {real}")
    if accumulator.device != weight.device:
        raise RuntimeError(
            f"weight_gradient is on {accumulator.device}, but weight is on {weight.device}"
        )
    if not accumulator.is_contiguous() or accumulator.requires_grad:
        raise ValueError("weight_gradient must be contiguous, and must not require a gradient")
    if torch.is_grad_enabled() and not weight.requires_grad:
        raise ValueError("weight_gradient would stay as it is: weight does not require a gradient")


def _chosen_dtype(name: str, asked: torch.dtype | None, dtype: torch.dtype) -> torch.dtype:
    if asked not in (None, dtype, real_dtype(dtype)):
        raise ValueError(
            f"{name} is {asked}; it must be the products', {dtype}, or float32 for 16-bit ones"
        )
    return asked or dtype
