"""Runs a plan of linear or sharded cross entropy, with an all-gather between its steps."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from lossrt._plan import Plan
from lossrt._vocabulary import Pass
from lossrt.torch._autograd import ORDINARY_TYPES
from lossrt.torch._cross_entropy import index_kind
from lossrt.torch._forms import bucket, dtype_word, real_dtype
from lossrt.torch._rows import RowOperands, RowOptions
from lossrt.torch._shard import Shard


def planned_rows(rows: int) -> int:
    """Eight sizes between powers of two: few plans, yet little idle workspace or traffic."""
    step = max(bucket(rows) // 16, 16)
    return -(-max(rows, 1) // step) * step


def descriptor_fields(
    pass_: Pass,
    dtype: torch.dtype,
    classes: int,
    options: RowOptions,
    operands: RowOperands,
    shard: Shard | None,
) -> dict[str, Any]:
    """Those that both descriptors have. They are the same on every rank."""
    fields = options._asdict()
    outputs = fields.pop("outputs").split()
    return fields | {
        "rows": planned_rows(operands.targets.numel()),
        "classes": max(shard.sizes) if shard else classes,
        "pass_": pass_,
        "dtype": dtype_word(dtype),
        "target_kind": index_kind(operands.targets.dtype),
        "has_normalizer": operands.normalizer is not None,
        "has_class_weights": operands.class_weights is not None,
        "has_entropy": "entropy" in outputs,
        "has_argmax": "argmax" in outputs and pass_ != "backward",
        "shards": len(shard.sizes) if shard else 0,
        "total_classes": shard.total_classes if shard else 0,
    }


def dense(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """The tensor's own memory if that is aligned, contiguous and of this type, else a copy."""
    # Weights that are mapped from a file may begin at any byte.
    is_misaligned = tensor.data_ptr() % tensor.element_size() != 0
    tensor = tensor.detach().to(dtype, memory_format=torch.contiguous_format, copy=is_misaligned)
    return tensor.contiguous().resolve_neg()


def row_buffers(
    dtype: torch.dtype, operands: RowOperands, others: Mapping[str, Tensor | None]
) -> dict[str, Tensor]:
    """The targets, and as Reals all other inputs that were given."""
    return {
        name: dense(tensor, tensor.dtype if name == "targets" else real_dtype(dtype))
        for name, tensor in (operands._asdict() | dict(others)).items()
        if tensor is not None
    }


def run(
    plan: Plan,
    values: dict[str, Any],
    buffers: dict[str, Tensor],
    shard: Shard | None,
    statistics: Tensor | None = None,
) -> Tensor | None:
    """Returns all shards' statistics. Given an earlier run's, it makes only the last step."""
    first = next(iter(buffers.values()))
    for name, buffer in buffers.items():
        if type(buffer) not in ORDINARY_TYPES:
            raise TypeError(f"{name} is a {type(buffer).__name__}; it must be a plain tensor")
        if buffer.device != first.device:
            raise RuntimeError(f"{name} is on {buffer.device}, but the input is on {first.device}")

    def allocate(size: int) -> Tensor:
        return first.new_empty(size, dtype=torch.uint8)

    workspace = allocate(plan.workspace_bytes)
    stream = torch._C._cuda_getCurrentRawStream(first.device.index) if first.is_cuda else 0

    def run_step(step: int) -> None:
        prepared = plan._prepare(values | {"step": step}, list(buffers), plan.workspace_bytes)
        prepared.run(stream, workspace.data_ptr(), [each.data_ptr() for each in buffers.values()])

    if shard:
        values = values | {"first_class": shard.first_class}
        if statistics is None:
            own = allocate(plan.exchange_bytes)
            statistics = allocate(len(shard.sizes) * plan.exchange_bytes)
            buffers = buffers | {"own_statistics": own, "all_statistics": statistics}
            for step in range(plan.exchanges):
                run_step(step)
                shard._all_gather(own, statistics)
        else:
            buffers = buffers | {"all_statistics": statistics}
    run_step(plan.exchanges)
    return statistics
