"""A call of the output layer, kept so that it can be made later."""

import contextlib
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from lossrt.transformers._call import Call


class Product:
    def __init__(self, call: Call, layer: torch.nn.Linear, hidden: Tensor) -> None:
        self.call, self.layer, self.hidden, self.weight = call, layer, hidden, layer.weight
        self.bias = None if layer.bias is None else layer.bias.clone()
        self.is_autocast = torch.is_autocast_enabled(hidden.device.type)
        is_cast = self.is_autocast and hidden.dtype != torch.float64
        self.dtype = torch.get_autocast_dtype(hidden.device.type) if is_cast else hidden.dtype
        # Many optimizers leave a parameter's version alone, so a column is kept to compare with.
        self.first_column = self.weight.detach()[:, 0].clone()

    def compute(self) -> Tensor:
        return F.linear(self.hidden, self.weight, self.bias)

    @contextlib.contextmanager
    def original_state(self) -> Iterator[None]:
        """The weight, autograd and autocast, as they were when the layer was called."""
        if not self.call.is_running:
            self._require_same_weight()
        elif unshard := getattr(self.layer, "unshard", None):
            # FSDP may have freed it when the layer returned. Backward shards it again.
            unshard()
        dtype = self.dtype if self.is_autocast else None
        with (
            torch.inference_mode(False),
            torch.enable_grad(),
            torch.autocast(self.hidden.device.type, dtype, self.is_autocast),
        ):
            yield

    def _require_same_weight(self) -> None:
        is_freed = self.weight.untyped_storage().size() == 0
        if is_freed or not torch.equal(self.weight[:, 0], self.first_column):
            raise RuntimeError(
                "these logits were deferred, and the output layer's weight has changed or been "
                "sharded since; take logits.clone() before backward and the optimizer's step"
            )
