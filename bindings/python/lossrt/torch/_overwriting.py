"""Says when a gradient may replace its input, and remembers where one did."""

import dataclasses
import functools
import weakref
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch._C import _has_storage


@dataclasses.dataclass
class _Record:
    """The bytes of one storage that hold gradients, until PyTorch refills it."""

    storage: "weakref.ref[torch.UntypedStorage]"
    #: Shares the version counter of the overwritten tensor, but not its memory.
    counter: Tensor
    version: int
    producer: int
    spans: list[range]
    whole: "weakref.ref[Tensor]"

    def is_refilled(self) -> bool:
        """An in-place operator that autograd saw computes from the gradient, unless it fills."""
        if self.counter._version == self.version:
            return False
        whole = self.whole()
        node = None if whole is None else whole.grad_fn
        return (
            node is None or node._sequence_nr() == self.producer or node.name().startswith(_FILLS)
        )


_RESHAPES = ("ViewBack", "ReshapeAlias", "Permute", "Transpose", "TBack", "Squeeze", "Unsqueeze")
_FILLS = ("torch::autograd::CopyBackwards", "Fill", "Zero", "Normal", "Uniform")
#: By the id of the storage, for as long as that lives.
records: dict[int, _Record] = {}


def is_safe(input: Tensor, *others: Tensor, in_forward: bool) -> bool:
    """Whether no other operand shares this memory, and any use that autograd knows is noticed."""
    storage = input.untyped_storage()
    aliases = (each for each in others if _has_storage(each) and each.untyped_storage() is storage)
    if any(_overlap(_span(input, 0), _span(each, 0)) for each in aliases):
        return False
    whole = _whole(input)
    if isinstance(whole, torch.nn.Parameter) or (in_forward and not _is_watchable(input, whole)):
        return False
    # NumPy may share such memory, and refill it unseen.
    if input.is_cpu and not storage.resizable():
        return False
    # Autograd notices a write to a saved tensor, unless saved-tensor hooks hold that.
    if torch._C._autograd._top_saved_tensors_default_hooks(True) is not None:
        return False
    producer: Any = whole.grad_fn
    for name in _saved_outputs(producer.__class__):
        saved = getattr(producer, name)
        saved = saved if isinstance(saved, tuple) else (saved,)
        # PyTorch 2.8 does not say whether it has hooks.
        if any(getattr(each, "unpack_hook", True) for each in saved):
            return False
    return True


@functools.cache
def _saved_outputs(node: type) -> list[str]:
    return [name for name in dir(node) if name.startswith(("_raw_saved_res", "_raw_saved_tensors"))]


def _whole(tensor: Tensor) -> Tensor:
    return tensor if tensor._base is None else tensor._base


def _is_watchable(input: Tensor, whole: Tensor) -> bool:
    """Whether the input's gradient reaches the whole tensor in the same memory."""
    node: Any = input.grad_fn
    while node and node is not whole.grad_fn and node.name().startswith(_RESHAPES):
        node = node.next_functions[0][0]
    is_reached = node is whole.grad_fn or getattr(node, "variable", None) is whole
    return is_reached and (input is whole or node is not None) and not whole._backward_hooks


def _refuse_other_gradients(whole: Tensor, counter: Tensor, address: int) -> None:
    """A sum with the gradient of another use, which may have read the memory, lies elsewhere."""
    version = counter._version

    def check(gradient: Tensor | None) -> None:
        handle.remove()
        if gradient is not None and counter._version == version and gradient.data_ptr() != address:
            raise RuntimeError(
                "a tensor that was overwritten with its gradient in forward has another use"
            )

    handle = whole.register_hook(check)


def _producer_number(tensor: Tensor) -> int:
    node = _whole(tensor).grad_fn
    return -1 if node is None else node._sequence_nr()


def _span(tensor: Tensor, origin: int) -> range:
    axes = zip(tensor.shape, tensor.stride(), strict=True)
    elements = 1 + sum((extent - 1) * stride for extent, stride in axes) if tensor.numel() else 0
    first = tensor.data_ptr() - origin
    return range(first, first + elements * tensor.itemsize)


def _overlap(one: range, other: range) -> bool:
    return max(one.start, other.start) < min(one.stop, other.stop)


def record(input: Tensor, watches_uses: bool) -> int:
    """Returns the input's new version."""
    storage, counter = input.untyped_storage(), input.detach()
    counter.data = counter.new_empty(0)
    key, spans = id(storage), [_span(input, storage.data_ptr())]
    if (earlier := records.get(key)) and not earlier.is_refilled():
        spans = list({*spans, *earlier.spans})
    torch.autograd.graph.increment_version(input)
    if watches_uses:
        _refuse_other_gradients(_whole(input), counter, input.data_ptr())
    alive = weakref.ref(storage, lambda _, known=records: known.pop(key, None))  # type: ignore[misc]
    whole = weakref.ref(_whole(input))
    records[key] = _Record(alive, counter, counter._version, _producer_number(input), spans, whole)
    return counter._version


def refuse_overwritten(inputs: Mapping[str, Tensor]) -> None:
    for key, each in list(records.items()):
        storage = each.storage()
        if storage is None or each.is_refilled():
            records.pop(key, None)
            continue
        origin = storage.data_ptr()
        for name, tensor in inputs.items():
            # A gradient rightly flows on as the next loss's upstream gradient.
            if name.startswith("upstream") or not _has_storage(tensor):
                continue
            own = _span(tensor, origin)
            if any(_overlap(own, span) for span in each.spans):
                # A CUDA graph refills its outputs without a new version, but under a newer node.
                is_newer = _producer_number(tensor) > each.producer
                if "upstream" in inputs or not is_newer or each.counter._version != each.version:
                    raise RuntimeError(
                        f"{name} was overwritten with an earlier loss's gradient; only the last "
                        "use of a tensor may be given overwrite_logits or overwrite_input"
                    )
                records.pop(key, None)
                break
