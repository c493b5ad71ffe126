"""Maps a divergence on [..., classes] tensors, with any strides, onto the ABI."""

from typing import Any, NamedTuple

import torch

from lossrt._divergence import Divergence
from lossrt._plan import Preference
from lossrt._vocabulary import Pass
from lossrt.torch._forms import Form, bucket, dtype_word, real_dtype
from lossrt.torch._loss import Arrangement, Loss, require_shape


class Options(NamedTuple):
    loss: str
    reduction: str
    real_loss: bool
    temperature: float
    beta: float
    empty_mean: str
    batch_invariant: bool


def _empty_gradient(logits: torch.Tensor) -> torch.Tensor:
    """Like the logits, unless their classes are not the innermost axis, which the ABI needs."""
    like = torch.empty_like(logits)
    return like if like.stride(-1) == 1 else logits.new_empty(logits.shape)


def _arrange(options: Options, pass_: Pass, overwrite: bool, given: dict[str, Form]) -> Arrangement:
    logits, teacher = given["logits"], given["teacher"]
    if not logits.shape:
        raise ValueError("the logits are a scalar; they must have an axis of classes")
    dtype = dtype_word(logits.dtype)
    require_shape("teacher", teacher, logits.shape)

    dense = logits.dense(_empty_gradient)
    order = dense.order()
    axes = [axis for axis in order if axis != len(dense.shape) - 1]
    groups = max(
        ((axes[:i], axes[i:], order[len(axes) :]) for i in range(len(axes) + 1)),
        key=lambda each: (bool(logits.fold_lines(each)), bool(teacher.fold_lines(each))),
    )
    forms = {
        name: given[name]._replace(dtype=dense.dtype) if given[name].fold_lines(groups) else dense
        for name in ("logits", "teacher")
    }
    forms["gradient"] = forms["logits"] if overwrite else dense

    shape = dense.shape[:-1]
    batches, rows = dense.extent(groups[0]), 0 if 0 in shape else dense.extent(groups[1])
    values: dict[str, Any] = {"batches": batches, "rows": rows}
    for name, form in forms.items():
        strides = form.fold_lines(groups)
        assert strides is not None
        values |= {f"{name}_batch_stride": strides[0], f"{name}_row_stride": strides[1]}
    per_row = dense.packed(shape, real_dtype(dense.dtype), axes)
    forms |= {"row_mask": per_row._replace(dtype=torch.bool), "row_weights": per_row}

    settings = options._asdict()
    preference = Preference(batch_invariant=settings.pop("batch_invariant"))
    descriptor = Divergence(
        batches=bucket(batches),
        rows=bucket(rows),
        classes=dense.shape[-1],
        pass_=pass_,
        dtype=dtype,
        loss_type="real" if settings.pop("real_loss") else "input",
        has_normalizer="normalizer" in given,
        has_row_mask="row_mask" in given,
        **settings,
    )
    arrangement = Arrangement(descriptor, values, forms, preference)
    arrangement.add_row_reduction(given, options, per_row, dense.dtype)
    return arrangement


def _empty_outputs(options: Options, logits: torch.Tensor) -> list[torch.Tensor]:
    shape = logits.shape[:-1] if options.reduction == "none" else ()
    return [logits.new_empty(shape, dtype=real_dtype(logits.dtype) if options.real_loss else None)]


DIVERGENCE = Loss(
    name="divergence",
    options=Options,
    operands=("logits", "teacher", "row_mask", "row_weights", "normalizer"),
    outputs={"loss": "upstream"},
    arrange=_arrange,
    empty_outputs=_empty_outputs,
    empty_gradient=_empty_gradient,
)
