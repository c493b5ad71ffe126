"""The descriptor of cross entropy, and what it shares with the linear one."""

import dataclasses

from lossrt import _core
from lossrt._arrays import Arguments
from lossrt._plan import LossDescriptor
from lossrt._vocabulary import (
    Dtype,
    EmptyMean,
    InvalidTarget,
    Layout,
    Pass,
    Reduction,
    TargetKind,
    ValueType,
    real_dtype,
    value_dtype,
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class CrossEntropyOptions(LossDescriptor):
    """The fields that do not depend on where the logits come from."""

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
    reduction: Reduction = "mean"
    loss_type: ValueType = "real"
    empty_mean: EmptyMean = "nan"
    invalid_target: InvalidTarget = "report"
    has_normalizer: bool = False
    has_class_weights: bool = False
    has_entropy: bool = False
    has_argmax: bool = False
    shards: int = 0
    total_classes: int = 0

    def _gather_rows(self, arguments: Arguments, per_row: tuple[int, ...], classes: int) -> None:
        real = real_dtype(self.dtype)
        terms = per_row if self.reduction == "none" else None
        arguments.reduction(value_dtype(self.dtype, self.loss_type), real, terms)
        if self.shards:
            arguments.exchange(self.shards, self.total_classes)
            classes = arguments.fields["total_classes"]
        arguments.dense("class_weights", real, (classes,))
        for name in ("row_weights", "upstream_lse", "upstream_entropy"):
            arguments.dense(name, real, per_row)
        for name in ("row_losses", "lse", "entropy", "z_terms"):
            arguments.dense(name, real, per_row, written=True)
        arguments.dense("argmax", "i64", per_row, written=True)
        arguments.dense("divisor", real, None, written=True)
        arguments.dense("invalid_count", "i64", None, written=True)


@dataclasses.dataclass(frozen=True, kw_only=True)
class CrossEntropy(CrossEntropyOptions):
    """lossrt_cross_entropy_desc.

    A run takes `logits` as [batches, rows, classes], or [batches, classes, rows] in the layout
    "classes_middle", and leading axes may be left out. Its other keywords are `targets`, `loss`,
    `gradient` and the optional buffers and flags of lossrt_cross_entropy_args. `normalizer` and
    `gradient_scale` may be numbers.
    """

    batches: int = 1
    layout: Layout = "classes_last"

    _family = _core.cross_entropy

    def _gather(self, arguments: Arguments) -> None:
        last = self.layout == "classes_last"
        axes = ("batch", "row" if last else "class", None)
        shape = arguments.strided("logits", self.dtype, axes)
        extents = ("batches", "rows", "classes") if last else ("batches", "classes", "rows")
        arguments.extents(extents, shape)
        per_row = shape[:-1] if last else shape[:-2] + shape[-1:]

        if self.target_kind == "soft":
            arguments.strided("targets", self.dtype, axes, shape)
        else:
            arguments.strided("targets", self.target_kind, ("batch", "row"), per_row)
        arguments.gradient("gradient", self.dtype, axes, shape)
        arguments.flags("zero_padding", "accumulate_statistics")
        self._gather_rows(arguments, per_row, arguments.fields["classes"])
