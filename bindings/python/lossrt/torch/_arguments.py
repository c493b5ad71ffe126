"""Turns the arguments that several losses take into options and operands."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.compiler import is_compiling
from torch.nn._reduction import legacy_get_string

from lossrt.torch._autograd import IN_BACKWARD, Schedule
from lossrt.torch._numbers import on_device, scalar
from lossrt.torch._tensors import intact, real_dtype

_INDEX_KINDS = {torch.int64: "i64", torch.int32: "i32", torch.uint8: "u8"}


def index_kind(targets: Tensor) -> str:
    if kind := _INDEX_KINDS.get(targets.dtype):
        return kind
    raise TypeError(f"target is {targets.dtype}; class indices must be int64, int32 or uint8")


def require_shape(name: str, tensor: Tensor | None, shape: Sequence[int]) -> None:
    if tensor is not None and tensor.shape != shape:
        raise ValueError(f"{name} has shape {tuple(tensor.shape)}; it must be {tuple(shape)}")


def legacy_reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    if size_average is None and reduce is None:
        return reduction
    return legacy_get_string(size_average, reduce)


def schedule(
    input: Tensor, reduction: str, overwrite: bool, in_forward: bool, scale: Tensor | None
) -> Schedule:
    if not (overwrite or in_forward or scale is not None):
        return IN_BACKWARD
    if in_forward and reduction == "none":
        raise ValueError('gradient_in_forward needs one upstream gradient: "mean" or "sum"')
    if scale is not None:
        if not in_forward:
            raise ValueError(
                "gradient_scale needs gradient_in_forward; backward gets the scale anyway"
            )
        if not isinstance(scale, Tensor):
            raise TypeError(f"gradient_scale is a {type(scale).__name__}; it must be a tensor")
        # A loss scaler updates its scale in place. No result depends on it, so it has no gradient.
        scale = scalar("gradient_scale", scale.detach()).to(real_dtype(input.dtype), copy=True)
    return Schedule(overwrite, in_forward, on_device("gradient_scale", scale, input))


def loss_type(input: Tensor, loss_dtype: torch.dtype | None) -> str:
    dtype = input.dtype
    is_half = dtype is torch.bfloat16 or dtype is torch.float16
    if loss_dtype is None:
        # Autocast runs PyTorch's losses in float32. The kernels do that without casting the input.
        is_cast = is_half and torch.is_autocast_enabled("cuda" if input.is_cuda else "cpu")
        return "real" if is_cast else "input"
    if loss_dtype is not dtype and not (is_half and loss_dtype is torch.float32):
        raise ValueError(
            f"loss_dtype is {loss_dtype}; it must be the input's, {dtype}, "
            "or float32 for a 16-bit input"
        )
    return "input" if loss_dtype is dtype else "real"


def promoted(input: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    dtype = torch.promote_types(input.dtype, target.dtype)
    return intact("the input", input).to(dtype), intact("the target", target).to(dtype)


def shift_tokens(name: str, per_token: Tensor, shift: int, fill: int = 0) -> Tensor:
    """Each position gets the value of the token `shift` later, or `fill` if there is none.

    With a fill that drops those rows the logits need no slice, and the kernel writes their whole
    gradient.
    """
    if shift < 0 or per_token.dim() == 0:
        raise ValueError(f"shift is {shift}; it must not be negative, and needs an axis of tokens")
    padding = (0, min(int(shift), per_token.shape[-1]))
    later = intact(name, per_token)[..., int(shift) :]
    if not (isinstance(fill, Tensor) or is_compiling()) or type(fill) is int:
        return torch.nn.functional.pad(later, padding, value=int(fill))
    # A tensor cannot be a fill, and reading its value would break a compiled graph.
    index = scalar("ignore_index", torch.as_tensor(fill))
    return torch.nn.functional.pad(later - index, padding) + index


def shifted_rows(
    targets: Tensor, weights: Tensor | None, shift: int, ignore_index: int
) -> tuple[Tensor, Tensor | None]:
    if targets.is_floating_point():
        raise TypeError(f"target is {targets.dtype}; it must hold class indices")
    if not shift:
        return targets, weights
    targets = shift_tokens("target", intact("target", targets).long(), shift, ignore_index)
    return targets, None if weights is None else shift_tokens("row_weights", weights, shift)


def without_last(per_row: Tensor, shift: int) -> Tensor:
    return per_row[..., : -int(shift)].contiguous() if shift else per_row
