"""The divergences as modules. What changes from step to step is an argument of `forward`."""

from torch import Tensor
from typing_extensions import Unpack

from lossrt.torch import _divergence_functions as functions
from lossrt.torch._configured import Configured
from lossrt.torch._divergence_functions import PerStep, Settings


class _DivergenceLoss(Configured):
    def __init__(self, **settings: Unpack[Settings]) -> None:
        super().__init__()
        self._configure(functions.DEFAULTS, settings)


class ForwardKLLoss(_DivergenceLoss):
    """lossrt.torch.forward_kl."""

    def forward(self, logits: Tensor, teacher: Tensor, **step: Unpack[PerStep]) -> Tensor:
        return functions.forward_kl(logits, teacher, **self._options(), **step)


class ReverseKLLoss(_DivergenceLoss):
    """lossrt.torch.reverse_kl."""

    def forward(self, logits: Tensor, teacher: Tensor, **step: Unpack[PerStep]) -> Tensor:
        return functions.reverse_kl(logits, teacher, **self._options(), **step)


class JensenShannonLoss(_DivergenceLoss):
    """lossrt.torch.jensen_shannon."""

    def __init__(self, *, beta: float = 0.5, **settings: Unpack[Settings]) -> None:
        super().__init__(**settings)
        self.beta = beta

    def forward(self, logits: Tensor, teacher: Tensor, **step: Unpack[PerStep]) -> Tensor:
        return functions.jensen_shannon(logits, teacher, **self._options("beta"), **step)
