"""Finds an array's own memory through DLPack, and refuses memory that is not what it seems."""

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
_HOST_MEMORY, _GPU_MEMORY = (1, 3), (2, 13)  # ordinary or pinned; a device's or managed
_LEGACY_STREAM = 1
# Their arrays never change, but their capsules predate the flag that would say so.
_IMMUTABLE_LIBRARIES = ("jax", "jaxlib", "tensorflow")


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


def is_on_host(array: Array) -> bool:
    return array.__dlpack_device__()[0] in _HOST_MEMORY


def view_of(name: str, array: Any, context: Context, stream: int, written: bool) -> View:
    if not hasattr(array, "__dlpack__"):
        raise TypeError(f"{name} is a {type(array).__name__}, which is no DLPack array")
    libraries = {base.__module__.partition(".")[0] for base in type(array).__mro__}
    if written and not libraries.isdisjoint(_IMMUTABLE_LIBRARIES):
        raise ValueError(f"{name} is read-only: its library's arrays are immutable")
    # PyTorch exports a tensor's memory whatever has become of it, and whatever it stands for.
    if "torch" in libraries and _core.require_memory(name, array).is_neg():
        raise ValueError(f"{name} is a negated view; pass its resolve_neg()")
    kind, device = array.__dlpack_device__()
    on_host = context.backend == "host"
    if not (is_on_host(array) if on_host else kind in _GPU_MEMORY and device == context.device):
        raise ValueError(f"{name} is not in the memory of the plan's device, {context}")

    def export() -> View:
        # The array's library makes this stream wait for whatever it has queued on its own.
        waiting = None if on_host else stream or _LEGACY_STREAM
        # A copy would lose an output, and on a GPU be freed while the run still reads it.
        copy = None if on_host and not written else False
        try:
            capsule = array.__dlpack__(stream=waiting, max_version=(1, 0), copy=copy)
        except TypeError:  # The library predates DLPack 1.0.
            capsule = array.__dlpack__(stream=waiting)
        if (unpacked := _core.unpack_dlpack(capsule, written)) is None:
            raise ValueError(f"{name} is read-only" if written else f"{name} cannot be imported")
        owner, address, element, shape, strides = unpacked
        dtype = _DTYPES.get(element, "another type")
        return View(owner, address, dtype, tuple(shape), tuple(strides), element[1] // 8)

    view = export()
    # An older library cannot be told not to copy, but two copies never share an address.
    if written and 0 not in view.shape and export().address != view.address:
        raise ValueError(f"{name} is exported as a copy, so what the run writes would be lost")
    return view
