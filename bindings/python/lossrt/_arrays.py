"""Checks a run's DLPack arrays, and gathers them as the fields of the ABI's arguments."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from lossrt import _core
from lossrt._context import Context

# DLPack's numbers for element types (code, bits, lanes) and devices.
_DTYPES = {
    (0, 32, 1): "i32",
    (0, 64, 1): "i64",
    (1, 8, 1): "u8",
    (2, 16, 1): "f16",
    (2, 32, 1): "f32",
    (2, 64, 1): "f64",
    (4, 16, 1): "bf16",
    (6, 8, 1): "bool",
}
_CPU, _CUDA, _PINNED, _MANAGED = 1, 2, 3, 13
_LEGACY_STREAM = 1


class Array(Protocol):
    """An array of NumPy, CuPy, PyTorch or any other library that speaks DLPack."""

    def __dlpack__(self, *args: Any, **kwargs: Any) -> Any: ...
    def __dlpack_device__(self) -> tuple[Any, int]: ...


class View(NamedTuple):
    owner: object
    address: int
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    element_bytes: int

    def has_strides(self, strides: Sequence[int]) -> bool:
        axes = zip(self.shape, self.strides, strides, strict=True)
        return 0 in self.shape or all(extent == 1 or mine == given for extent, mine, given in axes)

    def require_dense(self, name: str) -> None:
        if not self.has_strides([math.prod(self.shape[i + 1 :]) for i in range(len(self.shape))]):
            raise ValueError(f"{name} has strides {self.strides}; it must be contiguous")


class Arguments:
    """One run's arguments. Arrays are taken out by name, so that any left over are mistakes."""

    def __init__(
        self,
        context: Context,
        stream: int,
        given: dict[str, Any],
        exchange_bytes: int | None = None,
    ) -> None:
        self._context = context
        self._stream = stream
        self._exchange_bytes = exchange_bytes
        self._given = {name: value for name, value in given.items() if value is not None}
        self._views: list[View] = []
        self.fields: dict[str, Any] = {}

    def finish(self) -> dict[str, Any]:
        if self._given:
            raise TypeError(f"this plan takes no argument named {', '.join(self._given)}")
        return self.fields

    def has(self, name: str) -> bool:
        return name in self._given

    def flags(self, *names: str) -> None:
        for name in names:
            self.fields[name] = bool(self._given.pop(name, False))

    def extents(self, names: Sequence[str], shape: Sequence[int]) -> None:
        """Those of the leading axes that were left out are 1."""
        self.fields.update(zip(names, (1,) * (len(names) - len(shape)) + tuple(shape), strict=True))

    def number_or_array(self, name: str, dtype: str) -> None:
        """One value: on the host as a number, or in the context's memory as an array."""
        if self.has(name) and not hasattr(self._given[name], "__dlpack__"):
            self.fields[f"{name}_value"] = self._given.pop(name)
        else:
            self.dense(name, dtype, None)

    def dense(
        self, name: str, dtype: str, shape: Sequence[int] | None, *, written: bool = False
    ) -> None:
        """An optional array with no strides of its own. A shape of None means one value."""
        if not self.has(name):
            return
        view = self._typed(name, (dtype,), shape, written)
        if shape is None and math.prod(view.shape) != 1:
            raise ValueError(f"{name} has shape {view.shape}; it must hold one value")
        view.require_dense(name)

    def mask(self, name: str, shape: Sequence[int]) -> None:
        if self.has(name):
            self._typed(name, ("bool", "u8"), shape, written=False).require_dense(name)

    def strided(
        self,
        name: str,
        dtype: str,
        axes: Sequence[str | None],
        shape: Sequence[int] | None = None,
        *,
        written: bool = False,
    ) -> tuple[int, ...]:
        """An array whose axes are the last of `axes`; None names the contiguous one."""
        view = self._typed(name, (dtype,), shape, written)
        if len(view.shape) > len(axes):
            raise ValueError(f"{name} has shape {view.shape}; it may have {len(axes)} axes at most")
        named = axes[len(axes) - len(view.shape) :]
        for axis, extent, stride in zip(named, view.shape, view.strides, strict=True):
            if extent == 1 or 0 in view.shape:
                continue
            # To the ABI a stride of 0 means dense, which would run off an expanded array.
            if stride <= 0 or (axis is None and stride != 1):
                last = ", and the last must be 1" if axes[-1] is None else ""
                raise ValueError(f"{name} has strides {view.strides}; each must be positive{last}")
            if axis is not None:
                self.fields[f"{name}_{axis}_stride"] = stride
        return view.shape

    def gradient(
        self, name: str, dtype: str, axes: Sequence[str | None], shape: Sequence[int]
    ) -> None:
        """A strided output that not every pass has."""
        if self.has(name):
            self.strided(name, dtype, axes, shape, written=True)

    def matrix(
        self,
        name: str,
        dtype: str,
        rows: int | None,
        columns: int,
        row_stride: int,
        *,
        written: bool = False,
    ) -> int:
        """An array whose row stride the plan has fixed. Returns its number of rows."""
        view = self._typed(name, (dtype,), None, written)
        if len(view.shape) != 2 or view.shape[1] != columns or rows not in (None, view.shape[0]):
            shape = f"({'any' if rows is None else rows}, {columns})"
            raise ValueError(f"{name} has shape {view.shape}; it must be {shape}")
        if not view.has_strides(strides := (row_stride or columns, 1)):
            raise ValueError(
                f"{name} has strides {view.strides}; the descriptor's {name}_row_stride "
                f"makes them {strides}"
            )
        return view.shape[0]

    def reduction(self, dtype: str, real: str, terms: Sequence[int] | None) -> None:
        """What every loss takes. `terms` is the loss's shape if it is not reduced."""
        self.flags("accumulate_loss", "broadcast_upstream")
        self.dense("loss", dtype, terms, written=True)
        self.dense("upstream", dtype, None if self.fields["broadcast_upstream"] else terms)
        self.number_or_array("normalizer", real)
        self.number_or_array("gradient_scale", real)

    def exchange(self, shards: int, total_classes: int) -> None:
        """What a step of a sharded run takes."""
        if self._exchange_bytes is None:
            raise ValueError("a sharded descriptor cannot be tuned: its ranks must choose alike")
        for name, default in (("step", 0), ("first_class", 0), ("total_classes", total_classes)):
            self.fields[name] = self._given.pop(name, default)
        for name, parts in (("own_statistics", 1), ("all_statistics", shards)):
            if self.has(name):
                self.fields[name], size = self.memory(name, written=name == "own_statistics")
                if size < (needed := parts * self._exchange_bytes):
                    raise ValueError(f"{name} has {size} bytes; this plan needs {needed}")

    def memory(self, name: str, *, written: bool) -> tuple[int, int]:
        """The address and the size in bytes of an optional array of any type and shape."""
        if not self.has(name):
            return 0, 0
        view = self._view(name, written)
        view.require_dense(name)
        return view.address, math.prod(view.shape) * view.element_bytes

    def _typed(
        self, name: str, dtypes: Sequence[str], shape: Sequence[int] | None, written: bool
    ) -> View:
        view = self._view(name, written)
        if view.dtype not in dtypes:
            raise TypeError(f"{name} holds {view.dtype}; this plan needs {' or '.join(dtypes)}")
        if shape is not None and view.shape != tuple(shape):
            raise ValueError(f"{name} has shape {view.shape}; it must be {tuple(shape)}")
        self.fields[name] = view.address
        return view

    def _view(self, name: str, written: bool) -> View:
        if not self.has(name):
            raise TypeError(f"this plan needs the argument {name}")
        array = self._given.pop(name)
        if not hasattr(array, "__dlpack__"):
            raise TypeError(f"{name} is a {type(array).__name__}, which is no DLPack array")
        kind, device = array.__dlpack_device__()
        on_host = self._context.backend == "host"
        if kind not in ((_CPU, _PINNED) if on_host else (_CUDA, _MANAGED)) or (
            not on_host and device != self._context.device
        ):
            raise ValueError(f"{name} is not in the memory of the plan's device, {self._context}")

        # The array's library makes this stream wait for whatever it has queued on its own.
        stream = None if on_host else self._stream or _LEGACY_STREAM
        try:
            capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:  # The library predates DLPack 1.0.
            capsule = array.__dlpack__(stream=stream)
        unpacked = _core.unpack_dlpack(capsule, written)
        if unpacked is None:
            raise ValueError(f"{name} is read-only" if written else f"{name} cannot be imported")
        owner, address, element, shape, strides = unpacked
        dtype = _DTYPES.get(element, "another type")
        view = View(owner, address, dtype, tuple(shape), tuple(strides), element[1] // 8)
        self._views.append(view)
        return view
