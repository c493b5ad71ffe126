"""Linear cross entropy as a function. docs/python.md describes the options."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from lossrt._vocabulary import EmptyMean, InvalidTarget
from lossrt.torch import _linear_autograd, _rows
from lossrt.torch._autograd import schedule
from lossrt.torch._forms import dtype_word, real_dtype
from lossrt.torch._linear_launch import Call, Layer, Products
from lossrt.torch._rows import RowOptions, RowOutput, require_shape
from lossrt.torch._shard import Shard


def linear_cross_entropy(
    hidden: Tensor,
    weight: Tensor,
    target: Tensor,
    bias: Tensor | None = None,
    *,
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
    max_workspace_bytes: int | None = None,
    logits_dtype: torch.dtype | None = None,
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
        hidden: [..., features]. Ignored rows must be finite too.
        weight: [classes, features].
        target: [...], of class indices.
        bias: [classes].
        class_weights: What PyTorch's cross_entropy calls `weight`.
        row_outputs: Some of "row_losses", "lse", "entropy", "z_terms" and "argmax". Of these, lse
            and entropy are differentiable.
        max_workspace_bytes: Caps the memory for logits and partial sums.
        logits_dtype: torch.float32 keeps the logits of 16-bit operands unrounded.
        gradient_in_forward: Computes the gradients with the loss, which saves a matrix product. It
            is the default for a mean or a sum, but in float16 only with `gradient_scale`.
        gradient_scale: The upstream gradient to expect, such as a float16 loss scale.
        weight_gradient: A float32 buffer (float64 for float64), to which each backward adds the
            weight's gradient. Autograd then gets none for the weight.
        shard: See lossrt.torch.distributed.
    """
    layer = Layer(hidden, weight, bias)
    is_autocast = torch.is_autocast_enabled("cuda" if hidden.is_cuda else "cpu")
    dtype = _product_dtype(layer, is_autocast)
    _check_shapes(layer, shard)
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
    classes = shard.total_classes if shard else weight.shape[0]
    operands = _rows.row_operands(
        hidden, classes, options, shift, target, class_weights, row_weights, normalizer
    )
    if loss_dtype is None and is_autocast:
        loss_dtype = real_dtype(dtype)
    loss_dtype = _chosen_dtype("loss_dtype", loss_dtype, dtype)
    if max_workspace_bytes is not None and max_workspace_bytes < 0:
        raise ValueError(f"max_workspace_bytes is {max_workspace_bytes}; it must not be negative")
    if weight_gradient is not None:
        _check_accumulator(weight_gradient, weight)

    early = []
    if _is_early(gradient_in_forward, gradient_scale, reduction, dtype) and torch.is_grad_enabled():
        named = zip(Layer._fields, layer, strict=True)
        early = [name for name, each in named if each is not None and each.requires_grad]
    if gradient_scale is not None:
        _rows.require_one_value("gradient_scale", gradient_scale)
        # A loss scaler updates its scale in place.
        gradient_scale = gradient_scale.detach().reshape(()).to(real_dtype(dtype), copy=True)
    products = Products(
        dtype,
        _chosen_dtype("logits_dtype", logits_dtype, dtype) != dtype,
        -1 if max_workspace_bytes is None else max_workspace_bytes,
        allow_compile,
        " ".join(early),
    )
    call = Call(layer, operands, options, products, gradient_scale, weight_gradient, shard)
    return _rows.returned(_linear_autograd.apply(call), options, shift, loss_dtype)


def _product_dtype(layer: Layer, is_autocast: bool) -> torch.dtype:
    """The type in which torch.nn.functional.linear would compute."""
    dtypes = []
    for tensor in layer:
        if tensor is not None:
            is_cast = dtype_word(tensor.dtype) != "f64" and is_autocast
            device = "cuda" if tensor.is_cuda else "cpu"
            dtypes.append(torch.get_autocast_dtype(device) if is_cast else tensor.dtype)
    for name, dtype in zip(Layer._fields, dtypes, strict=False):
        if dtype != dtypes[0]:
            raise TypeError(f"{name} is {dtype}, but hidden is {dtypes[0]}")
    return dtypes[0]


def _check_shapes(layer: Layer, shard: Shard | None) -> None:
    hidden, weight, bias = layer
    if weight.dim() != 2 or hidden.shape[-1:] != weight.shape[1:]:
        raise ValueError(
            f"hidden has shape {tuple(hidden.shape)} and weight {tuple(weight.shape)}; "
            "they must be [..., features] and [classes, features]"
        )
    require_shape("bias", bias, weight.shape[:1])
    if shard:
        shard._require_room("weight", weight.shape[0])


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


def _is_early(asked: bool | None, scale: Tensor | None, reduction: str, dtype: torch.dtype) -> bool:
    """Whether forward computes the gradients."""
    if asked is None:
        # Without the loss scale, small float16 gradients would be rounded to 0 before it arrives.
        asked = scale is not None or (reduction != "none" and dtype != torch.float16)
    return schedule(reduction, False, asked, scale).in_forward


def _chosen_dtype(name: str, asked: torch.dtype | None, dtype: torch.dtype) -> torch.dtype:
    if asked not in (None, dtype, real_dtype(dtype)):
        raise ValueError(
            f"{name} is {asked}; it must be the products', {dtype}, or float32 for 16-bit ones"
        )
    return asked or dtype
