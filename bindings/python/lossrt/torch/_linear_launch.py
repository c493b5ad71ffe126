"""Runs one pass of linear cross entropy on real tensors."""

from typing import NamedTuple

import torch
from torch import Tensor

from lossrt._linear_cross_entropy import LinearCrossEntropy
from lossrt._plan import Preference
from lossrt._vocabulary import GradientKind, Pass
from lossrt.torch import _steps
from lossrt.torch._forms import real_dtype
from lossrt.torch._launch import select
from lossrt.torch._rows import RowOperands, RowOptions, empty_outputs, with_loss_upstream
from lossrt.torch._shard import Shard


class Layer(NamedTuple):
    hidden: Tensor
    weight: Tensor
    bias: Tensor | None


class Products(NamedTuple):
    #: Of the products' operands. A tensor of another type is converted, as autocast would.
    dtype: torch.dtype
    real_logits: bool
    #: Negative for no cap.
    max_workspace_bytes: int
    allow_compile: bool
    #: The names of the layer's tensors whose gradients this pass computes.
    gradients: str


class Call(NamedTuple):
    layer: Layer
    operands: RowOperands
    options: RowOptions
    products: Products
    gradient_scale: Tensor | None
    #: Takes the weight's gradient in autograd's stead.
    accumulator: Tensor | None
    shard: Shard | None


def empty_gradients(call: Call, accumulate: bool = False) -> dict[str, Tensor]:
    """Reals where a sum goes on or the tensor has another type, so that each is rounded once."""
    continued = {"hidden": call.shard is not None, "weight": call.accumulator is not None}
    gradients = {}
    for name in call.products.gradients.split():
        tensor = getattr(call.layer, name)
        if accumulate and name == "weight" and call.accumulator is not None:
            gradients[name] = call.accumulator
        elif continued.get(name) or tensor.dtype != call.products.dtype:
            gradients[name] = tensor.new_empty(tensor.shape, dtype=real_dtype(tensor.dtype))
        else:
            gradients[name] = tensor.new_empty(tensor.shape)
    return gradients


def forward(call: Call) -> tuple[list[Tensor], dict[str, Tensor]]:
    """The outputs, and the gradients for an upstream gradient of `gradient_scale`, or of 1."""
    outputs = empty_outputs(call.options, call.layer.hidden)
    gradients = empty_gradients(call)
    if gradients:
        _run(call, "fused", {"gradient_scale": call.gradient_scale}, outputs, gradients)
    else:
        _run(call, "forward", {}, outputs, {})
    return list(outputs.values()), gradients


def backward(
    call: Call, upstreams: dict[str, Tensor | None], accumulate: bool
) -> dict[str, Tensor]:
    """The gradients. With `accumulate`, the weight's goes straight into the accumulator."""
    upstreams = with_loss_upstream(call.options, call.layer.hidden, upstreams)
    gradients = empty_gradients(call, accumulate)
    _run(call, "backward", upstreams, {}, gradients)
    if _kind(call, gradients.get("weight")) == "accumulated":
        torch.autograd.graph.increment_version(gradients.pop("weight"))
    return gradients


def _kind(call: Call, gradient: Tensor | None) -> GradientKind:
    if gradient is None:
        return "none"
    if gradient is call.accumulator:
        return "accumulated"
    return "input" if gradient.dtype == call.products.dtype else "real"


def _run(
    call: Call,
    pass_: Pass,
    inputs: dict[str, Tensor | None],
    outputs: dict[str, Tensor],
    gradients: dict[str, Tensor],
) -> None:
    layer, products, shard = call.layer, call.products, call.shard
    classes = shard.classes if shard else len(layer.weight)
    descriptor = LinearCrossEntropy(
        features=layer.weight.shape[1],
        logits_type="real" if products.real_logits else "input",
        hidden_gradient_kind=_kind(call, gradients.get("hidden")),
        weight_gradient_kind=_kind(call, gradients.get("weight")),
        bias_gradient_kind=_kind(call, gradients.get("bias")),
        has_bias=layer.bias is not None,
        **_steps.descriptor_fields(
            pass_, products.dtype, classes, call.options, call.operands, shard
        ),
    )
    cap = products.max_workspace_bytes
    preference = Preference(
        max_workspace_bytes=None if cap < 0 else cap, allow_compile=products.allow_compile
    )
    plan = select(layer.hidden.device, descriptor, preference)

    buffers = {
        name: _steps.dense(tensor, products.dtype)
        for name, tensor in layer._asdict().items()
        if tensor is not None
    }
    buffers |= _steps.row_buffers(products.dtype, call.operands, inputs) | outputs
    for name, gradient in gradients.items():
        buffers[f"{name}_gradient"] = gradient
        if name != "hidden" and classes < len(gradient) and gradient is not call.accumulator:
            gradient[classes:].zero_()
    _steps.run(plan, {"rows": call.operands.targets.numel(), "classes": classes}, buffers, shard)
