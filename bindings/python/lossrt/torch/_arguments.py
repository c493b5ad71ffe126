"""Turns the arguments that several losses take into options and operands."""

import torch
from torch import Tensor

from lossrt.torch._forms import real_dtype


def has_real_loss(input: Tensor, loss_dtype: torch.dtype | None) -> bool:
    dtype = input.dtype
    is_half = dtype is torch.bfloat16 or dtype is torch.float16
    if loss_dtype is None:
        # Autocast runs PyTorch's losses in float32. The kernels do that without casting the input.
        return is_half and torch.is_autocast_enabled("cuda" if input.is_cuda else "cpu")
    if loss_dtype is not dtype and not (is_half and loss_dtype is torch.float32):
        raise ValueError(
            f"loss_dtype is {loss_dtype}; it must be the input's, {dtype}, "
            "or float32 for a 16-bit input"
        )
    return loss_dtype is not dtype


def as_tensor(value: Tensor | float, input: Tensor) -> Tensor:
    if isinstance(value, Tensor):
        return value
    # A fill, unlike a copy from the host, does not synchronise.
    return input.new_full((), value, dtype=real_dtype(input.dtype))


def promoted(input: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    dtype = torch.promote_types(input.dtype, target.dtype)
    return input.to(dtype), target.to(dtype)


def shift_tokens(per_token: Tensor, shift: int, fill: int) -> Tensor:
    """Each position gets the value of the token `shift` later, or `fill` if there is none.

    With a fill that drops those rows the logits need no slice, and the kernel writes their whole
    gradient.
    """
    if shift < 0 or per_token.dim() == 0:
        raise ValueError(f"shift is {shift}; it must not be negative, and needs an axis of tokens")
    padding = (0, min(int(shift), per_token.shape[-1]))
    return torch.nn.functional.pad(per_token[..., int(shift) :], padding, value=fill)


def without_last(per_row: Tensor, shift: int) -> Tensor:
    return per_row[..., : -int(shift)].contiguous() if shift else per_row
