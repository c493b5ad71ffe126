"""Each peer's fastest route to a workload's mean loss, and to its gradient."""

import importlib
import math
from collections.abc import Callable
from typing import Any, NamedTuple
from unittest import mock

import torch
from comparison import UnsupportedError
from formulas import BETA, Loss, log_probabilities, tempered, torch_loss
from torch import Tensor
from workloads import Workload

IGNORE_INDEX = -100


class Outputs(NamedTuple):
    loss: Tensor
    gradient: Tensor | None
    # What the peer has left undone: the mean and its gradient are these factors times the above.
    gradient_factor: float = 1.0
    loss_factor: float = 1.0


Call = Callable[[], Outputs]
# Does whatever synchronises, and returns the call on these inputs and targets that is timed.
Bind = Callable[[Tensor, Tensor], Call]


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
    return _through_autograd(torch_loss(workload, train), train)


def torch_compile(workload: Workload, train: bool) -> Bind:
    # Every workload shares one code object, whose recompilations are limited.
    torch.compiler.reset()
    compiled = torch.compile(torch_loss(workload, train), dynamic=False, fullgraph=True)
    return _through_autograd(compiled, train)


def _module(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise UnsupportedError(f"{error.name} is not installed") from error


def _module_for_rows(name: str, workload: Workload) -> Any:
    if workload.targets != "index" or workload.inner != 1 or workload.dtype == "f64":
        raise UnsupportedError("only index targets on rows of f16, bf16 or f32")
    return _module(name)


def _liger_forward(module: Any, workload: Workload, logits: Tensor, targets: Tensor) -> None:
    module.cross_entropy_forward(
        logits,
        targets,
        weight=None,
        ignore_index=IGNORE_INDEX,
        lse_square_scale=0.0,
        label_smoothing=workload.smoothing,
        reduction="mean",
        softcap=workload.softcap or None,
        return_z_loss=False,
    )


def _liger_cross_entropy(workload: Workload, train: bool) -> Bind:
    """The launch that Liger's wrapper makes, without the wrapper's checks and synchronisations.

    Its divisor is counted beforehand, and its gradient overwrites the logits.
    """
    module = _module_for_rows("liger_kernel.ops.cross_entropy", workload)
    kernel = module.liger_cross_entropy_kernel

    def bind(logits: Tensor, targets: Tensor) -> Call:
        with mock.patch.object(module, "liger_cross_entropy_kernel", mock.MagicMock()) as recorder:
            _liger_forward(module, workload, logits.detach().requires_grad_(train), targets)
        (grid,) = recorder.__getitem__.call_args.args
        arguments = recorder.__getitem__.return_value.call_args.kwargs

        def call() -> Outputs:
            kernel[grid](**arguments)
            return Outputs(arguments["loss_ptr"].sum(), logits if train else None)

        return call

    return bind


def liger_cute(workload: Workload, train: bool) -> Bind:
    """The same launch of its kernel in the CuTe language, which takes only aligned rows."""
    module = _module_for_rows("liger_kernel.ops.cutedsl.ops.cross_entropy", workload)

    def bind(logits: Tensor, targets: Tensor) -> Call:
        with mock.patch.object(module, "_launch_ce_fwd") as recorder:
            _liger_forward(module, workload, logits.detach().requires_grad_(train), targets)
        arguments, options = recorder.call_args

        def call() -> Outputs:
            module._launch_ce_fwd(*arguments, **options)
            return Outputs(arguments[2].sum(), logits if train else None)

        return call

    return bind


def _liger_kl(workload: Workload, train: bool) -> Bind:
    """Its KL of log-probabilities, which differentiates only the second of them."""
    function = _module("liger_kernel.ops.kl_div").LigerKLDivLossFunction

    def loss(logits: Tensor, teacher_logits: Tensor) -> Tensor:
        pair = [log_probabilities(workload, each, train) for each in (logits, teacher_logits)]
        second, first = pair if workload.loss == "forward_kl" else pair[::-1]
        result: Tensor = function.apply(second, first, "batchmean", True)
        return result

    return _through_autograd(loss, train)


def _liger_jsd_block(workload: Workload) -> int:
    return min(4096, 1 << (workload.classes - 1).bit_length())


def _liger_jsd(workload: Workload, train: bool) -> Bind:
    """Its JSD kernel of log-probabilities, without the wrapper's copy, zeroing and waiting."""
    kernel = _module("liger_kernel.ops.jsd")._jsd_kernel
    rows, classes = workload.rows, workload.classes

    def bind(logits: Tensor, teacher_logits: Tensor) -> Call:
        def call() -> Outputs:
            leaf = logits.detach().requires_grad_(train)
            student = log_probabilities(workload, leaf, train)
            teacher = log_probabilities(workload, teacher_logits, train)
            losses = torch.empty_like(logits, dtype=torch.float32)
            slopes = torch.empty_like(student)
            kernel[(rows,)](
                *(student.detach(), classes, teacher, classes, losses, classes, slopes, classes),
                label_ptr=losses,
                beta=1.0 if workload.loss == "reverse_kl" else BETA,
                n_non_ignore=rows,
                ignore_index=IGNORE_INDEX,
                n_cols=classes,
                BLOCK_SIZE=_liger_jsd_block(workload),
                HAS_LABEL=False,
            )
            gradient = torch.autograd.grad(student, leaf, slopes)[0] if train else None
            return Outputs(losses.sum(), gradient)

        return call

    return bind


def liger_kernel(workload: Workload, train: bool) -> Bind:
    if not workload.is_divergence:
        return _liger_cross_entropy(workload, train)
    if workload.loss == "forward_kl" or (workload.loss == "reverse_kl" and not train):
        return _liger_kl(workload, train)
    return _liger_jsd(workload, train)


def liger_logits(workload: Workload, train: bool) -> Bind:
    """The kernel inside Liger's fused linear JSD, which takes raw logits.

    Its wrapper's upcast is left out, and its gradient overwrites the logits in either pass.
    """
    if not workload.is_divergence:
        raise UnsupportedError("only divergences")
    kernel = _module("liger_kernel.ops.fused_linear_jsd")._jsd_kernel
    rows, classes = workload.rows, workload.classes

    def bind(logits: Tensor, teacher_logits: Tensor) -> Call:
        def call() -> Outputs:
            student, teacher = tempered(workload, logits), tempered(workload, teacher_logits)
            losses = logits.new_empty(rows, dtype=torch.float32)
            kernel[(rows,)](
                *(student, teacher, classes, classes, losses),
                label_ptr=losses,
                n_non_ignore=rows,
                n_cols=classes,
                log_beta=math.log(BETA),
                log1m_beta=math.log(1 - BETA),
                ignore_index=IGNORE_INDEX,
                MODE={"forward_kl": 0, "reverse_kl": 1, "jensen_shannon": 2}[workload.loss],
                HAS_LABEL=False,
                BLOCK_SIZE=_liger_jsd_block(workload),
                num_warps=16,
            )
            return Outputs(losses.sum(), student if train else None, 1 / workload.temperature)

        return call

    return bind


def quack(workload: Workload, train: bool) -> Bind:
    """Its fused kernel. The loss and gradient are left undivided, which would cost it more."""
    if workload.smoothing or workload.softcap:
        raise UnsupportedError("no smoothing or softcap")
    forward = _module_for_rows("quack.cross_entropy", workload).cross_entropy_fwd

    def bind(logits: Tensor, targets: Tensor) -> Call:
        share = 1 / int((targets != IGNORE_INDEX).sum())

        def call() -> Outputs:
            result = forward(logits, targets, ignore_index=IGNORE_INDEX, return_dx=train)
            losses, gradient = result if train else (result, None)
            return Outputs(losses.sum(), gradient, share, share)

        return call

    return bind


PEERS = {
    peer.__name__: peer
    for peer in (torch_eager, torch_compile, liger_kernel, liger_cute, liger_logits, quack)
}
