"""Every loss with all of its operands, beside its formula, for tests that hold for them all."""

import os
import subprocess
import sys
import textwrap
from functools import partial
from pathlib import Path

import oracle
import torch
import torch.distributed as dist
from linear_oracle import assert_near, in_float64
from torch.nn import functional as F

import lossrt.torch
from lossrt.torch import distributed

SCORES = {"softcap": 4.0, "logit_scale": 0.75}
ENTROPY = SCORES | {"label_smoothing": 0.25, "z_loss": 0.125, "normalizer": 8.0}
#: A value for each numeric option. Half of it is valid too.
CASES = {
    "cross_entropy": ENTROPY | {"ignore_index": 2},
    "soft_cross_entropy": ENTROPY,
    "token_logprobs": SCORES | {"ignore_index": 2},
    "linear_cross_entropy": ENTROPY | {"ignore_index": 2},
    "sharded_cross_entropy": ENTROPY,
    "sharded_linear_cross_entropy": ENTROPY,
    "forward_kl": {"temperature": 1.5},
    "reverse_kl": {"temperature": 1.5},
    "jensen_shannon": {"temperature": 1.5, "beta": 0.25},
    "smooth_l1_loss": {"beta": 1.5},
    "huber_loss": {"delta": 1.5},
    "binary_cross_entropy_with_logits": {},
    "sigmoid_focal_loss": {"alpha": 0.5, "gamma": 3.0},
}
DIVERGENCES = ["forward_kl", "reverse_kl", "jensen_shannon"]
UNSHARDED = [name for name in CASES if "sharded" not in name]
EARLY, OVERWRITE = {"gradient_in_forward": True}, {"overwrite_logits": True}
#: When and where a gradient is computed.
ROUTES = [{}, EARLY, OVERWRITE, EARLY | OVERWRITE]


def cross_entropy(input, target, weight, **options):
    return oracle.cross_entropy(input, target, class_weights=weight, **options)


FORMULAS = {
    "cross_entropy": cross_entropy,
    "soft_cross_entropy": cross_entropy,
    "token_logprobs": oracle.token_logprobs,
    "linear_cross_entropy": oracle.linear_cross_entropy,
    "sharded_cross_entropy": oracle.cross_entropy,
    "sharded_linear_cross_entropy": oracle.linear_cross_entropy,
    **{name: partial(oracle.divergence, name) for name in DIVERGENCES},
    "smooth_l1_loss": partial(oracle.pointwise, partial(F.smooth_l1_loss, reduction="none")),
    "huber_loss": partial(oracle.pointwise, partial(F.huber_loss, reduction="none")),
    "binary_cross_entropy_with_logits": partial(oracle.pointwise, oracle.binary_cross_entropy),
    "sigmoid_focal_loss": lambda inputs, targets, reduction="none", **rest: oracle.pointwise(
        oracle.focal_loss, inputs, targets, reduction=reduction, **rest
    ),
}


def total(function):
    """One number that depends on every output."""

    def summed(**arguments):
        outputs = function(**arguments)
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        return sum(each.sum() / (1 + position) for position, each in enumerate(outputs))

    return summed


class Case:
    """`ours` and `exact` take `operands` and options as keywords. The first operand is `input`."""

    def __init__(self, name, device, rows=6, classes=11, features=4, dtype=torch.float32):
        def values(*shape):
            return (torch.rand(shape, device=device) * 0.8 + 0.1).to(dtype)

        x, indices = 8 * values(rows, classes) - 4, torch.arange(rows, device=device)
        weights = {"row_weights": values(rows) * (indices != 3)}
        labels = {"target": indices, "class_weights": values(classes)} | weights
        self.name, self.numbers, self.overwrite = name, CASES[name], "overwrite_logits"
        if "linear" in name:
            operands = {"hidden": values(rows, features), "weight": values(classes, features) - 0.5}
            operands |= {"bias": values(classes)} | labels
            self.overwrite = None
        elif "sharded" in name:
            operands = {"logits": x} | labels
        elif "cross_entropy" in name and "binary" not in name:
            target = values(rows, classes) if "soft" in name else indices
            operands = {"input": x, "target": target, "weight": values(classes)} | weights
        elif name == "token_logprobs":
            operands = {"logits": x, "tokens": indices, "mask": indices != 3}
        elif "temperature" in self.numbers:
            operands = {
                "logits": x,
                "teacher": 5 * values(*x.shape),
                "mask": indices != 1,
            } | weights
        else:
            s, self.overwrite = "s" * ("focal" in name), "overwrite_input"
            operands = {f"input{s}": x, f"target{s}": values(*x.shape), "weight": values(*x.shape)}
            operands |= {"pos_weight": values(classes)} if "binary" in name else {}
        self.first = next(iter(operands))
        self.input = operands[self.first].detach().requires_grad_()
        self.operands = operands | {self.first: self.input}

        function = getattr(
            distributed if "sharded" in name else lossrt.torch,
            name.removeprefix("soft_").removeprefix("sharded_"),
        )
        if "sharded" in name:
            if not dist.is_initialized():
                os.environ["GLOO_SOCKET_IFNAME"] = "lo"
                dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
            function = partial(function, shard=distributed.Shard([classes]))
        if name == "token_logprobs":
            function = partial(function, return_entropy=True)
        self.function, self.formula = function, FORMULAS[name]
        self.ours, self.exact = total(self.function), total(self.formula)

    def run(self, function, between=lambda: None, **changes):
        """The loss, and the gradient of all that requires one. `exact` runs in float64."""
        given = self.operands | changes
        if function is self.exact:
            given = {k: in_float64(v) if torch.is_tensor(v) else v for k, v in given.items()}
        loss = function(**given)
        between()
        variables = [each for each in given.values() if getattr(each, "requires_grad", False)]
        return loss.detach(), *torch.autograd.grad(loss, variables)

    def assert_agrees(self, function=None, **changes):
        assert_near(self.run(function or self.ours, **changes), self.run(self.exact, **changes))

    def assert_elements_agree(self, function, **options):
        """Stricter than `assert_agrees`, for one output and the input's gradient. Returns those."""

        def by_position(each):
            return lambda input, **others: each(**{self.first: input}, **others)

        others = {name: each for name, each in self.operands.items() if name != self.first}
        pair = map(by_position, (function, self.formula))
        return oracle.assert_agrees(*pair, self.input, **others | options)

    def of_input(self, **options):
        return lambda input: self.ours(**self.operands | {self.first: input}, **options)


def namesakes(name):
    return getattr(lossrt.torch, name), getattr(F, name)


def halved(numbers):
    return {name: type(value)(value / 2) for name, value in numbers.items()}


def freed(tensor, bytes_left=0):
    """A copy that lies far into a flat buffer, of which little or nothing is left."""
    flat = tensor.new_zeros(4096 + tensor.numel())
    view = flat[4096:].view(tensor.shape).requires_grad_(tensor.requires_grad)
    flat.untyped_storage().resize_(bytes_left)
    return view


def in_fresh_process(script, **environment):
    command = [sys.executable, "-c", textwrap.dedent(script)]
    return subprocess.check_output(
        command, env=os.environ | environment, cwd=Path(__file__).parent, text=True
    )
