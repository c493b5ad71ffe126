"""Checks a run's keywords against its plan's table of operands, and makes the ABI's arguments."""

import math
from typing import TYPE_CHECKING, Any

from lossrt._arrays import View, is_on_host, view_of

if TYPE_CHECKING:
    from lossrt._plan import Plan


class Arguments:
    """Holds the arrays' memory while `fields` is in use."""

    def __init__(self, plan: "Plan", stream: int, given: dict[str, Any]) -> None:
        self._plan, self._stream = plan, stream
        self._views: dict[str, View] = {}
        self.fields: dict[str, Any] = {}
        family, extents = plan.descriptor._family, plan.descriptor._extents()
        derived = {axis for axes in extents.values() for axis in axes}
        for name, value in given.items():
            if value is None:
                continue
            if name not in family.arguments or name in derived or name.endswith("_stride"):
                raise TypeError(f"this plan takes no argument named {name}")
            if name not in family.is_written:
                self.fields[name] = value
            elif f"{name}_value" in family.arguments and self._is_number(value):
                self.fields[f"{name}_value"] = value.item() if hasattr(value, "item") else value
            else:
                self.fields[name] = self._view(name, value, family.is_written[name]).address

        for name, axes in extents.items():
            if name not in self._views:
                raise TypeError(f"this plan needs the argument {name}")
            if len(shape := self._views[name].shape) > len(axes):
                raise ValueError(f"{name} has shape {shape}; it may have {len(axes)} axes at most")
            padded = (1,) * (len(axes) - len(shape)) + shape
            self.fields |= {axis: size for axis, size in zip(axes, padded, strict=True) if axis}

        for operand in family.operands(plan._handle, self.fields):
            name, needed = operand["name"], operand["bytes"]
            if operand["element_type"] == "bytes":
                if (size := _dense_bytes(name, self._views[name])) < needed:
                    raise ValueError(f"{name} has {size} bytes; this plan needs {needed}")
            elif operand["usage"] != "refused":  # The library says why it is.
                self._place(name, self._views[name], operand)

    def workspace(self, array: object) -> tuple[int, int]:
        """The address and the size in bytes of an array of any type and shape."""
        view = self._view("workspace", array, True)
        return view.address, _dense_bytes("workspace", view)

    def _is_number(self, value: Any) -> bool:
        is_gpu = self._plan.context.backend == "cuda"
        return not hasattr(value, "__dlpack__") or (is_gpu and is_on_host(value))

    def _view(self, name: str, array: object, written: bool) -> View:
        self._views[name] = view_of(name, array, self._plan.context, self._stream, written)
        return self._views[name]

    def _place(self, name: str, view: View, operand: dict[str, Any]) -> None:
        dtype, descriptor = operand["element_type"], self._plan.descriptor
        is_mask = view.dtype == "bool" and dtype == "u8" and name != "targets"
        if view.dtype != dtype and not is_mask:
            raise TypeError(f"{name} holds {view.dtype}; this plan needs {dtype}")
        has_class_lines = getattr(descriptor, "layout", "") == "classes_middle" and "f" in dtype
        levels = (
            ("batch", operand["batches"], operand["batch_stride"]),
            ("class" if has_class_lines else "row", operand["lines"], operand["line_stride"]),
            ("element", operand["width"], 1),
        )
        # Axes of length 1 make no difference.
        axes = [level for level in levels if level[1] != 1]
        shape = tuple(extent for _, extent, _ in axes)
        if tuple(extent for extent in view.shape if extent != 1) != shape:
            needed = f"be {shape}" if shape else "hold one value"
            raise ValueError(f"{name} has shape {view.shape}; it must {needed}")
        if 0 in shape:
            return

        strides = (
            each for each, extent in zip(view.strides, view.shape, strict=True) if extent > 1
        )
        for (axis, _, planned), stride in zip(axes, strides, strict=True):
            # To the ABI a stride of 0 means dense, which would run off an expanded array.
            if (field := f"{name}_{axis}_stride") in descriptor._family.arguments and stride > 0:
                self.fields[field] = stride
            elif stride != planned:
                rule = "it must be contiguous"
                if f"{name}_row_stride" in descriptor._family.arguments:
                    rule = "each must be positive" + (
                        ", and the last must be 1" * (levels[2][1] > 1)
                    )
                elif hasattr(descriptor, f"{name}_row_stride"):
                    rule = f"the descriptor's {name}_row_stride makes them {levels[1][2], 1}"
                raise ValueError(f"{name} has strides {view.strides}; {rule}")


def _dense_bytes(name: str, view: View) -> int:
    for axis, (extent, stride) in enumerate(zip(view.shape, view.strides, strict=True)):
        if extent > 1 and stride != math.prod(view.shape[axis + 1 :]) and 0 not in view.shape:
            raise ValueError(f"{name} has strides {view.strides}; it must be contiguous")
    return math.prod(view.shape) * view.element_bytes
