"""Each implementation of a linear layer with cross entropy, at the settings worth timing."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import torch
from comparison import UnsupportedError
from torch import Tensor
from torch.nn import functional

#: Of hidden states, weight and targets. It takes `reduction`, which is "mean" or "none".
Loss = Callable[..., Tensor]
MIB = 1 << 20


def ours(caps_mib: list[int]) -> dict[str, Loss]:
    from lossrt.torch import linear_cross_entropy  # here, so that a report does without it

    loss = functools.partial(linear_cross_entropy, loss_dtype=torch.float32)
    settings: dict[str, Loss] = {"no cap": loss}
    for cap in caps_mib:
        capped = settings[f"{cap} MiB"] = functools.partial(loss, max_workspace_bytes=cap * MIB)
        settings[f"{cap} MiB, 16-bit sums"] = functools.partial(capped, narrow_weight_sum=True)
    return settings


def unfused(hidden: Tensor, weight: Tensor, targets: Tensor, reduction: str) -> Tensor:
    """As language models write it, with the loss in float32."""
    logits = functional.linear(hidden, weight).float()
    return functional.cross_entropy(logits, targets, reduction=reduction)


def _imported(module: str, name: str) -> Any:
    try:
        return getattr(importlib.import_module(module), name)
    except ModuleNotFoundError as error:
        raise UnsupportedError(str(error)) from error


def _over(loss: Loss, option: str, *values: int) -> dict[str, Loss]:
    return {f"{option} {value}": functools.partial(loss, **{option: value}) for value in values}


def _liger() -> dict[str, Loss]:
    loss = _imported("liger_kernel.transformers.functional", "liger_fused_linear_cross_entropy")
    return _over(loss, "chunk_mem_const", 1, 4, 16, 64)


def _quack() -> dict[str, Loss]:
    loss = _imported("quack.linear_cross_entropy", "chunked_linear_cross_entropy")
    # Tuning serves only the vocabularies that its fastest pipeline refuses, and takes minutes.
    return _over(functools.partial(loss, tuned=False), "chunk_size", 1024, 2048, 4096, 8192)


def _trl() -> dict[str, Loss]:
    function = _imported("trl.kernels", "ChunkedLogProbFunction")

    def loss(hidden: Tensor, weight: Tensor, targets: Tensor, reduction: str, chunk: int) -> Tensor:
        losses: Tensor = -function.apply(hidden, weight, None, targets, 1.0, chunk, None, 1.0, ())[
            0
        ]
        return losses.mean() if reduction == "mean" else losses

    return _over(loss, "chunk", 8192, 32768)


PEERS: dict[str, Callable[[], dict[str, Loss]]] = {
    "torch_eager": lambda: {"": unfused},
    "torch_compile": lambda: {"": torch.compile(unfused, dynamic=False)},
    "liger_kernel": _liger,
    "quack": _quack,
    "trl": _trl,
    "cut_cross_entropy": lambda: {"": _imported("cut_cross_entropy", "linear_cross_entropy")},
}
