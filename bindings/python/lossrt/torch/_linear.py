"""Runs a pass of linear cross entropy, on all classes or on a shard of them."""

import sys
from collections.abc import Iterator
from typing import ClassVar

import torch
from torch import Tensor

from lossrt import _core
from lossrt._core import Role
from lossrt.torch._arguments import require_shape
from lossrt.torch._cross_entropy import OPTIONS, ROW_INPUTS
from lossrt.torch._loss import Loss, Options, Results, Tensors, contract_
from lossrt.torch._rows import ROW_OUTPUTS
from lossrt.torch._tensors import intact, real_dtype

LAYER = ("hidden", "weight", "bias")
NO_BOUND = -sys.maxsize


class LinearCrossEntropy(Loss):
    """A call gives each gradient the kind that it would have; a pass drops those not wanted."""

    name = "linear_cross_entropy"
    family = _core.linear_cross_entropy
    keeps_row_order = True
    options = (
        OPTIONS
        | {"dtype": "f32", "logits_type": "input", "max_workspace_bytes": sys.maxsize}
        | {"max_kept_rows": NO_BOUND, "weight_sum_type": "real"}
        | {f"{name}_gradient_kind": "input" for name in LAYER}
    )
    inputs = (
        {"hidden": Role.ELEMENTS}
        | dict.fromkeys(("weight", "bias", "class_weights"), Role.ITS_OWN_SHAPE)
        | ROW_INPUTS
    )
    outputs = ("loss", *ROW_OUTPUTS)
    gradients: ClassVar = {name: f"{name}_gradient" for name in (*LAYER, "logit_scale")}
    fused_gradients = frozenset(gradients.values())
    has_costly_backward = True

    def empty(self, name: str, options: Options, inputs: Tensors) -> Tensor:
        if (kind := options.get(f"{name}_kind")) is None:
            return super().empty(name, options, inputs)
        tensor = inputs[name.removesuffix("_gradient")]
        return tensor.new_empty(
            tensor.shape, dtype=real_dtype(tensor.dtype) if kind == "real" else None
        )

    def run(self, pass_: str, options: Options, inputs: Tensors, results: Results) -> None:
        inputs, shard = dict(inputs), options.get("shard")
        accumulator = inputs.pop("accumulator", None)
        _check_shapes(inputs, options)
        fields = shard._fields(options) if shard else options | {"classes": len(inputs["weight"])}
        # The logits are linear in these, so their unrounded gradients give the scale's.
        scaled: list[str] = [
            name
            for name in ("hidden", "bias")
            if name in inputs and "logit_scale_gradient" in results
        ]
        results.pop("logit_scale_gradient", None)
        for name in scaled:
            fields[f"{name}_gradient_kind"], results[f"{name}_gradient"] = "real", None
        accumulates = (
            pass_ == "backward" and accumulator is not None and "weight_gradient" in results
        )
        if accumulates:
            require_shape("weight_gradient", accumulator, inputs["weight"].shape)
            fields["weight_gradient_kind"], results["weight_gradient"] = "accumulated", accumulator
        for name in LAYER:
            if (gradient := f"{name}_gradient") not in results:
                fields[f"{gradient}_kind"] = "none"
            elif results[gradient] is None:
                results[gradient] = self.empty(gradient, fields, inputs)
                if shard and name != "hidden":
                    results[gradient][shard.classes :].zero_()

        of_run = _plan_for_bound(fields)

        def steps(plan: _core.Plan) -> Iterator[dict[str, int]]:
            for step in shard._steps(inputs["hidden"], {}, plan) if shard else [{}]:
                yield step | of_run

        self.launch(pass_, fields, inputs, results, steps)
        if accumulates:
            torch.autograd.graph.increment_version(results["weight_gradient"])
            results["weight_gradient"] = None
        if scaled:
            slope = sum(
                contract_(results[f"{name}_gradient"].clone(), inputs[name]) for name in scaled
            )
            results["logit_scale_gradient"] = slope / options["logit_scale"]
        if pass_ == "backward":
            _sum_over_shards(options, results)

    def complete(
        self, options: Options, gradients: Results, accumulator: Tensor | None, were_early: bool
    ) -> None:
        if were_early:
            _sum_over_shards(options, gradients)
        if accumulator is not None and gradients.get("weight_gradient") is not None:
            intact("weight_gradient", accumulator).add_(gradients["weight_gradient"].detach())
            gradients["weight_gradient"] = None


def _plan_for_bound(fields: Options) -> dict[str, int]:
    """Rounds the descriptor's bound up, so that a few plans serve all; a run gets the exact one."""
    bound = fields.pop("max_kept_rows", NO_BOUND)
    if bound == NO_BOUND:
        return {}
    if not isinstance(bound, int) or bound < 0:
        raise ValueError(f"max_kept_rows is {bound}; it must be an integer that is not negative")
    bound = min(max(bound, 1), 1 << 62)  # 0 would mean no bound, and more could round past int64.
    step = 1 << max(bound.bit_length() - 4, 4)
    fields["max_kept_rows"] = -(-bound // step) * step
    return {"max_kept_rows": bound}


def _sum_over_shards(options: Options, gradients: Results) -> None:
    for name in ("hidden_gradient", "logit_scale_gradient"):
        if name in gradients and "shard" in options:
            options["shard"]._all_reduce(gradients[name])


def _check_shapes(inputs: Tensors, options: Options) -> None:
    """In each pass, since a parameter's data may be swapped between them."""
    hidden, weight, shard = inputs["hidden"], inputs["weight"], options.get("shard")
    if weight.dim() != 2 or hidden.shape[-1:] != weight.shape[1:]:
        raise ValueError(
            f"hidden has shape {tuple(hidden.shape)} and weight {tuple(weight.shape)}; "
            "they must be [..., features] and [classes, features]"
        )
    require_shape("bias", inputs.get("bias"), weight.shape[:1])
    classes = shard.total_classes if shard else len(weight)
    require_shape("class_weights", inputs.get("class_weights"), (classes,))
    if shard:
        shard._require_room("weight", len(weight))
