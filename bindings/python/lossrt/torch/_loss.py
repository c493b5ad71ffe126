"""What a loss tells the code that launches, differentiates and traces all of them."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from lossrt._plan import Descriptor, Preference
from lossrt._vocabulary import Pass
from lossrt.torch._forms import Form, real_dtype


@dataclasses.dataclass
class Arrangement:
    """How a call maps onto the ABI. Keys are the names of the fields of the ABI's arguments."""

    descriptor: Descriptor
    #: Extents, strides and flags.
    values: dict[str, Any]
    #: The form that each buffer must have. An input that has another is copied.
    forms: dict[str, Form]
    preference: Preference | None = None
    #: The outputs are written in the input's order, but promised to be contiguous.
    reorders_outputs: bool = False

    def add_reduction(self, given: dict[str, Form], loss: Form) -> None:
        """The operands that every loss has."""
        self.forms["loss"] = self.forms["upstream"] = loss
        if (upstream := given.get("upstream")) and loss.shape:
            require_shape("upstream", upstream, loss.shape)
            if upstream.is_one_value() and upstream.dtype == loss.dtype and not upstream.negated:
                self.forms["upstream"] = upstream
                self.values["broadcast_upstream"] = True
        for name in given.keys() & {"normalizer", "gradient_scale"}:
            if math.prod(shape := given[name].shape) != 1:
                raise ValueError(f"{name} has shape {tuple(shape)}; it must hold one value")
            self.forms[name] = loss.packed(shape, real_dtype(loss.dtype))

    def add_row_reduction(
        self, given: dict[str, Form], options: Any, per_row: Form, dtype: torch.dtype
    ) -> None:
        """The same, for a loss with a term for each row of an input of this dtype."""
        self.reorders_outputs = not per_row.serves_as(per_row.packed(per_row.shape, per_row.dtype))
        loss = per_row if options.reduction == "none" else per_row.packed((), per_row.dtype)
        self.add_reduction(given, loss if options.real_loss else loss._replace(dtype=dtype))


@dataclasses.dataclass(frozen=True, eq=False)
class Loss:
    #: Of its operator in torch.ops.lossrt.
    name: str
    #: A NamedTuple of str, int, float and bool.
    options: type[Any]
    #: The input, the targets, then the optional tensors.
    operands: tuple[str, ...]
    #: Each output, with the name of its upstream gradient.
    outputs: dict[str, str]
    #: From the options, the pass, whether the input may be overwritten, and the tensors given.
    arrange: Callable[[Any, Pass, bool, dict[str, Form]], Arrangement]
    #: Uninitialised outputs and gradient, for tracing.
    empty_outputs: Callable[[Any, torch.Tensor], list[torch.Tensor]]
    empty_gradient: Callable[[torch.Tensor], torch.Tensor] = torch.empty_like
    #: Whether these options make it a function of input - target, so that the target's gradient is
    #: the input's, negated.
    differentiates_targets: Callable[[Any], bool] = lambda options: False

    def inputs(self, pass_: Pass) -> tuple[str, ...]:
        if pass_ == "backward":
            return (*self.operands, *self.outputs.values())
        return (*self.operands, "gradient_scale") if pass_ == "fused" else self.operands

    def require_gradients(self, options: Sequence[Any], wanted: Sequence[bool]) -> None:
        """`wanted` begins with a flag for each operand."""
        first = 2 if self.differentiates_targets(self.options(*options)) else 1
        for position in range(first, len(self.operands)):
            if wanted[position]:
                name = self.operands[position]
                raise NotImplementedError(f"lossrt has no gradient for {name}; detach it")


def require_shape(name: str, form: Form, shape: tuple[int, ...]) -> None:
    if form.shape != shape:
        raise ValueError(f"{name} has shape {tuple(form.shape)}; it must be {tuple(shape)}")
