"""Logits that are computed only if something other than a cross entropy needs them."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils._pytree import tree_map_only

from lossrt.transformers import _formula, _steps
from lossrt.transformers._formula import Formula
from lossrt.transformers._product import Product
from lossrt.transformers._steps import Step

_FUNCTIONS: dict[Any, str] = {
    torch.mul: "mul",
    torch.div: "div",
    torch.tanh: "tanh",
    F.cross_entropy: "cross_entropy",
}
_QUERIES = ("shape", "dtype", "ndim", "size", "dim", "numel", "is_floating_point")


class DeferredLogits:
    """Serves as a tensor in PyTorch's functions, methods and operators. `clone()` gives a real one.

    It is no subclass of Tensor, so that DDP and FSDP pass it by and a compiler traces through it.
    """

    __slots__ = ("_base", "_formula", "_meta", "_product", "_steps", "_value", "device")

    def __init__(
        self,
        product: Product,
        formula: Formula,
        meta: Tensor,
        device: torch.device,
        steps: tuple[Step, ...] = (),
        base: "DeferredLogits | None" = None,
    ) -> None:
        self.device = device
        # For the loss.
        self._formula, self._meta = formula, meta
        # For any other use: the product and the steps, or the last step on the base of a view.
        self._product, self._steps, self._base = product, steps, base
        self._value: Tensor | None = None

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        return _apply(function, _FUNCTIONS.get(function), *args, **(kwargs or {}))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or not hasattr(Tensor, name):
            raise AttributeError(f"DeferredLogits has no attribute {name!r}")
        if name in _QUERIES:
            return getattr(self._meta, name)
        if callable(getattr(Tensor, name)):
            return functools.partial(_call_method, name, self)
        return getattr(self._use(name), name)

    def __len__(self) -> int:
        return len(self._meta)

    def __repr__(self) -> str:
        return f"DeferredLogits(shape={tuple(self.shape)}, dtype={self.dtype})"

    def __reduce__(self) -> Any:
        return Tensor.detach, (self._use("pickle").detach(),)

    def _is_computed(self) -> bool:
        """From then on the values may have been changed in place, so the formula is void."""
        return self._value is not None or (self._base is not None and self._base._is_computed())

    def _record(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        step = Step(name, args, kwargs)
        result = _steps.follow(step, self._formula, self._meta, self.device)
        if result is None:
            return None
        formula, meta, device = result
        if meta is self._meta:
            return self
        base = self if name in _steps.VIEWS and meta._base is not None else None
        steps = (*self._steps, step)
        return DeferredLogits(self._product, formula, meta, device, steps, base)

    def _cross_entropy(
        self,
        target: Any,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        ignore_index: int = -100,
        reduce: bool | None = None,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> Tensor | None:
        has_indices = type(target) is Tensor and target.dtype == torch.int64
        if not (has_indices and self.ndim == 2 and target.shape == self.shape[:1]):
            return None
        if weight is not None or size_average is not None or reduce is not None:
            return None
        self._product.call.is_settled = True
        with self._product.original_state():
            loss = _formula.cross_entropy(
                self._formula,
                target,
                self._product.call,
                self._product.dtype,
                ignore_index=ignore_index,
                reduction=reduction,
                label_smoothing=label_smoothing,
            )
        is_widened = torch.is_autocast_enabled(self.device.type) and self.dtype != torch.float64
        return loss.to(self.device, torch.float32 if is_widened else self.dtype)

    def _use(self, use: str) -> Tensor:
        if not torch.compiler.is_compiling() and _is_in_custom_function():
            raise RuntimeError(
                "a custom autograd function got DeferredLogits, and would lose their gradient; "
                "give it logits.clone(), or unfuse the model"
            )
        if not self._is_computed():
            self._product.call.explain(f"they are used by `{use}`")
        return self._compute()

    def _compute(self) -> Tensor:
        if self._value is None:
            with self._product.original_state():
                if self._base is None:
                    value, steps = self._product.compute(), self._steps
                else:
                    value, steps = self._base._compute(), self._steps[-1:]
                for name, args, kwargs in steps:
                    value = getattr(value, name)(*args, **kwargs)
            self._value = value
        return self._value


def _apply(function: Callable[..., Any], name: str | None, /, *args: Any, **kwargs: Any) -> Any:
    """Records a call, or fuses it, or else makes it on computed logits."""
    logits, result = args[0] if args else None, None
    if isinstance(logits, DeferredLogits) and torch.is_grad_enabled() and not logits._is_computed():
        if name == "cross_entropy":
            result = logits._cross_entropy(*args[1:], **kwargs)
        elif name is not None:
            result = logits._record(name, args[1:], kwargs)
    if result is not None:
        return result
    use = name or function.__name__
    args, kwargs = tree_map_only(DeferredLogits, lambda each: each._use(use), (args, kwargs))
    return function(*args, **kwargs)


def _call_method(name: str, /, *args: Any, **kwargs: Any) -> Any:
    def method(tensor: Tensor, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(tensor, name)(*args, **kwargs)

    return _apply(method, name, *args, **kwargs)


def _is_in_custom_function() -> bool:
    """Their forward passes turn off forward mode too, which no_grad does not."""
    return not (torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled())


def _add_special_method(name: str) -> None:
    setattr(DeferredLogits, name, lambda *args, **kwargs: _call_method(name, *args, **kwargs))


# Python looks these up on the class, and never asks __getattr__.
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    for _form in ("", "r", "i"):
        _add_special_method(f"__{_form}{_name}__")
for _name in ("matmul", "neg", "pos", "abs", "eq", "ne", "lt", "le", "gt", "ge", "bool", "float"):
    _add_special_method(f"__{_name}__")
for _name in ("getitem", "setitem", "iter", "array"):
    _add_special_method(f"__{_name}__")
