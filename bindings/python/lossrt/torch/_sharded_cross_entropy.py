"""Launches and differentiates the cross entropy of logits whose classes are sharded."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lossrt._cross_entropy import CrossEntropy
from lossrt._vocabulary import Pass
from lossrt.torch import _rows, _steps
from lossrt.torch._launch import select
from lossrt.torch._rows import RowOperands, RowOptions
from lossrt.torch._shard import Shard


class Settings(NamedTuple):
    options: RowOptions
    shard: Shard
    overwrite: bool


def _run(
    pass_: Pass,
    settings: Settings,
    logits: Tensor,
    operands: RowOperands,
    buffers: dict[str, Tensor],
    statistics: Tensor | None = None,
) -> Tensor | None:
    options, shard, _ = settings
    fields = _steps.descriptor_fields(pass_, logits.dtype, shard.classes, options, operands, shard)
    plan = select(logits.device, CrossEntropy(**fields), None)
    width = logits.shape[-1]
    values = {"rows": operands.targets.numel(), "classes": shard.classes}
    values["logits_row_stride"] = width
    if pass_ == "backward":
        values |= {"gradient_row_stride": width, "zero_padding": True}
    return _steps.run(plan, values, {"logits": logits} | buffers, shard, statistics)


class _Function(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, logits: Tensor, operands: RowOperands, settings: Settings
    ) -> tuple[Tensor, ...]:
        outputs = _rows.empty_outputs(settings.options, logits)
        buffers = _steps.row_buffers(logits.dtype, operands, {}) | outputs
        statistics = _run(
            "forward", settings, _steps.dense(logits, logits.dtype), operands, buffers
        )
        _rows.declare_outputs(ctx, settings.options, list(outputs.values()))
        ctx.save_for_backward(logits, statistics, *operands)
        ctx.settings, ctx.is_overwritten = settings, False
        return tuple(outputs.values())

    @staticmethod
    def backward(ctx: Any, *given: Tensor | None) -> tuple[Tensor | None, ...]:
        options, _, overwrite = ctx.settings
        if torch.is_grad_enabled():
            raise NotImplementedError("lossrt's losses have no second derivatives")
        if ctx.is_overwritten:
            raise RuntimeError(
                "overwrite_logits has replaced the logits with their gradient, which allows one "
                "backward pass"
            )
        saved, statistics, *rest = ctx.saved_tensors
        logits, operands = _steps.dense(saved, saved.dtype), RowOperands(*rest)
        # A copy of the logits is private, so the gradient may as well replace it.
        in_place = overwrite or logits.data_ptr() != saved.data_ptr()
        gradient = logits if in_place else torch.empty_like(logits)
        upstreams = _rows.with_loss_upstream(options, logits, _rows.named_upstreams(options, given))
        buffers = _steps.row_buffers(logits.dtype, operands, upstreams) | {"gradient": gradient}
        _run("backward", ctx.settings, logits, operands, buffers, statistics)
        torch.autograd.graph.increment_version(gradient)
        ctx.is_overwritten = overwrite
        return gradient, None, None


#: Takes the logits, the RowOperands and the Settings.
record: Callable[..., Sequence[Tensor]] = _Function.apply
