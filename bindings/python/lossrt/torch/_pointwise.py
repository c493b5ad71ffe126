"""Maps a pointwise loss on tensors of one shape, with any strides, onto the ABI."""

import math
from typing import Any, NamedTuple

import torch

from lossrt._pointwise import Pointwise
from lossrt._vocabulary import Pass
from lossrt.torch._forms import Form, Group, bucket, dtype_word, real_dtype
from lossrt.torch._loss import Arrangement, Loss, require_shape

_REGRESSION_LOSSES = ("smooth_l1", "huber", "mse", "l1")


class Options(NamedTuple):
    loss: str
    reduction: str
    real_loss: bool
    empty_mean: str
    beta: float = Pointwise.beta
    delta: float = Pointwise.delta
    alpha: float = Pointwise.alpha
    gamma: float = Pointwise.gamma


class _Folding(NamedTuple):
    """One way to see the tensors as [rows, columns]."""

    rows: Group
    columns: Group

    def is_one_row(self, form: Form) -> bool:
        return not any(form.strides[axis] for axis in self.rows)

    def forms(self, given: dict[str, Form], dense: Form) -> dict[str, Form]:
        """What the operands must be like. pos_weights must be one row."""
        real = real_dtype(dense.dtype)

        def strided(form: Form, dtype: torch.dtype) -> Form:
            return (form if form.fold_lines(((), *self)) else dense)._replace(dtype=dtype)

        forms = {name: strided(given[name], dense.dtype) for name in ("input", "targets")}
        if weights := given.get("weights"):
            dtype = dense.dtype if weights.dtype == dense.dtype else real
            if self.rows and self.is_one_row(weights):
                forms["weights"] = dense.repeated(self.rows)._replace(dtype=dtype)
            else:
                forms["weights"] = strided(weights, dtype)
        if pos_weights := given.get("pos_weights"):
            axes = dense.order() if pos_weights.is_one_value() else self.rows
            forms["pos_weights"] = dense.repeated(axes)._replace(dtype=real)
        return forms


def _cheapest_folding(given: dict[str, Form], dense: Form) -> _Folding:
    def copied_elements(folding: _Folding) -> int:
        forms = folding.forms(given, dense).items()
        return sum(math.prod(f.stored_shape()) for name, f in forms if not given[name].serves_as(f))

    order = dense.order()
    foldings = [_Folding(order[:i], order[i:]) for i in range(max(len(order), 1))]
    if pos_weights := given.get("pos_weights"):
        foldings = [each for each in foldings if each.is_one_row(pos_weights)]
    return min(foldings, key=copied_elements)


def _arrange(options: Options, pass_: Pass, overwrite: bool, given: dict[str, Form]) -> Arrangement:
    input = given["input"]
    dtype = dtype_word(input.dtype)
    for name in given.keys() & {"targets", "weights", "pos_weights"}:
        require_shape(name, given[name], input.shape)

    dense = input.dense()
    folding = _cheapest_folding(given, dense)
    forms = folding.forms(given, dense)
    forms["gradient"] = forms["input"] if overwrite else dense

    rows = dense.extent(folding.rows)
    columns = 0 if 0 in dense.shape else dense.extent(folding.columns)
    values: dict[str, Any] = {"rows": rows, "columns": columns}
    if folding.rows:
        for name in forms.keys() - {"pos_weights"}:
            values[f"{name}_row_stride"] = forms[name].strides[folding.rows[-1]]
        values["broadcast_weights"] = values.get("weights_row_stride") == 0
    if pos_weights := given.get("pos_weights"):
        values["broadcast_pos_weights"] = columns > 0 and pos_weights.is_one_value()

    settings = options._asdict()
    weights = forms.get("weights")
    descriptor = Pointwise(
        rows=bucket(rows),
        columns=bucket(columns),
        pass_=pass_,
        dtype=dtype,
        loss_type="real" if settings.pop("real_loss") else "input",
        weights_type="input" if weights and weights.dtype == input.dtype else "real",
        has_normalizer="normalizer" in given,
        has_weights="weights" in given,
        has_pos_weights="pos_weights" in given,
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
    operands=("input", "targets", "weights", "pos_weights", "normalizer"),
    outputs={"loss": "upstream"},
    arrange=_arrange,
    empty_outputs=_empty_outputs,
    differentiates_targets=lambda options: options.loss in _REGRESSION_LOSSES,
)
