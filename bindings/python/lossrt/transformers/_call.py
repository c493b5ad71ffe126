"""What one call of a fused model shares with its output layer and its loss."""

from typing import Literal

import torch
from torch import Tensor

from lossrt.transformers._warning import warn_unfused

IGNORE_INDEX = -100


class KeptCount:
    """The number of labels that are not ignored, copied to the host while the model's body runs."""

    def __init__(self, labels: Tensor) -> None:
        self.labels, self.version = labels, labels._version
        self.count = (labels != IGNORE_INDEX).sum().to("cpu", non_blocking=True)
        self.arrival = None
        if labels.is_cuda:
            self.arrival = torch.cuda.current_stream(labels.device).record_event()

    def covers(self, target: Tensor) -> bool:
        """Whether `target` is still the counted labels, in any shape."""
        labels = self.labels
        is_same = target is labels or (
            labels.is_contiguous()
            and target.is_contiguous()
            and (target.data_ptr(), target.nbytes) == (labels.data_ptr(), labels.nbytes)
        )
        return is_same and labels._version == self.version

    def wait(self) -> int:
        if self.arrival is not None:
            self.arrival.synchronize()
        return int(self.count)


class Call:
    def __init__(self, model_name: str, labels: Tensor, max_workspace_bytes: int | None) -> None:
        self.model_name, self.max_workspace_bytes = model_name, max_workspace_bytes
        self.is_running = True
        # Whether a loss was fused, or a reason given.
        self.is_settled = False
        # While transformers' own loss runs: the labels that it shifts, and what it divides by.
        self.shifted_from: Tensor | None = None
        self.divisor: Tensor | int | None = None
        self.kept = KeptCount(labels) if _can_count(labels) else None

    def explain(self, reason: str) -> None:
        self.is_settled = True
        warn_unfused(self.model_name, reason)

    def max_kept_rows(self, target: Tensor, ignore_index: int) -> int | Literal["count"] | None:
        """The early count serves only targets that are known to be among the counted labels."""
        if torch.compiler.is_compiling():
            return "count"
        if _is_captured(target):
            return None
        labels = target if self.shifted_from is None else self.shifted_from
        if self.kept is None or ignore_index != IGNORE_INDEX or not self.kept.covers(labels):
            return "count"
        kept = self.kept.wait()
        return kept if kept < target.numel() else None


def _can_count(labels: Tensor) -> bool:
    if torch.compiler.is_compiling() or type(labels) is not Tensor or labels.is_inference():
        return False
    return labels.is_cpu or (labels.is_cuda and not _is_captured(labels))


def _is_captured(tensor: Tensor) -> bool:
    """A CUDA graph is replayed with other labels, so it can use no count."""
    return tensor.is_cuda and torch.cuda.is_current_stream_capturing()
