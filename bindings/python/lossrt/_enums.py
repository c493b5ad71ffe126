# Generated from lossrt.h by `make mirrors`. Do not edit.
"""The enums, as words."""

from typing import Literal

Backend = Literal["host", "cuda"]
DivergenceLoss = Literal["forward_kl", "reverse_kl", "jensen_shannon"]
Dtype = Literal["f16", "bf16", "f32", "f64"]
ElementType = Literal["f16", "bf16", "f32", "f64", "i64", "i32", "u8", "bytes"]
EmptyMean = Literal["nan", "zero"]
GradientKind = Literal["none", "input", "real", "accumulated"]
InvalidTarget = Literal["report", "ignore", "top"]
Layout = Literal["classes_last", "classes_middle"]
Loss = Literal[
    "none",
    "cross_entropy",
    "linear_cross_entropy",
    "smooth_l1",
    "huber",
    "mse",
    "l1",
    "bce_with_logits",
    "sigmoid_focal",
    "forward_kl",
    "reverse_kl",
    "jensen_shannon",
]
OperandUsage = Literal["refused", "optional", "required"]
Origin = Literal["precompiled", "ptx", "compiled"]
Pass = Literal["forward", "backward", "fused"]
PointwiseLoss = Literal["smooth_l1", "huber", "mse", "l1", "bce_with_logits", "sigmoid_focal"]
Reduction = Literal["none", "mean", "sum"]
TargetKind = Literal["i64", "i32", "u8", "soft"]
ValueType = Literal["real", "input"]

# For each field that holds an enum, its words and their values.
WORDS = {
    "accumulator_dtype": {"f16": 1, "bf16": 2, "f32": 3, "f64": 4},
    "arithmetic_dtype": {"f16": 1, "bf16": 2, "f32": 3, "f64": 4},
    "backend": {"host": 0, "cuda": 1},
    "bias_gradient_kind": {"none": 0, "input": 1, "real": 2, "accumulated": 3},
    "dtype": {"f16": 1, "bf16": 2, "f32": 3, "f64": 4},
    "element_type": {
        "f16": 1,
        "bf16": 2,
        "f32": 3,
        "f64": 4,
        "i64": 16,
        "i32": 17,
        "u8": 18,
        "bytes": 19,
    },
    "empty_mean": {"nan": 0, "zero": 1},
    "hidden_gradient_kind": {"none": 0, "input": 1, "real": 2, "accumulated": 3},
    "invalid_target": {"report": 0, "ignore": 1, "top": 2},
    "layout": {"classes_last": 0, "classes_middle": 1},
    "logits_type": {"real": 0, "input": 1},
    "loss": {
        "none": 0,
        "cross_entropy": 1,
        "linear_cross_entropy": 2,
        "smooth_l1": 100,
        "huber": 101,
        "mse": 102,
        "l1": 103,
        "bce_with_logits": 104,
        "sigmoid_focal": 105,
        "forward_kl": 200,
        "reverse_kl": 201,
        "jensen_shannon": 202,
    },
    "loss_type": {"real": 0, "input": 1},
    "origin": {"precompiled": 0, "ptx": 1, "compiled": 2},
    "pass": {"forward": 0, "backward": 1, "fused": 2},
    "reduction": {"none": 0, "mean": 1, "sum": 2},
    "target_kind": {"i64": 0, "i32": 1, "u8": 2, "soft": 3},
    "usage": {"refused": 0, "optional": 1, "required": 2},
    "weight_gradient_kind": {"none": 0, "input": 1, "real": 2, "accumulated": 3},
    "weights_type": {"real": 0, "input": 1},
}
