"""Maps a pointwise loss on tensors of one shape, with any strides, onto the ABI."""

from typing import Any, NamedTuple

import torch

from lossrt._pointwise import Pointwise
from lossrt._vocabulary import Pass
from lossrt.torch._forms import Form, bucket, dtype_word, real_dtype
from lossrt.torch._loss import Arrangement, Loss, require_shape


class Options(NamedTuple):
    loss: str
    reduction: str
    real_loss: bool
    beta: float
    empty_mean: str


def _arrange(options: Options, pass_: Pass, overwrite: bool, given: dict[str, Form]) -> Arrangement:
    input, targets = given["input"], given["targets"]
    dtype = dtype_word(input.dtype)
    require_shape("target", targets, input.shape)

    dense = input.dense()
    order = dense.order()
    groups = max(
        (((), order[:i], order[i:]) for i in range(max(len(order), 1))),
        key=lambda each: bool(input.fold_lines(each)) + bool(targets.fold_lines(each)),
    )
    forms = {
        "input": input if input.fold_lines(groups) else dense,
        "targets": targets._replace(dtype=input.dtype) if targets.fold_lines(groups) else dense,
    }
    forms["gradient"] = forms["input"] if overwrite else dense

    rows = dense.extent(groups[1])
    columns = 0 if 0 in dense.shape else dense.extent(groups[2])
    values: dict[str, Any] = {"rows": rows, "columns": columns}
    for name, form in forms.items():
        values[f"{name}_row_stride"] = form.strides[groups[1][-1]] if groups[1] else 0

    settings = options._asdict()
    descriptor = Pointwise(
        rows=bucket(rows),
        columns=bucket(columns),
        pass_=pass_,
        dtype=dtype,
        loss_type="real" if settings.pop("real_loss") else "input",
        has_normalizer="normalizer" in given,
        **settings,
    )
    arrangement = Arrangement(descriptor, values, forms)
    loss = dense if options.reduction == "none" else dense.packed((), dense.dtype)
    arrangement.add_reduction(given, loss._replace(dtype=_loss_dtype(options, input.dtype)))
    return arrangement


def _loss_dtype(options: Options, dtype: torch.dtype) -> torch.dtype:
    return real_dtype(dtype) if options.real_loss else dtype


def _empty_outputs(options: Options, input: torch.Tensor) -> list[torch.Tensor]:
    dtype = _loss_dtype(options, input.dtype)
    if options.reduction == "none":
        return [torch.empty_like(input, dtype=dtype)]
    return [input.new_empty((), dtype=dtype)]


POINTWISE = Loss(
    name="pointwise",
    options=Options,
    operands=("input", "targets", "normalizer"),
    outputs={"loss": "upstream"},
    arrange=_arrange,
    empty_outputs=_empty_outputs,
    differentiates_targets=True,
)
