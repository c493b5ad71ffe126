"""Patches a model, so that its own `forward` runs with deferred logits."""

import inspect
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.nn import Module
from transformers import PreTrainedModel
from transformers.loss.loss_utils import ForCausalLMLoss

from lossrt.transformers._call import IGNORE_INDEX, Call
from lossrt.transformers._deferred import DeferredLogits
from lossrt.transformers._head import HeadPatch, patch_head
from lossrt.transformers._patch import Patch, forward_name

Model = TypeVar("Model", bound=Module)
# A graph compiled by an older PyTorch leaves the stock loss unwrapped, and fuses it all the same.
_CAN_TRACE_DEL = torch.__version__ >= "2.11"


def fuse(model: Model, *, max_workspace_bytes: int | None = None) -> Model:
    """Makes the model compute its loss without storing logits, in place, and returns it.

    Only calls that have labels and record gradients change, and their results only by rounding.
    One that has to compute its logits after all says why, once, in an UnfusedWarning.

    Args:
        model: A transformers model, or a wrapper of one, such as PEFT's or DDP.
        max_workspace_bytes: Caps the loss's memory. By default it gets 1 GiB, and two bytes for
            each trained element of the output layer's weight.
    """
    if max_workspace_bytes is not None and max_workspace_bytes < 0:
        raise ValueError(f"max_workspace_bytes is {max_workspace_bytes}; it must not be negative")
    inner = _pretrained_model(model)
    unfuse(inner)
    patch_head(inner.get_output_embeddings())
    inner._lossrt_patch = ModelPatch(inner, max_workspace_bytes)
    return model


def unfuse(model: Model) -> Model:
    """Undoes `fuse`, in place, and returns the model. One that is not fused stays as it is."""
    inner = _pretrained_model(model)
    if patch := vars(inner).pop("_lossrt_patch", None):
        patch.is_active = False
        patch.remove_from(inner)
    for module in inner.modules():
        if isinstance(patch := vars(module).get(forward_name(module)), HeadPatch):
            patch.remove_from(module)
    return model


def _pretrained_model(model: Module) -> Any:
    for module in model.modules() if isinstance(model, Module) else ():
        if isinstance(module, PreTrainedModel):
            return module
    raise TypeError(
        f"model is a {type(model).__name__}; it must be a transformers PreTrainedModel, or hold one"
    )


class ModelPatch(Patch):
    def __init__(self, model: Module, max_workspace_bytes: int | None) -> None:
        super().__init__(model)
        self.is_active, self.max_workspace_bytes = True, max_workspace_bytes
        self.parameter_names = list(inspect.signature(self.__wrapped__).parameters)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # PyTorch 2.8 cannot trace a zip of unequal lengths.
        names = self.parameter_names[: len(args)]
        named = {name: args[index] for index, name in enumerate(names)} | kwargs
        labels = named.get("labels") if named.get("shift_labels") is None else named["shift_labels"]
        if not (self.is_active and isinstance(labels, Tensor) and torch.is_grad_enabled()):
            return self.__wrapped__(*args, **kwargs)

        model = self.module
        call = Call(type(model).__name__, labels, self.max_workspace_bytes)
        # PEFT and resizing replace the layer.
        head = model.get_output_embeddings()
        patches = patch_head(head)
        wraps_loss = (
            not hasattr(model, "_loss_function")
            and model.loss_function is ForCausalLMLoss
            and (_CAN_TRACE_DEL or not torch.compiler.is_compiling())
        )
        try:
            for patch in patches:
                patch.call = call
            if wraps_loss:
                model._loss_function = _causal_loss
            outputs = self.__wrapped__(*args, **kwargs)
        finally:
            call.is_running = False
            for patch in patches:
                patch.call = None
            if wraps_loss:
                del model._loss_function
        if head is None:
            call.explain("get_output_embeddings() names no output layer")
        elif not patches:
            kind = f"{type(head).__module__}.{type(head).__name__}"
            call.explain(f"its output layer, a {kind}, has another forward than torch.nn.Linear's")
        elif not call.is_settled:
            call.explain("its loss is no cross entropy of what its output layer returns")
        return outputs


def _causal_loss(
    logits: Any,
    labels: Tensor | None,
    vocab_size: int,
    num_items_in_batch: Tensor | int | None = None,
    ignore_index: int = IGNORE_INDEX,
    shift_labels: Tensor | None = None,
    **kwargs: Any,
) -> Any:
    """The stock loss. The cross entropy inside it is told what it could not see from there."""
    arguments = (logits, labels, vocab_size, num_items_in_batch, ignore_index, shift_labels)
    if not isinstance(logits, DeferredLogits):
        return ForCausalLMLoss(*arguments, **kwargs)
    call = logits._product.call
    call.shifted_from, call.divisor = labels if shift_labels is None else None, num_items_in_batch
    loss = ForCausalLMLoss(*arguments, **kwargs)
    call.shifted_from = call.divisor = None
    return loss
