"""Checks and times the forward and backward pass of a linear layer with cross entropy."""

import functools
import importlib
import itertools
import math
import statistics
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from comparison import Result
from measure import DTYPES, device_times_us, require_near, time_on_host_us
from torch import Tensor, cuda
from torch.nn import functional

Loss = Callable[[Tensor, Tensor, Tensor], Tensor]

SAMPLES = 512  # of each gradient's rows
# Under its power cap, a GPU's clock swings for much of this about the one that a load allows.
BLOCK_MS = 1000
ALTERNATING_MS = 250
MIB = 1 << 20


class Shape(NamedTuple):
    rows: int
    features: int
    classes: int
    dtype: str = "bf16"


class Problem:
    """Inputs whose logits have deviation 3, and a sample of their results in float32."""

    def __init__(self, shape: Shape, device: str) -> None:
        torch.manual_seed(0)
        like: dict[str, Any] = {"dtype": DTYPES[shape.dtype], "device": device}
        self.hidden = torch.randn(shape.rows, shape.features, **like)
        self.weight = torch.randn(shape.classes, shape.features, **like)
        self.weight *= 3 / shape.features**0.5
        self.targets = torch.randint(shape.classes, (shape.rows,), device=device)
        self.rows, self.classes = (
            torch.linspace(0, count - 1, SAMPLES, device=device).long()
            for count in (shape.rows, shape.classes)
        )
        lse = torch.cat(
            [(part @ self.weight.T).float().logsumexp(1) for part in torch.split(self.hidden, 2048)]
        )

        def slopes(rows: Tensor | slice, classes: Tensor) -> Tensor:
            logits = (self.hidden[rows] @ self.weight[classes].T).float()
            is_target = self.targets[rows, None] == classes
            return ((logits - lse[rows, None]).exp() - is_target.float()) / shape.rows

        every_class = torch.arange(shape.classes, device=device)
        self.expected = (
            (lse - (self.hidden * self.weight[self.targets]).float().sum(1)).mean(),
            slopes(self.rows, every_class) @ self.weight.float(),
            slopes(slice(None), self.classes).T @ self.hidden.float(),
        )

    def require_correct(self, loss: Tensor, of_hidden: Tensor, of_weight: Tensor) -> None:
        require_near("loss", loss, self.expected[0])
        require_near("hidden gradient", of_hidden[self.rows], self.expected[1])
        require_near("weight gradient", of_weight[self.classes], self.expected[2])


def sustained_ms(call: Callable[[], object], device: str) -> float:
    """The mean over the last three quarters of a block of calls with no pause between them."""
    if device != "cuda":
        return time_on_host_us(call) / 1e3
    count = 1 + int(1e3 * BLOCK_MS / device_times_us(call, 1)[0])
    return statistics.mean(device_times_us(call, count)[count // 4 :]) / 1e3


def alternating_ratio(
    call: Callable[[], object], other: Callable[[], object], pair_ms: float, device: str
) -> float:
    """Of single calls in turn, which share one clock."""
    if device != "cuda":
        return time_on_host_us(call) / time_on_host_us(other)
    calls = itertools.cycle((other, call))
    times = device_times_us(lambda: next(calls)(), 2 * math.ceil(ALTERNATING_MS / pair_ms))
    return statistics.median(times[1::2]) / statistics.median(times[::2])


def bare_products(problem: Problem) -> Callable[[], object]:
    # Without the last few of an odd vocabulary, which would put PyTorch on a slow path.
    hidden, weight = problem.hidden, problem.weight[: len(problem.weight) // 8 * 8]
    logits = hidden.new_empty(len(hidden), len(weight))
    of_hidden, of_weight = torch.empty_like(hidden), torch.empty_like(weight)
    # A product's power, and so its clock, depends on its values. These are like a real gradient's.
    of_logits = torch.empty_like(logits)
    for rows, part in zip(torch.split(hidden, 2048), torch.split(of_logits, 2048), strict=True):
        torch.div((rows @ weight.T).softmax(1), len(hidden), out=part)

    def call() -> None:
        torch.mm(hidden, weight.T, out=logits)
        torch.mm(of_logits, weight, out=of_hidden)
        torch.mm(of_logits.T, hidden, out=of_weight)

    call()
    return call


def measure_lossrt(shape: Shape, caps_mib: list[int], runners_up: int, device: str) -> Result:
    """The bare products' time, and each SKU's with the caps under which it is chosen."""
    import lossrt  # here, so that the peers' processes do without it

    context = lossrt.Context.cuda() if device == "cuda" else lossrt.Context.host()
    fields: dict[str, Any] = shape._asdict()
    descriptor = lossrt.LinearCrossEntropy(
        **fields, pass_="fused", hidden_gradient_kind="input", weight_gradient_kind="input"
    )
    results: dict[str, Result] = {}
    for cap in (None, *caps_mib):
        preference = lossrt.Preference(max_workspace_bytes=cap and cap * MIB)
        try:
            skus = descriptor.candidates(context, preference)
        except lossrt.Error:
            if cap is None:
                raise
            continue  # the cap is too small
        for sku in skus[: 1 + runners_up]:
            results.setdefault(sku, {"sku": sku, "caps_mib": []})
        results[skus[0]]["caps_mib"].append(cap)

    problem = Problem(shape, device)
    plans = [descriptor.select(context, lossrt.Preference(sku=sku)) for sku in results]
    most = max(plan.workspace_bytes for plan in plans)
    workspace = torch.empty(most, dtype=torch.uint8, device=device)
    loss = torch.empty((), device=device)
    outputs = (loss, torch.empty_like(problem.hidden), torch.empty_like(problem.weight))

    arguments: dict[str, Any] = {"hidden": problem.hidden, "weight": problem.weight, "loss": loss}
    arguments |= {"targets": problem.targets, "workspace": workspace}
    arguments |= {"hidden_gradient": outputs[1], "weight_gradient": outputs[2]}
    runs = [functools.partial(plan.run, **arguments) for plan in plans]
    for run in runs:
        for output in outputs:
            output.fill_(torch.nan)
        run()
        problem.require_correct(*outputs)
    products = bare_products(problem)
    sustained_ms(products, device)  # from idle, the clock overshoots both ways
    products_ms = [sustained_ms(products, device)]
    for plan, run in zip(plans, runs, strict=True):
        time_ms = sustained_ms(run, device)
        pair_ms = time_ms + products_ms[-1]
        alternating = alternating_ratio(run, products, pair_ms, device)
        products_ms.append(sustained_ms(products, device))
        results[plan.sku] |= {
            "time_ms": time_ms,
            "sustained": time_ms / statistics.mean(products_ms[-2:]),
            "alternating": alternating,
            "memory_mib": plan.workspace_bytes / MIB,
        }
    return {"products_ms": statistics.median(products_ms), "lossrt": list(results.values())}


def unfused(hidden: Tensor, weight: Tensor, targets: Tensor) -> Tensor:
    """As language models write it, with the loss in float32."""
    return functional.cross_entropy(functional.linear(hidden, weight).float(), targets)


def _imported(module: str, name: str) -> Callable[[], Loss]:
    return lambda: getattr(importlib.import_module(module), name)


PEERS: dict[str, Callable[[], Loss]] = {
    "torch_eager": lambda: unfused,
    "torch_compile": lambda: torch.compile(unfused, dynamic=False),
    "liger_kernel": _imported(
        "liger_kernel.transformers.functional", "liger_fused_linear_cross_entropy"
    ),
    "cut_cross_entropy": _imported("cut_cross_entropy", "linear_cross_entropy"),
}


def measure_peer(peer: str, shape: Shape, device: str, timed: bool) -> Result:
    loss_of, problem = PEERS[peer](), Problem(shape, device)

    def call() -> tuple[Tensor, ...]:
        hidden, weight = (x.detach().requires_grad_() for x in (problem.hidden, problem.weight))
        loss = loss_of(hidden, weight, problem.targets)
        return loss.detach(), *torch.autograd.grad(loss, (hidden, weight))

    problem.require_correct(*call())
    if not timed:
        return {}
    if device != "cuda":
        return {"time_ms": sustained_ms(call, device)}
    cuda.reset_peak_memory_stats()
    needed = cuda.memory_allocated() + problem.hidden.nbytes + problem.weight.nbytes
    time_ms = sustained_ms(call, device)
    return {"time_ms": time_ms, "memory_mib": (cuda.max_memory_allocated() - needed) / MIB}
