"""The options, operands and outputs that linear and sharded cross entropy have for their rows."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, get_args

import torch
from torch import Tensor

from lossrt.torch._arguments import as_tensor, shift_tokens, without_last
from lossrt.torch._forms import real_dtype

RowOutput = Literal["row_losses", "lse", "entropy", "z_terms", "argmax"]

_ROW_OUTPUTS = get_args(RowOutput)
#: The outputs that are differentiable, with the names of their upstream gradients.
UPSTREAMS = {"loss": "upstream", "lse": "upstream_lse", "entropy": "upstream_entropy"}


class RowOptions(NamedTuple):
    #: The names of the outputs, "loss" first. An operator's schema has no tuples of strings.
    outputs: str
    reduction: str
    ignore_index: int
    label_smoothing: float
    z_loss: float
    softcap: float
    logit_scale: float
    empty_mean: str
    invalid_target: str


class RowOperands(NamedTuple):
    targets: Tensor
    class_weights: Tensor | None
    row_weights: Tensor | None
    normalizer: Tensor | None


def output_names(row_outputs: Sequence[RowOutput]) -> str:
    names = ["loss"]
    for name in row_outputs:
        if name not in _ROW_OUTPUTS or name in names:
            raise ValueError(
                f"row_outputs is {row_outputs!r}; it must list some of {_ROW_OUTPUTS}, each once"
            )
        names.append(name)
    return " ".join(names)


def require_shape(name: str, tensor: Tensor | None, shape: Sequence[int]) -> None:
    if tensor is not None and tensor.shape != shape:
        raise ValueError(f"{name} has shape {tuple(tensor.shape)}; it must be {tuple(shape)}")


def row_operands(
    input: Tensor,
    total_classes: int,
    options: RowOptions,
    shift: int,
    targets: Tensor,
    class_weights: Tensor | None,
    row_weights: Tensor | None,
    normalizer: Tensor | float | None,
) -> RowOperands:
    """Checked and shifted, for an input whose last axis lies within a row."""
    if not input.dim():
        raise ValueError("the input is a scalar; it must have at least one axis")
    if targets.is_floating_point():
        raise TypeError(f"target is {targets.dtype}; it must hold class indices")
    require_shape("target", targets, input.shape[:-1])
    require_shape("row_weights", row_weights, input.shape[:-1])
    require_shape("class_weights", class_weights, (total_classes,))
    if shift:
        targets = shift_tokens(targets.long(), shift, options.ignore_index)
        row_weights = None if row_weights is None else shift_tokens(row_weights, shift, 0)
    if normalizer is not None:
        normalizer = as_tensor(normalizer, input)
        require_one_value("normalizer", normalizer)
    operands = RowOperands(targets, class_weights, row_weights, normalizer)
    for name, operand in zip(RowOperands._fields, operands, strict=True):
        if operand is not None and operand.requires_grad and torch.is_grad_enabled():
            raise NotImplementedError(f"lossrt has no gradient for {name}; detach it")
    return operands


def require_one_value(name: str, tensor: Tensor) -> None:
    if tensor.numel() != 1:
        raise ValueError(f"{name} has shape {tuple(tensor.shape)}; it must hold one value")


def _loss_shape(options: RowOptions, input: Tensor) -> Sequence[int]:
    return input.shape[:-1] if options.reduction == "none" else ()


def empty_outputs(options: RowOptions, input: Tensor) -> dict[str, Tensor]:
    return {
        name: input.new_empty(
            _loss_shape(options, input) if name == "loss" else input.shape[:-1],
            dtype=torch.int64 if name == "argmax" else real_dtype(input.dtype),
        )
        for name in options.outputs.split()
    }


def declare_outputs(
    ctx: Any, options: RowOptions, outputs: Sequence[Tensor], constants: Sequence[Tensor] = ()
) -> None:
    """Tells autograd which have a gradient, and to pass None for those that nothing used."""
    named = zip(options.outputs.split(), outputs, strict=True)
    ctx.mark_non_differentiable(
        *(each for name, each in named if name not in UPSTREAMS), *constants
    )
    ctx.set_materialize_grads(False)


def named_upstreams(
    options: RowOptions, upstreams: Sequence[Tensor | None]
) -> dict[str, Tensor | None]:
    """From autograd's, which begin with one for each output."""
    given = dict(zip(options.outputs.split(), upstreams, strict=False))
    return {name: given.get(output) for output, name in UPSTREAMS.items()}


def with_loss_upstream(
    options: RowOptions, input: Tensor, upstreams: dict[str, Tensor | None]
) -> dict[str, Tensor | None]:
    """To autograd a missing upstream gradient is 0, and to the ABI it is 1."""
    if upstreams["upstream"] is not None:
        return upstreams
    return upstreams | {"upstream": input.new_zeros(_loss_shape(options, input))}


def returned(
    outputs: Sequence[Tensor], options: RowOptions, shift: int, loss_dtype: torch.dtype
) -> Any:
    """The loss alone, or a tuple of it and the row outputs."""
    loss = outputs[0].to(loss_dtype)
    if options.reduction == "none":
        loss = without_last(loss, shift)
    rows = [without_last(each, shift) for each in outputs[1:]]
    return (loss, *rows) if rows else loss
