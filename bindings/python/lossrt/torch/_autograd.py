"""Takes the cheapest route that is right: a bare launch, an autograd function, or an operator."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad

from lossrt.torch._forms import real_dtype
from lossrt.torch._launch import launch, rescale
from lossrt.torch._loss import Loss
from lossrt.torch._operators import define_operators

_ORDINARY_TYPES = (type(None), Tensor, torch.nn.Parameter)


class Schedule(NamedTuple):
    """When the gradient is computed and where it goes. Tracers plan that for themselves."""

    overwrite: bool = False
    in_forward: bool = False
    gradient_scale: Tensor | None = None


_IN_BACKWARD = Schedule()


def _is_observed() -> bool:
    """Whether something traces or transforms operators, and would miss a bare launch."""
    return (
        torch.compiler.is_compiling()
        or torch._C._len_torch_dispatch_stack() > 0
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
    )


def _has_memory(upstream: Tensor) -> bool:
    """Autograd also passes batched gradients, and zeros that are stored nowhere."""
    return (
        type(upstream) in _ORDINARY_TYPES
        and torch._C._has_storage(upstream)
        and not upstream._is_zerotensor()
    )


class Differentiable:
    """A loss, as a function of its options and operands that autograd and tracers understand."""

    def __init__(self, loss: Loss) -> None:
        self.loss = loss
        self.operators = define_operators(loss)

    def apply(
        self, options: Any, tensors: tuple[Any, ...], schedule: Schedule = _IN_BACKWARD
    ) -> Sequence[Tensor]:
        ordinary = not (_is_observed() or tensors[0].is_meta)
        requires_grad = False
        for tensor in tensors:
            if tensor is not None:
                ordinary = ordinary and type(tensor) in _ORDINARY_TYPES
                requires_grad = requires_grad or tensor.requires_grad
        if forward_ad._current_level >= 0:
            self._refuse_tangents(tensors)

        if requires_grad and torch.is_grad_enabled():
            self._refuse_gradients_of_constants(tensors)
            if ordinary:
                outputs: Sequence[Tensor] = _Function.apply(self, options, schedule, *tensors)
                return outputs
        elif ordinary:
            return launch(self.loss, "forward", False, options, tensors)
        result = self.operators.forward(*tensors, *options)
        return (result,) if len(self.loss.outputs) == 1 else tuple(result)

    def _refuse_gradients_of_constants(self, tensors: tuple[Any, ...]) -> None:
        for position in range(2 if self.loss.differentiates_targets else 1, len(tensors)):
            if tensors[position] is not None and tensors[position].requires_grad:
                name = self.loss.operands[position]
                raise NotImplementedError(f"lossrt has no gradient for {name}; detach it")

    def _refuse_tangents(self, tensors: tuple[Any, ...]) -> None:
        for tensor in tensors:
            if tensor is not None and forward_ad.unpack_dual(tensor).tangent is not None:
                raise NotImplementedError("lossrt's losses have no forward-mode derivatives")


class _Function(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, owner: Differentiable, options: Any, schedule: Schedule, *tensors: Any
    ) -> tuple[Tensor, ...]:
        overwrite, in_forward, scale = schedule
        ctx.call = owner, options, overwrite
        ctx.gradient = None
        ctx.overwritten = overwrite and in_forward
        if not in_forward:
            ctx.save_for_backward(None, *tensors)
            return tuple(launch(owner.loss, "forward", False, options, tensors))

        if scale is not None:
            scale = scale.detach().resolve_neg().to(real_dtype(tensors[0].dtype))
        *outputs, ctx.gradient = launch(owner.loss, "fused", overwrite, options, (*tensors, scale))
        # Saving makes autograd notice later writes. Intact operands also serve a second backward.
        ctx.save_for_backward(scale, *((ctx.gradient,) if overwrite else tensors))
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *upstreams: Tensor) -> tuple[Tensor | None, ...]:
        owner, options, overwrite = ctx.call
        ordinary = not (_is_observed() or torch.is_grad_enabled()) and all(
            map(_has_memory, upstreams)
        )
        # Without this reference, autograd can make it the input's .grad instead of a copy.
        gradient, ctx.gradient = ctx.gradient, None
        if ctx.overwritten and (gradient is None or not ordinary):
            raise RuntimeError(
                "overwrite_logits has replaced the logits with their gradient, which allows one "
                "backward pass, neither traced nor batched nor with create_graph"
            )
        scale, *tensors = ctx.saved_tensors
        if not ordinary:
            gradient = owner.operators.backward(*tensors, *upstreams, *options)
        elif gradient is not None:
            rescale(gradient, upstreams[0], scale)
            gradient = gradient.detach()
        else:
            ctx.overwritten = overwrite
            (gradient,) = launch(owner.loss, "backward", overwrite, options, (*tensors, *upstreams))
        return (None, None, None, *owner.loss.input_gradients(gradient, ctx.needs_input_grad[3:]))
