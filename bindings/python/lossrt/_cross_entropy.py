"""The descriptor of cross entropy."""

import dataclasses

from lossrt import _core
from lossrt._arrays import Arguments
from lossrt._plan import LossDescriptor
from lossrt._vocabulary import (
    Dtype,
    EmptyMean,
    InvalidTarget,
    Layout,
    ValueType,
    Pass,
    Reduction,
    TargetKind,
    loss_dtype,
    real_dtype,
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class CrossEntropy(LossDescriptor):
    """lossrt_cross_entropy_desc.

    A run takes `logits` as [batches, rows, classes], or [batches, classes, rows] in the layout
    "classes_middle", and leading axes may be left out. Its other keywords are `targets`, `loss`,
    `gradient` and the optional buffers and flags of lossrt_cross_entropy_args. `normalizer` and
    `gradient_scale` may be numbers.
    """

    batches: int = 1
    rows: int
    classes: int
    ignore_index: int = -100
    label_smoothing: float = 0.0
    z_loss: float = 0.0
    softcap: float = 0.0
    logit_scale: float = 1.0
    pass_: Pass = "forward"
    dtype: Dtype = "f32"
    target_kind: TargetKind = "i64"
    layout: Layout = "classes_last"
    reduction: Reduction = "mean"
    loss_type: ValueType = "real"
    empty_mean: EmptyMean = "nan"
    invalid_target: InvalidTarget = "report"
    has_normalizer: bool = False
    has_class_weights: bool = False
    has_entropy: bool = False
    has_argmax: bool = False

    _family = _core.cross_entropy

    def _gather(self, arguments: Arguments) -> None:
        last = self.layout == "classes_last"
        axes = ("batch", "row" if last else "class", None)
        shape = arguments.strided("logits", self.dtype, axes)
        batches, lines, width = (1, 1, 1, *shape)[-3:]
        rows, classes = (lines, width) if last else (width, lines)
        per_row = shape[:-1] if last else shape[:-2] + shape[-1:]
        arguments.fields |= {"batches": batches, "rows": rows, "classes": classes}

        if self.target_kind == "soft":
            arguments.strided("targets", self.dtype, axes, shape)
        else:
            arguments.strided("targets", self.target_kind, ("batch", "row"), per_row)
        if arguments.has("gradient"):
            arguments.strided("gradient", self.dtype, axes, shape, written=True)

        real = real_dtype(self.dtype)
        terms = per_row if self.reduction == "none" else None
        arguments.reduction(loss_dtype(self.dtype, self.loss_type), real, terms)
        arguments.dense("class_weights", real, (classes,))
        for name in ("row_weights", "upstream_lse", "upstream_entropy"):
            arguments.dense(name, real, per_row)
        for name in ("row_losses", "lse", "entropy", "z_terms"):
            arguments.dense(name, real, per_row, written=True)
        arguments.dense("argmax", "i64", per_row, written=True)
        arguments.dense("divisor", real, None, written=True)
        arguments.dense("invalid_count", "i64", None, written=True)
