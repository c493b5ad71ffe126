"""Makes a model's output layer return deferred logits, where that is safe."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import Linear, Module, Parameter
from torch.nn.modules import module as global_hooks

from lossrt.transformers._call import Call
from lossrt.transformers._deferred import DeferredLogits
from lossrt.transformers._formula import Formula
from lossrt.transformers._patch import Patch, forward_name
from lossrt.transformers._product import Product

_DTYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)


class HeadPatch(Patch):
    """The layer's own `forward`, except while it has a call."""

    call: Call | None = None

    def __call__(self, input: Tensor) -> Any:
        layer, call = self.module, self.call
        if call is None or not torch.is_grad_enabled():
            return self.__wrapped__(input)
        if obstacle := _obstacle(layer, input):
            call.explain(obstacle)
            return self.__wrapped__(input)
        product = Product(call, layer, input)
        shape = (*input.shape[:-1], len(product.weight))
        meta = torch.empty(shape, dtype=product.dtype, device="meta")
        formula = Formula(input, product.weight, product.bias)
        return DeferredLogits(product, formula, meta, input.device)


def patch_head(head: Module | None) -> list[HeadPatch]:
    """A patch for each plain layer that may compute the logits. It is made if there is none yet."""
    if head is None:
        return []
    # PEFT trains a copy of the layer for each adapter, and calls one of them.
    layers = list(head.modules()) if hasattr(head, "modules_to_save") else [head]
    patches = []
    for layer in layers:
        forward = getattr(layer, forward_name(layer))
        if isinstance(forward, HeadPatch):
            patches.append(forward)
        elif getattr(forward, "__func__", None) is Linear.forward:
            patches.append(HeadPatch(layer))
    return patches


def _obstacle(layer: Linear, hidden: Tensor) -> str | None:
    weight, bias = layer.weight, layer.bias
    operands = [hidden, weight] if bias is None else [hidden, weight, bias]
    is_autocast = torch.is_autocast_enabled("cuda" if hidden.is_cuda else "cpu")
    for each in operands:
        if type(each) not in (Tensor, Parameter):
            return f"its output layer has an operand of type {type(each).__name__}"
        if each.is_nested or each.layout != torch.strided or not (each.is_cuda or each.is_cpu):
            return "an operand of its output layer is not dense, or not on a CPU or a CUDA GPU"
        if each.dtype not in _DTYPES or (each.dtype != hidden.dtype and not is_autocast):
            return f"its output layer has {hidden.dtype} input and a {each.dtype} operand"
    if _has_output_hooks(layer):
        return "its output layer has hooks"
    if torch._C._are_functorch_transforms_active():
        return "it runs under torch.func"
    return None


def _has_output_hooks(layer: Module) -> bool:
    """Hooks may pass over what is not a tensor. FSDP's do, and Product makes up for that."""
    return bool(
        any(not _is_fsdps(hook) for hook in layer._forward_hooks.values())
        or layer._backward_hooks
        or layer._backward_pre_hooks
        or global_hooks._global_forward_hooks
        or global_hooks._global_backward_hooks
        or global_hooks._global_backward_pre_hooks
    )


def _is_fsdps(hook: Any) -> bool:
    return str(getattr(hook, "__module__", "")).startswith("torch.distributed.")
