"""One rank's part of the classes, and the collectives that join it to the others."""

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from lossrt import _core
from lossrt.torch._loss import Options, Results
from lossrt.torch._tensors import intact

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

    def _fields(self, options: Options) -> Options:
        """The options without this shard, and with the descriptor's, which all ranks share."""
        shared = {
            "classes": max(self.sizes),
            "shards": len(self.sizes),
            "total_classes": self.total_classes,
        }
        return {name: each for name, each in options.items() if name != "shard"} | shared

    def _steps(
        self, input: Tensor, statistics: Results, plan: _core.Plan
    ) -> Iterator[dict[str, int]]:
        """Gathers `all_statistics` between the steps; or given those, makes only the last."""
        info = plan.info()
        fields = {"first_class": self.first_class, "classes": self.classes}
        if (gathered := statistics.get("all_statistics")) is not None:
            fields["all_statistics"] = intact("all_statistics", gathered).data_ptr()
        else:
            own = input.new_empty(info["exchange_bytes"], dtype=torch.uint8)
            gathered = statistics["all_statistics"] = own.new_empty(len(self.sizes) * len(own))
            fields |= {"own_statistics": own.data_ptr(), "all_statistics": gathered.data_ptr()}
            for step in range(info["exchanges"]):
                yield fields | {"step": step}
                dist.all_gather_into_tensor(gathered, own, self.group)
        yield fields | {"step": info["exchanges"]}

    def _all_reduce(self, part: Tensor) -> None:
        dist.all_reduce(part, group=self.group)

    def __repr__(self) -> str:
        end = self.first_class + self.classes
        return f"<lossrt Shard of classes {self.first_class}:{end} of {self.total_classes}>"


def untraced(function: _Function) -> _Function:
    """A compiler may drop or reorder operators, and the ranks must agree on their collectives."""
    return torch.compiler.disable(function) if torch.compiler.is_compiling() else function
