"""The descriptor of the pointwise losses."""

import dataclasses

from lossrt import _core
from lossrt._arrays import Arguments
from lossrt._plan import LossDescriptor
from lossrt._vocabulary import (
    Dtype,
    EmptyMean,
    Loss,
    ValueType,
    Pass,
    Reduction,
    loss_dtype,
    real_dtype,
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Pointwise(LossDescriptor):
    """lossrt_pointwise_desc.

    A run takes `input` as [rows, columns] or [columns]. Its other keywords are `targets`, `loss`,
    `gradient` and the optional buffers and flags of lossrt_pointwise_args. `normalizer` and
    `gradient_scale` may be numbers.
    """

    rows: int = 1
    columns: int
    beta: float = 1.0
    loss: Loss = "smooth_l1"
    pass_: Pass = "forward"
    dtype: Dtype = "f32"
    reduction: Reduction = "mean"
    loss_type: ValueType = "real"
    empty_mean: EmptyMean = "nan"
    has_normalizer: bool = False

    _family = _core.pointwise

    def _gather(self, arguments: Arguments) -> None:
        axes = ("row", None)
        shape = arguments.strided("input", self.dtype, axes)
        arguments.fields["rows"], arguments.fields["columns"] = (1, 1, *shape)[-2:]
        arguments.strided("targets", self.dtype, axes, shape)
        if arguments.has("gradient"):
            arguments.strided("gradient", self.dtype, axes, shape, written=True)
        terms = shape if self.reduction == "none" else None
        arguments.reduction(loss_dtype(self.dtype, self.loss_type), real_dtype(self.dtype), terms)
