"""Linear cross entropy as a module. What changes from step to step is an argument of `forward`."""

from collections.abc import Sequence
from typing import Any, TypedDict

import torch
from torch import Tensor
from typing_extensions import Unpack

from lossrt._vocabulary import EmptyMean, InvalidTarget
from lossrt.torch._configured import Configured, defaults
from lossrt.torch._linear_function import linear_cross_entropy
from lossrt.torch._rows import RowOutput
from lossrt.torch._shard import Shard


class Settings(TypedDict, total=False):
    ignore_index: int
    reduction: str
    label_smoothing: float
    shift: int
    loss_dtype: torch.dtype | None
    z_loss: float
    softcap: float | None
    logit_scale: float
    empty_mean: EmptyMean
    invalid_target: InvalidTarget
    row_outputs: Sequence[RowOutput]
    max_workspace_bytes: int | None
    logits_dtype: torch.dtype | None
    gradient_in_forward: bool | None
    allow_compile: bool
    shard: Shard | None


class PerStep(TypedDict, total=False):
    row_weights: Tensor | None
    normalizer: Tensor | float | None
    gradient_scale: Tensor | None
    weight_gradient: Tensor | None


class LinearCrossEntropyLoss(Configured):
    """lossrt.torch.linear_cross_entropy, with the weight and the bias of `linear`.

    The layer still serves to compute logits. The loss does not call it, so its hooks do not run.
    """

    def __init__(
        self,
        linear: torch.nn.Linear,
        *,
        class_weights: Tensor | None = None,
        **settings: Unpack[Settings],
    ) -> None:
        super().__init__()
        # An adapter or a quantised layer computes something other than its weight says.
        if getattr(type(linear), "forward", None) is not torch.nn.Linear.forward:
            raise TypeError(f"linear is a {type(linear).__name__}; it must be a plain Linear")
        self.linear = linear
        self.register_buffer("class_weights", class_weights)
        self._configure(defaults(linear_cross_entropy, Settings), settings)

    def forward(self, hidden: Tensor, target: Tensor, **step: Unpack[PerStep]) -> Any:
        weight, bias = self.linear.weight, self.linear.bias
        options = self._options("class_weights")
        return linear_cross_entropy(hidden, weight, target, bias, **options, **step)
