"""Says why logits were computed after all."""

import functools
import warnings

import torch


class UnfusedWarning(UserWarning):
    """A fused model computed its logits. Its results are right, but it saved no memory."""


# A compiler runs this as it traces, and so keeps its graph whole.
@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def warn_unfused(model_name: str, reason: str) -> None:
    warn_once(f"{model_name} computes its logits, because {reason}")


@functools.cache
def warn_once(message: str) -> None:
    warnings.warn(message, UnfusedWarning, stacklevel=1)
