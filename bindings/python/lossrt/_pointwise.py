"""The descriptor of the pointwise losses."""

import dataclasses

from lossrt import _core
from lossrt._arrays import Arguments
from lossrt._plan import LossDescriptor
from lossrt._vocabulary import (
    Dtype,
    EmptyMean,
    Pass,
    PointwiseLoss,
    Reduction,
    ValueType,
    real_dtype,
    value_dtype,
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
    delta: float = 1.0
    alpha: float = 0.25
    gamma: float = 2.0
    loss: PointwiseLoss = "smooth_l1"
    pass_: Pass = "forward"
    dtype: Dtype = "f32"
    reduction: Reduction = "mean"
    loss_type: ValueType = "real"
    weights_type: ValueType = "real"
    empty_mean: EmptyMean = "nan"
    has_normalizer: bool = False
    has_weights: bool = False
    has_pos_weights: bool = False
    has_targets_gradient: bool = False

    _family = _core.pointwise

    def _gather(self, arguments: Arguments) -> None:
        axes = ("row", None)
        shape = arguments.strided("input", self.dtype, axes)
        arguments.extents(("rows", "columns"), shape)
        arguments.strided("targets", self.dtype, axes, shape)
        arguments.gradient("gradient", self.dtype, axes, shape)
        arguments.gradient("targets_gradient", self.dtype, axes, shape)
        arguments.flags("zero_padding", "broadcast_weights", "broadcast_pos_weights")

        real, row = real_dtype(self.dtype), shape[-1:]
        terms = shape if self.reduction == "none" else None
        arguments.reduction(value_dtype(self.dtype, self.loss_type), real, terms)
        if arguments.has("weights"):
            dtype = value_dtype(self.dtype, self.weights_type)
            is_row = arguments.fields["broadcast_weights"]
            arguments.strided("weights", dtype, axes, row if is_row else shape)
        is_value = arguments.fields["broadcast_pos_weights"]
        arguments.dense("pos_weights", real, None if is_value else row)
