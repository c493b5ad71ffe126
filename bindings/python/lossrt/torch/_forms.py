"""Folds a tensor's axes into the few strided ones that the ABI has."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch

from lossrt._vocabulary import Dtype

#: Axes that are to act as one, the outermost first. None of them has extent 1.
Group = Sequence[int]

_DTYPES: dict[torch.dtype, Dtype] = {
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
}


def dtype_word(dtype: torch.dtype) -> Dtype:
    if dtype not in _DTYPES:
        raise TypeError(f"the input is {dtype}; it must be float16, bfloat16, float32 or float64")
    return _DTYPES[dtype]


def real_dtype(dtype: torch.dtype) -> torch.dtype:
    return torch.float64 if dtype == torch.float64 else torch.float32


def bucket(extent: int) -> int:
    """The extent to plan for. Plans serve smaller ones, so a few cover every batch size."""
    return 1 << max(extent - 1, 0).bit_length()


class Form(NamedTuple):
    """All of a tensor but its address."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype
    device: torch.device
    negated: bool = False  # a lazy view, whose memory holds the opposite values

    def allocator(self) -> Callable[[], torch.Tensor]:
        shape, strides, dtype = tuple(self.shape), tuple(self.strides), self.dtype
        anywhere = functools.partial(
            torch.empty_strided, shape, strides, dtype=dtype, device=self.device
        )
        # What torch.compile's own code calls: it skips the dispatcher, on the current GPU only.
        directly = getattr(torch._C._dynamo.guards, "_empty_strided_cuda", None)
        if self.device.type != "cuda" or directly is None:
            return anywhere
        gpu, current_gpu = self.device.index, torch._C._cuda_getDevice
        return lambda: directly(shape, strides, dtype) if current_gpu() == gpu else anywhere()

    def copier(self) -> Callable[[torch.Tensor], torch.Tensor]:
        """Makes memory in this form. The tensor must repeat along the axes that this one does."""
        shape = self.stored_shape()
        allocate = self._replace(shape=shape).allocator()
        if shape == self.shape:
            return lambda tensor: allocate().copy_(tensor.detach())
        return lambda tensor: allocate().copy_(tensor.detach()[tuple(map(slice, shape))])

    def stored_shape(self) -> tuple[int, ...]:
        axes = zip(self.shape, self.strides, strict=True)
        return tuple(extent if stride else min(extent, 1) for extent, stride in axes)

    def repeated(self, axes: Group) -> "Form":
        strides = (0 if axis in axes else stride for axis, stride in enumerate(self.strides))
        return self._replace(strides=tuple(strides))

    def serves_as(self, other: "Form") -> bool:
        axes = zip(self.shape, self.strides, other.strides, strict=True)
        same_places = all(extent == 1 or mine == theirs for extent, mine, theirs in axes)
        return same_places and self.dtype == other.dtype and self.negated == other.negated

    def dense(
        self, empty_like: Callable[[torch.Tensor], torch.Tensor] = torch.empty_like
    ) -> "Form":
        """By default the form of torch.empty_like, which keeps the order of the axes in memory."""
        like = empty_like(torch.empty_strided(self.shape, self.strides, device="meta"))
        return self._replace(strides=like.stride(), negated=False)

    def packed(
        self, shape: Sequence[int], dtype: torch.dtype, order: Group | None = None
    ) -> "Form":
        """A dense form on this device, by default a contiguous one."""
        strides = [1] * len(shape)
        step = 1
        for axis in reversed(order or range(len(shape))):
            strides[axis] = step
            step *= max(shape[axis], 1)
        return Form(tuple(shape), tuple(strides), dtype, self.device)

    def order(self) -> list[int]:
        """The axes that span memory, the outermost first."""
        axes = [axis for axis, extent in enumerate(self.shape) if extent > 1]
        return [] if 0 in self.shape else sorted(axes, key=lambda axis: -self.strides[axis])

    def extent(self, group: Group) -> int:
        return math.prod(self.shape[axis] for axis in group)

    def is_one_value(self) -> bool:
        return not any(self.strides[axis] for axis in self.order())

    def fold(self, groups: Sequence[Group]) -> list[int] | None:
        """Each group's stride, if each has one. A group of no axes gets 0, the ABI's "dense"."""
        if self.negated or any(self.strides[axis] == 0 for group in groups for axis in group):
            return None
        for group in groups:
            for outer, inner in itertools.pairwise(group):
                if self.strides[outer] != self.strides[inner] * self.shape[inner]:
                    return None
        return [self.strides[group[-1]] if group else 0 for group in groups]

    def fold_lines(self, groups: Sequence[Group]) -> list[int] | None:
        """The strides of [batches, lines, width], if lines are contiguous and none overlap."""
        strides = self.fold(groups)
        if strides is None:
            return None
        batch, line, element = strides
        lines, width = self.extent(groups[1]), self.extent(groups[2])
        if element > 1 or 0 < line < width or 0 < batch < (lines - 1) * line + width:
            return None
        return strides
