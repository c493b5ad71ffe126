"""Each peer's fastest route to a workload's mean loss, and to its gradient."""

import importlib
from collections.abc import Callable
from typing import Any, NamedTuple
from unittest import mock

import torch
from torch import Tensor
from torch.nn import functional
from workloads import Workload

IGNORE_INDEX = -100


class Outputs(NamedTuple):
    loss: Tensor
    gradient: Tensor | None
    # What the peer has left undone: the gradient of the mean is this factor times `gradient`.
    gradient_factor: float = 1.0


Call = Callable[[], Outputs]
# Does whatever synchronises, and returns the call on these inputs and targets that is timed.
Bind = Callable[[Tensor, Tensor], Call]
Loss = Callable[[Tensor, Tensor], Tensor]


class UnsupportedError(Exception):
    """The peer does not offer this workload, or is not installed."""


def torch_loss(workload: Workload, reduction: str = "mean") -> Loss:
    """The loss in the input's own type, which is faster than the usual upcast to float32."""
    softcap, smoothing = workload.softcap, workload.smoothing

    def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
        if softcap:
            logits = softcap * torch.tanh(logits / softcap)
        return functional.cross_entropy(
            logits, targets, reduction=reduction, label_smoothing=smoothing
        )

    def smooth_l1(inputs: Tensor, targets: Tensor) -> Tensor:
        return functional.smooth_l1_loss(inputs, targets, reduction=reduction)

    return {"cross_entropy": cross_entropy, "smooth_l1": smooth_l1}[workload.loss]


def _through_autograd(loss_of: Loss, train: bool) -> Bind:
    def bind(inputs: Tensor, targets: Tensor) -> Call:
        def call() -> Outputs:
            if not train:
                return Outputs(loss_of(inputs, targets), None)
            leaf = inputs.detach().requires_grad_()
            loss = loss_of(leaf, targets)
            return Outputs(loss.detach(), torch.autograd.grad(loss, leaf)[0])

        return call

    return bind


def torch_eager(workload: Workload, train: bool) -> Bind:
    return _through_autograd(torch_loss(workload), train)


def torch_compile(workload: Workload, train: bool) -> Bind:
    # Every workload shares one code object, whose recompilations are limited.
    torch.compiler.reset()
    compiled = torch.compile(torch_loss(workload), dynamic=False, fullgraph=True)
    return _through_autograd(compiled, train)


def _module_for_rows(name: str, workload: Workload) -> Any:
    if workload.targets != "index" or workload.inner != 1 or workload.dtype == "f64":
        raise UnsupportedError("only index targets on rows of f16, bf16 or f32")
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise UnsupportedError(f"{error.name} is not installed") from error


def liger_kernel(workload: Workload, train: bool) -> Bind:
    """The launch that Liger's wrapper makes, without the wrapper's checks and synchronisations.

    Its divisor is counted beforehand, and its gradient overwrites the logits.
    """
    module = _module_for_rows("liger_kernel.ops.cross_entropy", workload)
    kernel = module.liger_cross_entropy_kernel

    def bind(logits: Tensor, targets: Tensor) -> Call:
        with mock.patch.object(module, "liger_cross_entropy_kernel", mock.MagicMock()) as recorder:
            module.cross_entropy_forward(
                logits.detach().requires_grad_(train),
                targets,
                weight=None,
                ignore_index=IGNORE_INDEX,
                lse_square_scale=0.0,
                label_smoothing=workload.smoothing,
                reduction="mean",
                softcap=workload.softcap or None,
                return_z_loss=False,
            )
        (grid,) = recorder.__getitem__.call_args.args
        arguments = recorder.__getitem__.return_value.call_args.kwargs

        def call() -> Outputs:
            kernel[grid](**arguments)
            return Outputs(arguments["loss_ptr"].sum(), logits if train else None)

        return call

    return bind


def quack(workload: Workload, train: bool) -> Bind:
    """Its fused kernel. The gradient is left undivided, which would cost it another pass."""
    if workload.smoothing or workload.softcap:
        raise UnsupportedError("no smoothing or softcap")
    forward = _module_for_rows("quack.cross_entropy", workload).cross_entropy_fwd

    def bind(logits: Tensor, targets: Tensor) -> Call:
        share = 1 / int((targets != IGNORE_INDEX).sum())

        def call() -> Outputs:
            result = forward(logits, targets, ignore_index=IGNORE_INDEX, return_dx=train)
            losses, gradient = result if train else (result, None)
            return Outputs(losses.sum() * share, gradient, share)

        return call

    return bind


PEERS = {peer.__name__: peer for peer in (torch_eager, torch_compile, liger_kernel, quack)}
