"""The descriptor of the divergences between two sets of logits."""

import dataclasses

from lossrt import _core
from lossrt._arrays import Arguments
from lossrt._plan import LossDescriptor
from lossrt._vocabulary import (
    DivergenceLoss,
    Dtype,
    EmptyMean,
    Pass,
    Reduction,
    ValueType,
    real_dtype,
    value_dtype,
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Divergence(LossDescriptor):
    """lossrt_divergence_desc.

    A run takes the student's `logits` as [batches, rows, classes], and leading axes may be left
    out. Its other keywords are `teacher`, `loss`, `gradient` and the optional buffers and flags of
    lossrt_divergence_args. `row_mask` holds bool or u8. `normalizer` and `gradient_scale` may be
    numbers.
    """

    batches: int = 1
    rows: int
    classes: int
    temperature: float = 1.0
    beta: float = 0.5
    loss: DivergenceLoss = "forward_kl"
    pass_: Pass = "forward"
    dtype: Dtype = "f32"
    reduction: Reduction = "mean"
    loss_type: ValueType = "real"
    empty_mean: EmptyMean = "nan"
    has_normalizer: bool = False
    has_row_mask: bool = False

    _family = _core.divergence

    def _gather(self, arguments: Arguments) -> None:
        axes = ("batch", "row", None)
        shape = arguments.strided("logits", self.dtype, axes)
        arguments.extents(("batches", "rows", "classes"), shape)
        arguments.strided("teacher", self.dtype, axes, shape)
        arguments.gradient("gradient", self.dtype, axes, shape)
        arguments.flags("zero_padding")

        real, per_row = real_dtype(self.dtype), shape[:-1]
        terms = per_row if self.reduction == "none" else None
        arguments.reduction(value_dtype(self.dtype, self.loss_type), real, terms)
        arguments.mask("row_mask", per_row)
        arguments.dense("row_weights", real, per_row)
        arguments.dense("row_losses", real, per_row, written=True)
        arguments.dense("divisor", real, None, written=True)
