"""The descriptor of cross entropy with the linear layer fused in."""

import dataclasses

from lossrt import _core
from lossrt._arrays import Arguments
from lossrt._cross_entropy import CrossEntropyOptions
from lossrt._vocabulary import Dtype, GradientKind, ValueType, real_dtype


@dataclasses.dataclass(frozen=True, kw_only=True)
class LinearCrossEntropy(CrossEntropyOptions):
    """lossrt_linear_cross_entropy_desc.

    A run takes `hidden` as [rows, features], `weight` as [classes, features] and `targets` as
    [rows]. Its other keywords are `bias`, `loss`, the three gradients and the optional buffers and
    flags of lossrt_linear_cross_entropy_args. The matrix products are planned for the row strides,
    so each matrix must have the descriptor's; 0 means dense.
    """

    features: int
    hidden_row_stride: int = 0
    weight_row_stride: int = 0
    hidden_gradient_row_stride: int = 0
    weight_gradient_row_stride: int = 0
    logits_type: ValueType = "input"
    hidden_gradient_kind: GradientKind = "none"
    weight_gradient_kind: GradientKind = "none"
    bias_gradient_kind: GradientKind = "none"
    has_bias: bool = False

    _family = _core.linear_cross_entropy
    _gpu_libraries = ("CUBLASLT",)

    def _gather(self, arguments: Arguments) -> None:
        rows = arguments.matrix("hidden", self.dtype, None, self.features, self.hidden_row_stride)
        classes = arguments.matrix(
            "weight", self.dtype, None, self.features, self.weight_row_stride
        )
        arguments.fields |= {"rows": rows, "classes": classes}
        arguments.dense("bias", self.dtype, (classes,))
        arguments.dense("targets", self.target_kind, (rows,))
        for name, lines, kind, stride in (
            ("hidden_gradient", rows, self.hidden_gradient_kind, self.hidden_gradient_row_stride),
            (
                "weight_gradient",
                classes,
                self.weight_gradient_kind,
                self.weight_gradient_row_stride,
            ),
        ):
            if arguments.has(name):
                dtype = self._gradient_dtype(kind)
                arguments.matrix(name, dtype, lines, self.features, stride, written=True)
        dtype = self._gradient_dtype(self.bias_gradient_kind)
        arguments.dense("bias_gradient", dtype, (classes,), written=True)
        self._gather_rows(arguments, (rows,), classes)

    def _gradient_dtype(self, kind: GradientKind) -> Dtype:
        return real_dtype(self.dtype) if kind in ("real", "accumulated") else self.dtype
