"""The ABI's enums as words."""

from collections.abc import Mapping
from typing import Any, Literal, get_args

# Each lists its words in the order of their values in lossrt.h.
Backend = Literal["host", "cuda"]
DivergenceLoss = Literal["forward_kl", "reverse_kl", "jensen_shannon"]
Dtype = Literal["f16", "bf16", "f32", "f64"]
EmptyMean = Literal["nan", "zero"]
GradientKind = Literal["none", "input", "real", "accumulated"]
InvalidTarget = Literal["report", "ignore", "top"]
Layout = Literal["classes_last", "classes_middle"]
Origin = Literal["precompiled", "ptx", "compiled"]
Pass = Literal["forward", "backward", "fused"]
PointwiseLoss = Literal["smooth_l1", "huber", "mse", "l1", "bce_with_logits", "sigmoid_focal"]
Reduction = Literal["none", "mean", "sum"]
TargetKind = Literal["i64", "i32", "u8", "soft"]
ValueType = Literal["real", "input"]


def _numbered(words: object, first: int = 0) -> dict[str, int]:
    return {word: value for value, word in enumerate(get_args(words), first)}


_ENUMS = {
    "accumulator_dtype": _numbered(Dtype, 1),
    "arithmetic_dtype": _numbered(Dtype, 1),
    "backend": _numbered(Backend),
    "bias_gradient_kind": _numbered(GradientKind),
    "dtype": _numbered(Dtype, 1),
    "empty_mean": _numbered(EmptyMean),
    "hidden_gradient_kind": _numbered(GradientKind),
    "invalid_target": _numbered(InvalidTarget),
    "layout": _numbered(Layout),
    "logits_type": _numbered(ValueType),
    "loss": _numbered(PointwiseLoss, 100) | _numbered(DivergenceLoss, 200),
    "loss_type": _numbered(ValueType),
    "origin": _numbered(Origin),
    "pass": _numbered(Pass),
    "reduction": _numbered(Reduction),
    "target_kind": _numbered(TargetKind),
    "weight_gradient_kind": _numbered(GradientKind),
    "weights_type": _numbered(ValueType),
}


def encode(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """A struct's fields, from the attributes of the dataclass that stands for it."""
    fields = {name.rstrip("_"): value for name, value in attributes.items()}
    for name in fields.keys() & _ENUMS.keys():
        if fields[name] not in _ENUMS[name]:
            words = ", ".join(map(repr, _ENUMS[name]))
            raise ValueError(f"{name} is {fields[name]!r}; it must be one of {words}")
        fields[name] = _ENUMS[name][fields[name]]
    return fields


def decode(fields: Mapping[str, Any]) -> dict[str, Any]:
    """A struct's fields with words for enums, or None for a value that has no word."""
    attributes = dict(fields)
    for name in fields.keys() & _ENUMS.keys():
        attributes[name] = {value: word for word, value in _ENUMS[name].items()}.get(fields[name])
    return attributes


def real_dtype(dtype: Dtype) -> Dtype:
    return "f64" if dtype == "f64" else "f32"


def value_dtype(dtype: Dtype, value_type: ValueType) -> Dtype:
    return dtype if value_type == "input" else real_dtype(dtype)
