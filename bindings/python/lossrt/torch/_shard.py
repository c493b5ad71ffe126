"""One rank's part of the classes, and the collectives that join it to the others."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Shard:
    """Where this rank's classes lie. Make it once, and pass it to every call.

    Args:
        sizes: Each rank's number of classes, without padding, in the group's order. Some may be 0.
        group: The ranks that share the classes; by default all.
    """

    def __init__(self, sizes: Sequence[int], group: "dist.ProcessGroup | None" = None) -> None:
        self.sizes = tuple(map(operator.index, sizes))
        self.group = group
        rank, ranks = dist.get_rank(group), dist.get_world_size(group)
        if rank < 0:
            raise ValueError("this process is not in the group")
        if len(self.sizes) != ranks or min(self.sizes) < 0 or not any(self.sizes):
            raise ValueError(
                f"sizes is {self.sizes}; it must have a count for each of the group's {ranks} "
                "ranks, none negative and not all 0"
            )
        self.first_class = sum(self.sizes[:rank])
        self.classes = self.sizes[rank]
        self.total_classes = sum(self.sizes)

    @classmethod
    def exchange(cls, classes: int, group: "dist.ProcessGroup | None" = None) -> "Shard":
        """From each rank's own number of classes. It is a collective, and synchronises."""
        sizes: list[Any] = [None] * dist.get_world_size(group)
        dist.all_gather_object(sizes, classes, group)
        return cls(sizes, group)

    def _require_room(self, name: str, classes: int) -> None:
        if classes < self.classes:
            raise ValueError(f"{name} has {classes} classes; this rank's shard has {self.classes}")

    def _all_gather(self, own: Tensor, gathered: Tensor) -> None:
        dist.all_gather_into_tensor(gathered, own, self.group)

    def _all_reduce(self, part: Tensor) -> None:
        dist.all_reduce(part, group=self.group)

    def __repr__(self) -> str:
        end = self.first_class + self.classes
        return f"<lossrt Shard of classes {self.first_class}:{end} of {self.total_classes}>"


def untraced(function: _Function) -> _Function:
    """A compiler may drop or reorder operators, and the ranks must agree on their collectives."""
    return torch.compiler.disable(function) if torch.compiler.is_compiling() else function
