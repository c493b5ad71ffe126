"""Each loss as a pair of operators in torch.ops.lossrt, for torch.compile and other tracers."""

import typing
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lossrt.torch._launch import launch
from lossrt.torch._loss import Loss


class Operators(NamedTuple):
    #: Takes the operands, then the options.
    forward: Callable[..., Any]
    #: Takes the operands, the upstream gradients, then the options.
    backward: Callable[..., Tensor]


def _schema(loss: Loss, upstreams: list[str], results: int) -> str:
    parameters = [f"Tensor {name}" for name in loss.operands[:2]]
    parameters += [f"Tensor? {name}" for name in loss.operands[2:]]
    parameters += [f"Tensor {name}" for name in upstreams]
    parameters += [
        f"{kind.__name__} {name}" for name, kind in typing.get_type_hints(loss.options).items()
    ]
    return f"({', '.join(parameters)}) -> ({', '.join(['Tensor'] * results)})"


def _returned(tensors: list[Tensor]) -> Tensor | tuple[Tensor, ...]:
    return tensors[0] if len(tensors) == 1 else tuple(tensors)


def refuse_second_order(ctx: Any, upstream: Tensor) -> None:
    raise NotImplementedError("lossrt's losses have no second derivatives")


def define_operators(loss: Loss) -> Operators:
    first_option = -len(loss.options._fields)

    def run_forward(*arguments: Any) -> Any:
        tensors, options = arguments[:first_option], arguments[first_option:]
        return _returned(launch(loss, "forward", False, options, tensors))

    def fake_forward(*arguments: Any) -> Any:
        return _returned(loss.empty_outputs(loss.options(*arguments[first_option:]), arguments[0]))

    def run_backward(*arguments: Any) -> Tensor:
        tensors, options = arguments[:first_option], arguments[first_option:]
        return launch(loss, "backward", False, options, tensors)[0]

    def save(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.save_for_backward(*inputs[:first_option])
        ctx.options = inputs[first_option:]

    def differentiate(ctx: Any, *upstreams: Tensor) -> tuple[Tensor | None, ...]:
        # An exported program may be given other tensors than those that it was traced with.
        loss.require_gradients(ctx.options, ctx.needs_input_grad)
        gradient = backward(*ctx.saved_tensors, *upstreams, *ctx.options)
        of_input, of_targets, *others = ctx.needs_input_grad
        first_two = gradient if of_input else None, -gradient if of_targets else None
        return first_two + (None,) * len(others)

    name = f"lossrt::{loss.name}"
    forward = torch.library.custom_op(
        name, run_forward, mutates_args=(), schema=_schema(loss, [], len(loss.outputs))
    )
    forward.register_fake(fake_forward)
    forward.register_autograd(differentiate, setup_context=save)

    upstreams = list(loss.outputs.values())
    backward = torch.library.custom_op(
        f"{name}_backward", run_backward, mutates_args=(), schema=_schema(loss, upstreams, 1)
    )
    backward.register_fake(lambda input, *rest: loss.empty_gradient(input))
    backward.register_autograd(refuse_second_order)

    namespace = torch.ops.lossrt
    return Operators(
        getattr(namespace, loss.name).default, getattr(namespace, f"{loss.name}_backward").default
    )
