"""Differentiates linear cross entropy, for autograd and, as a pair of operators, for tracers."""

import typing
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from lossrt.torch import _linear_launch, _rows
from lossrt.torch._autograd import ORDINARY_TYPES, has_memory, is_observed, refuse_tangents
from lossrt.torch._forms import real_dtype
from lossrt.torch._launch import rescale
from lossrt.torch._linear_launch import Call, Layer, Products, empty_gradients
from lossrt.torch._operators import refuse_second_order
from lossrt.torch._rows import UPSTREAMS, RowOperands, RowOptions
from lossrt.torch._shard import untraced


def apply(call: Call) -> Sequence[Tensor]:
    """The outputs. The gradients that `call.products` names are computed with them."""
    tensors = (*call.layer, *call.operands)
    refuse_tangents(tensors)
    if call.shard:
        return untraced(_record)(*call.layer, call)
    if not (is_observed() or call.layer.hidden.is_meta) and all(
        each is None or type(each) in ORDINARY_TYPES for each in tensors
    ):
        return _record(*call.layer, call)
    results: list[Tensor] = torch.ops.lossrt.linear_cross_entropy.default(*_flatten(call))
    return results[: len(call.options.outputs.split())]


class _Function(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, hidden: Tensor, weight: Tensor, bias: Tensor | None, call: Call
    ) -> tuple[Tensor, ...]:
        outputs, early = _linear_launch.forward(call)
        _rows.declare_outputs(ctx, call.options, outputs)
        _save(ctx, call, early)
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *upstreams: Tensor | None) -> tuple[Tensor | None, ...]:
        return _differentiate(ctx, upstreams)


_record: Callable[..., Sequence[Tensor]] = _Function.apply


def _save(ctx: Any, call: Call, early: dict[str, Tensor]) -> None:
    ctx.save_for_backward(*call.layer, *call.operands)
    # The accumulator is not saved for backward, since other micro-batches write to it meanwhile.
    ctx.call = call._replace(layer=None, operands=None)  # type: ignore[arg-type]
    ctx.dtypes = {
        name: each.dtype for name, each in call.layer._asdict().items() if each is not None
    }
    ctx.early = early


def _differentiate(ctx: Any, given: Sequence[Tensor | None]) -> tuple[Tensor | None, ...]:
    call, early, ctx.early = ctx.call, ctx.early, {}
    wanted = [
        name for name, needs in zip(Layer._fields, ctx.needs_input_grad[:3], strict=True) if needs
    ]
    upstreams = _rows.named_upstreams(call.options, given)
    used = {name: each for name, each in upstreams.items() if each is not None}
    creates_graph = torch.is_grad_enabled()
    ordinary = not (creates_graph or is_observed()) and all(
        has_memory(each) and not each.is_meta for each in used.values()
    )
    if call.shard and creates_graph:
        raise NotImplementedError("lossrt's losses have no second derivatives")

    if list(early) == wanted and list(used) == ["upstream"] and not creates_graph:
        gradients = _rescaled(call, early, used["upstream"], ordinary)
    else:
        early.clear()
        saved = ctx.saved_tensors
        call = call._replace(
            layer=Layer(*saved[:3]),
            operands=RowOperands(*saved[3:]),
            products=call.products._replace(gradients=" ".join(wanted)),
        )
        if ordinary or call.shard:
            gradients = _linear_launch.backward(call, upstreams, accumulate=True)
        else:
            operator = torch.ops.lossrt.linear_cross_entropy_backward.default
            results = operator(*_flatten(call), *upstreams.values())
            gradients = dict(zip(wanted, results, strict=True))
            if call.accumulator is not None and "weight" in gradients:
                call.accumulator.add_(gradients.pop("weight").detach())

    if call.shard and "hidden" in gradients:
        call.shard._all_reduce(gradients["hidden"])
    rounded = {name: gradient.to(ctx.dtypes[name]) for name, gradient in gradients.items()}
    return (*map(rounded.get, Layer._fields), *[None] * (len(ctx.needs_input_grad) - 3))


def _rescaled(
    call: Call, early: dict[str, Tensor], upstream: Tensor, in_place: bool
) -> dict[str, Tensor]:
    """Corrects the gradients from forward for the upstream gradient that has now arrived."""
    scale = call.gradient_scale

    def factor() -> Tensor:
        return upstream if scale is None else torch.where(scale == 0, 1, upstream / scale)

    if call.accumulator is not None and "weight" in early:
        call.accumulator.addcmul_(early.pop("weight"), factor())
    if not in_place:
        # On the CPU, a 16-bit tensor times a scalar would round the scalar first.
        real = real_dtype(upstream.dtype)
        return {name: gradient.to(real) * factor() for name, gradient in early.items()}
    for gradient in early.values():
        rescale(gradient, upstream, scale)
    return early


def _flatten(call: Call) -> tuple[Any, ...]:
    tensors = (*call.layer, *call.operands, call.gradient_scale, call.accumulator)
    return (*tensors, *call.options, *call.products)


def _unflatten(arguments: Sequence[Any]) -> Call:
    rest = iter(arguments)

    def take(group: Any) -> Any:
        return group(*(next(rest) for _ in group._fields))

    layer, operands, scale, accumulator = take(Layer), take(RowOperands), next(rest), next(rest)
    return Call(layer, operands, take(RowOptions), take(Products), scale, accumulator, None)


def _schema(upstreams: Sequence[str]) -> str:
    hints = typing.get_type_hints
    parameters = hints(Layer) | hints(RowOperands)
    parameters |= dict.fromkeys(("gradient_scale", "accumulator"), Tensor | None)
    parameters |= hints(RowOptions) | hints(Products) | dict.fromkeys(upstreams, Tensor | None)
    words = {Tensor | None: "Tensor?", torch.dtype: "ScalarType"}
    listed = (f"{words.get(kind) or kind.__name__} {name}" for name, kind in parameters.items())
    return f"({', '.join(listed)}) -> Tensor[]"


@torch.library.custom_op("lossrt::linear_cross_entropy", mutates_args=(), schema=_schema([]))
def _forward(*arguments: Any) -> list[Tensor]:
    outputs, early = _linear_launch.forward(_unflatten(arguments))
    return [*outputs, *early.values()]


@_forward.register_fake
def _fake_forward(*arguments: Any) -> list[Tensor]:
    call = _unflatten(arguments)
    outputs = _rows.empty_outputs(call.options, call.layer.hidden)
    return [*outputs.values(), *empty_gradients(call).values()]


def _save_traced(ctx: Any, inputs: Sequence[Any], output: list[Tensor]) -> None:
    call = _unflatten(inputs)
    count = len(call.options.outputs.split())
    _rows.declare_outputs(ctx, call.options, output[:count], output[count:])
    _save(ctx, call, dict(zip(call.products.gradients.split(), output[count:], strict=True)))


@torch.library.custom_op(
    "lossrt::linear_cross_entropy_backward",
    mutates_args=(),
    schema=_schema(list(UPSTREAMS.values())),
)
def _backward(*arguments: Any) -> list[Tensor]:
    upstreams = dict(zip(UPSTREAMS.values(), arguments[-len(UPSTREAMS) :], strict=True))
    return list(
        _linear_launch.backward(_unflatten(arguments), upstreams, accumulate=False).values()
    )


_forward.register_autograd(_differentiate, setup_context=_save_traced)
_backward.register_fake(lambda *arguments: list(empty_gradients(_unflatten(arguments)).values()))
_backward.register_autograd(refuse_second_order)
