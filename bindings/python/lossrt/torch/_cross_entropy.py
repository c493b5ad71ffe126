"""Maps cross entropy on PyTorch's [N, C, ...] tensors, with any strides, onto the ABI."""

import dataclasses
from typing import Any, NamedTuple

import torch

from lossrt._cross_entropy import CrossEntropy
from lossrt._plan import Preference
from lossrt._vocabulary import Pass, TargetKind
from lossrt.torch._forms import Form, Group, bucket, dtype_word, real_dtype
from lossrt.torch._loss import Arrangement, Loss, require_shape

_INDEX_KINDS: dict[torch.dtype, TargetKind] = {
    torch.int64: "i64",
    torch.int32: "i32",
    torch.uint8: "u8",
}


class Options(NamedTuple):
    reduction: str
    real_loss: bool
    ignore_index: int
    label_smoothing: float
    z_loss: float
    softcap: float
    logit_scale: float
    empty_mean: str
    invalid_target: str
    has_entropy: bool
    batch_invariant: bool
    allow_compile: bool


class _Folding(NamedTuple):
    """One way to see the logits as [batches, rows, classes] or [batches, classes, rows]."""

    batches: Group
    rows: Group
    classes: Group
    classes_last: bool

    def strides(self, form: Form) -> dict[str, int] | None:
        """Of a tensor that has a value for each class, if it folds this way."""
        inner = (self.rows, self.classes) if self.classes_last else (self.classes, self.rows)
        strides = form.fold_lines((self.batches, *inner))
        line = "row" if self.classes_last else "class"
        return None if strides is None else {"batch": strides[0], line: strides[1]}

    def index_strides(self, form: Form) -> dict[str, int] | None:
        strides = form.fold((_per_row_axes(self.batches), _per_row_axes(self.rows)))
        return None if strides is None else {"batch": strides[0], "row": strides[1]}


def _per_row_axes(axes: Group) -> list[int]:
    """The same axes in a tensor that lacks the class axis."""
    return [axis - 1 if axis > 1 else axis for axis in axes]


def _foldings(dense: Form, class_axis: int) -> list[_Folding]:
    """Those that suit the order of the axes in memory. The dense form folds in each of them."""
    order = dense.order()
    if class_axis in order[:-1]:
        place = order.index(class_axis)
        return [_Folding(order[:place], order[place + 1 :], [class_axis], classes_last=False)]
    axes = [axis for axis in order if axis != class_axis]
    classes = order[len(axes) :]
    return [_Folding(axes[:i], axes[i:], classes, classes_last=True) for i in range(len(axes) + 1)]


def index_kind(dtype: torch.dtype) -> TargetKind:
    if dtype not in _INDEX_KINDS:
        raise TypeError(f"target is {dtype}; class indices must be int64, int32 or uint8")
    return _INDEX_KINDS[dtype]


def _target_kind(options: Options, logits: Form, targets: Form) -> TargetKind:
    if targets.dtype.is_floating_point:
        require_shape("a target of probabilities", targets, logits.shape)
        if options.ignore_index >= 0:
            raise ValueError("ignore_index needs a target of class indices")
        return "soft"
    kind = index_kind(targets.dtype)
    if len(logits.shape) > 1 or targets.shape != (1,):
        require_shape("a target of class indices", targets, _per_row_shape(logits.shape))
    return kind


def _per_row_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (*shape[:1], *shape[2:]) if len(shape) > 1 else ()


def _arrange(options: Options, pass_: Pass, overwrite: bool, given: dict[str, Form]) -> Arrangement:
    logits, targets = given["logits"], given["targets"]
    if not logits.shape:
        raise ValueError("the input is a scalar; it must have an axis of classes")
    class_axis = min(1, len(logits.shape) - 1)
    dtype = dtype_word(logits.dtype)
    kind = _target_kind(options, logits, targets)
    target_strides = _Folding.strides if kind == "soft" else _Folding.index_strides

    dense = logits.dense()
    folding = max(
        _foldings(dense, class_axis),
        key=lambda each: (bool(each.strides(logits)), bool(target_strides(each, targets))),
    )
    shape = _per_row_shape(logits.shape)
    real = real_dtype(logits.dtype)
    per_row = dense.packed(shape, real, _per_row_axes([*folding.batches, *folding.rows]))
    if not folding.strides(logits):
        logits = dense
    if kind == "soft":
        targets = targets._replace(dtype=logits.dtype) if folding.strides(targets) else dense
    elif not folding.index_strides(targets):
        targets = per_row._replace(dtype=targets.dtype)
    gradient = logits if overwrite else dense

    batches = dense.extent(folding.batches)
    rows = 0 if 0 in shape else dense.extent(folding.rows)
    classes = logits.shape[class_axis]
    values: dict[str, Any] = {"batches": batches, "rows": rows}
    for name, strides in (
        ("logits", folding.strides(logits)),
        ("targets", target_strides(folding, targets)),
        ("gradient", folding.strides(gradient)),
    ):
        assert strides is not None
        values |= {f"{name}_{axis}_stride": stride for axis, stride in strides.items()}

    forms = {"logits": logits, "targets": targets, "gradient": gradient}
    forms["class_weights"] = dense.packed((classes,), real)
    forms |= dict.fromkeys(("row_weights", "entropy", "upstream_entropy"), per_row)

    settings = options._asdict()
    preference = Preference(
        batch_invariant=settings.pop("batch_invariant"), allow_compile=settings.pop("allow_compile")
    )
    descriptor = CrossEntropy(
        batches=bucket(batches),
        rows=bucket(rows),
        classes=classes,
        pass_=pass_,
        dtype=dtype,
        target_kind=kind,
        layout="classes_last" if folding.classes_last else "classes_middle",
        loss_type="real" if settings.pop("real_loss") else "input",
        has_normalizer="normalizer" in given,
        has_class_weights="class_weights" in given,
        **settings,
    )
    arrangement = Arrangement(descriptor, values, forms, preference)
    arrangement.add_row_reduction(given, options, per_row, dense.dtype)
    return arrangement


def _empty_outputs(options: Options, logits: torch.Tensor) -> list[torch.Tensor]:
    shape = _per_row_shape(logits.shape)
    real = real_dtype(logits.dtype)
    loss = logits.new_empty(
        shape if options.reduction == "none" else (),
        dtype=real if options.real_loss else logits.dtype,
    )
    return [loss, logits.new_empty(shape, dtype=real)] if options.has_entropy else [loss]


CROSS_ENTROPY = Loss(
    name="cross_entropy",
    options=Options,
    operands=("logits", "targets", "class_weights", "row_weights", "normalizer"),
    outputs={"loss": "upstream"},
    arrange=_arrange,
    empty_outputs=_empty_outputs,
)
CROSS_ENTROPY_AND_ENTROPY = dataclasses.replace(
    CROSS_ENTROPY,
    name="cross_entropy_and_entropy",
    outputs={"loss": "upstream", "entropy": "upstream_entropy"},
)
