"""Checks and times implementations of a linear layer with cross entropy, through autograd."""

import functools
import itertools
import statistics
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from comparison import Result, attempt
from linear_implementations import MIB, PEERS, Loss, ours
from measure import DTYPES, device_times_us, require_near, time_on_host_us
from torch import Tensor, cuda

IGNORED = -100
ROUNDS, SETTLING_ROUNDS = 8, 3
REFERENCE_ROWS = 2048


class Case(NamedTuple):
    rows: int
    features: int
    classes: int
    dtype: str = "bf16"
    #: With 1 there is only the loss, and with 2 the weight is frozen.
    products: int = 3
    ignored: float = 0
    #: With "none", each row has an upstream gradient of its own.
    reduction: str = "mean"


class Problem:
    """Inputs whose logits have deviation 3."""

    def __init__(self, case: Case, device: str) -> None:
        torch.manual_seed(0)
        self.case, self.device = case, device
        like: dict[str, Any] = {"dtype": DTYPES[case.dtype], "device": device}
        self.hidden = torch.randn(case.rows, case.features, **like)
        self.weight = torch.randn(case.classes, case.features, **like).mul_(3 / case.features**0.5)
        self.targets = torch.randint(case.classes, (case.rows,), device=device)
        self.targets[torch.rand(case.rows, device=device) < case.ignored] = IGNORED
        self.upstream = torch.randn(case.rows if case.reduction == "none" else (), device=device)
        if case.reduction == "mean":
            self.upstream.fill_(1)

    def call(self, loss_of: Loss, is_peer: bool) -> list[Tensor]:
        """The loss and the gradients. A peer is given only the kept rows, which takes a wait."""
        hidden, weight, targets = self.hidden.detach(), self.weight.detach(), self.targets
        wanted = [each.requires_grad_() for each in (hidden, weight)[: self.case.products - 1]]
        if is_peer and self.case.ignored:
            (kept,) = (targets != IGNORED).nonzero(as_tuple=True)
            hidden, targets = hidden.index_select(0, kept), targets[kept]
        loss = loss_of(hidden, weight, targets, reduction=self.case.reduction)
        upstream = self.upstream.to(loss.dtype)
        return [loss.detach(), *(torch.autograd.grad(loss, wanted, upstream) if wanted else ())]

    @functools.cached_property
    def expected(self) -> list[Tensor]:
        """All in float32."""
        hidden, weight = (each.detach().float() for each in (self.hidden, self.weight))
        wanted = [each.requires_grad_() for each in (hidden, weight)[: self.case.products - 1]]
        count = (self.targets != IGNORED).sum() if self.case.reduction == "mean" else 1
        losses = []
        for start in range(0, self.case.rows, REFERENCE_ROWS):
            rows = slice(start, start + REFERENCE_ROWS)
            part = torch.nn.functional.cross_entropy(
                hidden[rows] @ weight.T, self.targets[rows], reduction="none"
            )
            if wanted:
                (part * self.upstream.expand(self.case.rows)[rows] / count).sum().backward()
            losses.append(part.detach())
        loss = torch.cat(losses).sum() / count if self.upstream.dim() == 0 else torch.cat(losses)
        return [loss, *(each.grad for each in wanted if each.grad is not None)]

    def check(self, call: Callable[[], list[Tensor]]) -> Result:
        """The gradients' errors, and the peak memory beyond the inputs and the results."""
        expected, on_gpu = self.expected, self.device == "cuda"
        call()
        if on_gpu:
            cuda.reset_peak_memory_stats()
        before = cuda.memory_allocated() if on_gpu else 0
        results = call()
        peak = cuda.max_memory_allocated() - sum(each.nbytes for each in results) if on_gpu else 0
        names = "loss", "hidden gradient", "weight gradient"
        errors = list(map(require_near, names, results, expected))
        return {"errors": errors[1:], "memory_mib": (peak - before) / MIB}

    def bare_products(self) -> Callable[[], object]:
        # Without the last few of an odd vocabulary, which would put PyTorch on a slow path.
        weight = self.weight[: len(self.weight) // 8 * 8]
        hidden = self.hidden[self.targets != IGNORED]
        logits = hidden @ weight.T
        # A product's power, and so its clock, depends on its values. These are like a gradient's.
        of_logits = torch.empty_like(logits)
        for part, out in zip(*(x.split(REFERENCE_ROWS) for x in (logits, of_logits)), strict=True):
            torch.div(part.softmax(1), len(hidden), out=out)
        products = [
            functools.partial(torch.mm, hidden, weight.T, out=logits),
            functools.partial(torch.mm, of_logits, weight),
            functools.partial(torch.mm, of_logits.T, hidden),
        ]
        return lambda: [product() for product in products[: self.case.products]]


def times_in_turns_ms(calls: list[Callable[[], object]], device: str) -> list[float]:
    """Under its power cap a GPU's clock follows the load, so only calls in turns share one."""
    if device != "cuda":
        return [time_on_host_us(call) / 1e3 for call in calls]
    turns = itertools.cycle(calls)
    times = device_times_us(lambda: next(turns)(), len(calls) * ROUNDS)
    timed = times[len(calls) * SETTLING_ROUNDS :]
    return [statistics.median(timed[i :: len(calls)]) / 1e3 for i in range(len(calls))]


def warm_peer(peer: str, case: Case, device: str, _timed: bool) -> Result:
    problem = Problem(case, device)
    for loss in PEERS[peer]().values():
        problem.call(loss, is_peer=True)
    return {}


def measure_case(
    case: Case, peers: list[str], caps: list[int], device: str, _timed: bool
) -> Result:
    """Each implementation's results by setting. One that fails has `error` or `unsupported`."""
    problem = Problem(case, device)
    results: dict[str, dict[str, Result]] = {}
    passed: list[tuple[Result, Callable[[], object]]] = []
    for name in ("lossrt", *peers):
        settings = ours(caps) if name == "lossrt" else attempt(PEERS[name])
        results[name] = {}
        for setting, loss in settings.items():
            if not callable(loss):
                results[name][""] = settings
                break
            call = functools.partial(problem.call, loss, name != "lossrt")
            result = results[name][setting] = attempt(problem.check, call)
            if "errors" in result:
                passed.append((result, call))
    products, all_ms = problem.bare_products(), []
    for result, timed_call in passed:
        products_ms, time_ms = times_in_turns_ms([products, timed_call], device)
        result["over_products"] = time_ms / products_ms
        all_ms.append(products_ms)
    return {"products_ms": statistics.median(all_ms), "results": results}
