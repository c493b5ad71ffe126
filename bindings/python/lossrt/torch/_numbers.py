"""Numbers that come as tensors or arrays, or that change from one compiled call to the next."""

import numbers
import operator
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.compiler import is_compiling, is_dynamo_compiling

from lossrt.torch._loss import Loss, Options
from lossrt.torch._tensors import intact, real_dtype

#: A float, or anything with one value that is read anew at each call.
Number = float | Tensor


def separate_tensors(loss: Loss, options: Options, inputs: dict[str, Any], reads_now: bool) -> None:
    """Leaves plain numbers in `options`, and adds to `inputs` what autograd or tracers must see."""
    for name in loss.numbers:
        value, default = options.get(name), loss.options[name]
        if is_dynamo_compiling() and value is not None:
            value = _traced(value, default)
        if value is None or type(value) in (bool, int, float, str):
            continue
        if isinstance(value, Tensor):
            tensor = scalar(name, value)
            options[name] = tensor.item() if reads_now else default
            if not reads_now or tensor.requires_grad or forward_ad._current_level >= 0:
                inputs[name] = tensor.clone()  # so that backward has the value of this call
        else:
            value = value.item() if hasattr(value, "item") else value
            options[name] = float(value) if isinstance(default, float) else operator.index(value)


def _traced(value: Any, default: float) -> Any:
    """An operator's float would pin the graph to its value, unlike a tensor made from it."""
    # Importing this imports SymPy, which a compiler has done already.
    from torch.fx.experimental.symbolic_shapes import has_static_value

    if isinstance(value, (Tensor, bool)):
        return value
    if type(value) not in (int, float):
        return torch.as_tensor(value)
    if isinstance(default, int) or has_static_value(value):
        return value
    # dynamic=True makes every float vary, the defaults too, though hardly any of those will.
    if not has_static_value(default) and value == default:
        return value
    return torch.ones((), dtype=torch.float64, device="cpu") * value


def scalar(name: str, tensor: Tensor) -> Tensor:
    if tensor.numel() != 1:
        raise ValueError(f"{name} has shape {tuple(tensor.shape)}; it must hold one value")
    if (
        not is_compiling()
        and tensor.is_cpu
        and torch.cuda.is_initialized()
        and torch.cuda.is_current_stream_capturing()
    ):
        raise RuntimeError(f"{name} is a tensor on the CPU, whose updates a CUDA graph would miss")
    return intact(name, tensor).reshape(())


def on_device(name: str, value: Number | None, input: Tensor) -> Tensor | None:
    """One value where the input is. A fill or a product, unlike a copy, does not synchronise."""
    if value is None or (isinstance(value, Tensor) and (input.is_cpu or not value.is_cpu)):
        return value
    real = real_dtype(input.dtype)
    if not is_compiling() and isinstance(value, numbers.Real):
        return input.new_full((), float(value), dtype=real)
    if type(value) not in (int, float):
        value = scalar(name, torch.as_tensor(value, device="cpu")).to(real)
    return input.new_ones((), dtype=real) * value
