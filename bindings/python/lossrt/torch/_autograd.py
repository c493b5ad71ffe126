"""Takes the cheapest route that is right: a bare launch, an autograd function, or an operator."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._C import _are_functorch_transforms_active as _has_transforms
from torch._C import _is_tracing as _is_jit_tracing
from torch._C import _len_torch_dispatch_stack as _dispatch_modes
from torch.autograd import forward_ad
from torch.compiler import is_compiling

from lossrt.torch._forms import real_dtype
from lossrt.torch._launch import launch, rescale
from lossrt.torch._loss import Loss
from lossrt.torch._operators import define_operators

ORDINARY_TYPES = (Tensor, torch.nn.Parameter)


class Schedule(NamedTuple):
    """When the gradient is computed and where it goes. Tracers plan that for themselves."""

    overwrite: bool = False
    in_forward: bool = False
    gradient_scale: Tensor | None = None


IN_BACKWARD = Schedule()


def schedule(reduction: str, overwrite: bool, in_forward: bool, scale: Tensor | None) -> Schedule:
    if not (overwrite or in_forward or scale is not None):
        return IN_BACKWARD
    if in_forward and reduction == "none":
        raise ValueError('gradient_in_forward needs one upstream gradient: "mean" or "sum"')
    if scale is not None and not in_forward:
        raise ValueError("gradient_scale needs gradient_in_forward; backward gets the scale anyway")
    if scale is not None and not isinstance(scale, Tensor):
        raise TypeError(f"gradient_scale is a {type(scale).__name__}; it must be a tensor")
    return Schedule(overwrite, in_forward, scale)


def is_observed() -> bool:
    """Whether something traces or transforms operators, and would miss a bare launch."""
    # Dynamo takes the first as a constant, and so never meets the others.
    return bool(is_compiling() or _dispatch_modes() or _has_transforms() or _is_jit_tracing())


def has_memory(upstream: Tensor) -> bool:
    """Autograd also passes batched gradients, and zeros that are stored nowhere."""
    return (
        type(upstream) in ORDINARY_TYPES
        and torch._C._has_storage(upstream)
        and not upstream._is_zerotensor()
    )


def refuse_tangents(tensors: tuple[Any, ...]) -> None:
    for tensor in tensors:
        if tensor is not None and forward_ad.unpack_dual(tensor).tangent is not None:
            raise NotImplementedError("lossrt's losses have no forward-mode derivatives")


class Differentiable:
    """A loss, as a function of its options and operands that autograd and tracers understand."""

    def __init__(self, loss: Loss) -> None:
        self.loss = loss
        self.operators = define_operators(loss)

    def apply(
        self, options: tuple[Any, ...], tensors: tuple[Any, ...], when: Schedule
    ) -> Sequence[Tensor]:
        ordinary = not (is_observed() or tensors[0].is_meta)
        last_variable = -1
        for position, tensor in enumerate(tensors):
            if tensor is not None:
                if type(tensor) not in ORDINARY_TYPES:
                    ordinary = False
                if tensor.requires_grad:
                    last_variable = position
        if forward_ad._current_level >= 0:
            refuse_tangents(tensors)

        if last_variable >= 0 and torch.is_grad_enabled():
            if last_variable > 0:
                wanted = [tensor is not None and tensor.requires_grad for tensor in tensors]
                self.loss.require_gradients(options, wanted)
            if ordinary:
                return _record((self, options, when, tensors), tensors[0], tensors[1])
        elif ordinary:
            return launch(self.loss, "forward", False, options, tensors)
        result = self.operators.forward(*tensors, *options)
        return (result,) if len(self.loss.outputs) == 1 else tuple(result)


class _Function(torch.autograd.Function):
    """Autograd spends time on every argument, so it sees only the two that may get a gradient."""

    @staticmethod
    def forward(ctx: Any, call: Any, input: Tensor, targets: Tensor) -> tuple[Tensor, ...]:
        owner, options, (overwrite, in_forward, scale), tensors = call
        if not in_forward:
            ctx.state = owner, options, overwrite, None, True
            ctx.save_for_backward(None, *tensors)
            return tuple(launch(owner.loss, "forward", False, options, tensors))

        if scale is not None:
            scale = scale.detach().resolve_neg().to(real_dtype(input.dtype))
        *outputs, gradient = launch(owner.loss, "fused", overwrite, options, (*tensors, scale))
        ctx.state = owner, options, overwrite, gradient, not overwrite
        # Saving makes autograd notice later writes. Intact operands also serve a second backward.
        ctx.save_for_backward(scale, *((gradient,) if overwrite else tensors))
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *upstreams: Tensor) -> tuple[Tensor | None, ...]:
        owner, options, overwrite, gradient, input_is_intact = ctx.state
        ordinary = not (is_observed() or torch.is_grad_enabled())
        for upstream in upstreams:
            ordinary = ordinary and has_memory(upstream)
        if not (input_is_intact or (ordinary and gradient is not None)):
            raise RuntimeError(
                f"overwrite_{owner.loss.operands[0]} has put the gradient in the input's place, "
                "which allows one backward pass, neither traced nor batched nor with create_graph"
            )
        scale, *tensors = ctx.saved_tensors
        if not ordinary:
            gradient = owner.operators.backward(*tensors, *upstreams, *options)
        elif gradient is None:
            (gradient,) = launch(owner.loss, "backward", overwrite, options, (*tensors, *upstreams))
        else:
            rescale(gradient, upstreams[0], scale)
            # Autograd copies a gradient that others refer to, before it makes it a leaf's .grad.
            gradient = gradient.detach()
        ctx.state = owner, options, overwrite, None, not (overwrite and ordinary)
        _, of_input, of_targets = ctx.needs_input_grad
        return None, gradient if of_input else None, -gradient if of_targets else None


# Function.apply only adds support for functorch's transforms, which never come this way.
_record: Callable[..., tuple[Tensor, ...]] = super(torch.autograd.Function, _Function).apply
