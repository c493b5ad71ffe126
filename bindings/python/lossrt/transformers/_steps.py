"""The tensor methods that a formula can absorb: scaling, softcap, casts, slices and reshaping."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from lossrt.transformers._formula import Formula

VIEWS = ("__getitem__", "view", "reshape", "flatten")
_PRODUCTS = ("__mul__", "__rmul__", "mul")
_QUOTIENTS = ("__truediv__", "div")


class Step(NamedTuple):
    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def follow(
    step: Step, formula: Formula, meta: Tensor, device: torch.device
) -> tuple[Formula, Tensor, torch.device] | None:
    """The logits after a step, or None if no formula gives them.

    `meta` has their shape, strides and type. It is returned as it is if the step does nothing.
    """
    name, args, kwargs = step
    if name in ("to", "float"):
        before = torch.empty(0, dtype=meta.dtype, device=device)
        after = getattr(before, name)(*args, **kwargs)
        if after.dtype not in (meta.dtype, torch.float32) or "memory_format" in kwargs:
            return None
        is_same = after is before
        return formula, meta if is_same else torch.empty_like(meta, dtype=after.dtype), after.device
    if kwargs:
        return None
    if name == "contiguous":
        return formula, meta.contiguous(), device
    if name in VIEWS:
        return _viewed(name, args, formula, meta, device)
    if name == "tanh" and formula.inner_scale is None:
        formula = Formula(formula.hidden, formula.weight, formula.bias, 1.0, formula.scale)
    elif name in (*_PRODUCTS, *_QUOTIENTS) and len(args) == 1 and _is_modest_factor(args[0]):
        scale = formula.scale * args[0] if name in _PRODUCTS else formula.scale / args[0]
        if not _is_modest_factor(scale):
            return None
        formula = Formula(formula.hidden, formula.weight, formula.bias, scale, formula.inner_scale)
    else:
        return None
    return formula, torch.empty_like(meta), device


def _is_modest_factor(value: Any) -> bool:
    """Any product of two is a logit scale that lossrt takes."""
    return type(value) in (int, float) and 1e-8 < value < 1e8


def _viewed(
    name: str, args: tuple[Any, ...], formula: Formula, meta: Tensor, device: torch.device
) -> tuple[Formula, Tensor, torch.device] | None:
    hidden, weight, bias, scale, inner_scale = formula
    if name == "__getitem__":
        key = args[0] if isinstance(args[0], tuple) else args
        if not all(each is Ellipsis or _is_plain_slice(each) for each in key):
            return None
        viewed = meta[key]
        reaches_classes = len(key) == meta.ndim or any(each is Ellipsis for each in key)
        if reaches_classes and key[-1] is not Ellipsis:
            key, classes = (*key[:-1], slice(None)), key[-1]
            if viewed.shape[-1] != meta.shape[-1]:
                weight, bias = weight[classes], None if bias is None else bias[classes]
        hidden = hidden[key]
    else:
        viewed = getattr(meta, name)(*args)
        if viewed.shape[-1:] != meta.shape[-1:] or viewed.dtype != meta.dtype:
            return None
        hidden = hidden.reshape(*viewed.shape[:-1], hidden.shape[-1])
    return Formula(hidden, weight, bias, scale, inner_scale), viewed, device


def _is_plain_slice(key: Any) -> bool:
    """A tensor as a bound could change before the step is replayed."""
    return isinstance(key, slice) and not any(
        isinstance(each, Tensor) for each in (key.start, key.stop, key.step)
    )
