"""Checks and times one peer on one workload, by the method of `lossrt bench`."""

import math
import statistics
import timeit
from collections.abc import Callable

import torch
import torch._inductor.config
from comparison import Result, UnsupportedError
from formulas import torch_loss
from implementations import IGNORE_INDEX, PEERS, Call
from torch import Tensor, cuda
from workloads import Workload

DTYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32, "f64": torch.float64}
ROTATED_BYTES = 200_000_000
MOST_SETS = 1024
REPLAY_US = 2_000
TOTAL_US = 120_000
REFERENCE_ELEMENTS = 1 << 26
# Peers round their logarithms and sums to 16 bits. This only proves that they do the same job.
TOLERANCE = 0.05


def make_inputs(workload: Workload, device: str) -> tuple[Tensor, Tensor]:
    inner = (workload.inner,) if workload.inner > 1 else ()
    shape = (workload.rows, workload.classes, *inner)
    inputs = torch.empty(shape, dtype=DTYPES[workload.dtype], device=device).normal_(0, 3)
    if workload.loss in ("bce_with_logits", "sigmoid_focal"):
        return inputs, torch.empty_like(inputs).uniform_()
    if workload.targets == "dense":
        return inputs, torch.empty_like(inputs).normal_(0, 3)
    if workload.targets == "soft":
        return inputs, torch.empty_like(inputs).uniform_(0, 2 / workload.classes)
    targets = torch.randint(workload.classes, (workload.rows, *inner), device=device)
    ignored = torch.rand(targets.shape, device=device) < workload.ignored
    return inputs, targets.masked_fill_(ignored, IGNORE_INDEX)


def reference(workload: Workload, inputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """The mean loss and the gradient of the first rows, from float32 arithmetic."""
    if workload.targets == "index":
        divisor = int((targets != IGNORE_INDEX).sum())
    else:
        by_row = workload.targets == "soft" or workload.is_divergence
        divisor = inputs.numel() // (workload.classes if by_row else 1)

    def share_of_mean(part: Tensor, part_targets: Tensor) -> Tensor:
        if part_targets.is_floating_point():
            part_targets = part_targets.float()
        return torch_loss(workload, True, "sum")(part, part_targets).double() / divisor

    step = max(1, REFERENCE_ELEMENTS // inputs[0].numel())
    parts = zip(torch.split(inputs, step), torch.split(targets, step), strict=True)
    loss = torch.stack([share_of_mean(part.float(), each) for part, each in parts]).sum().float()
    first = inputs[:step].float().detach().requires_grad_()
    return loss, torch.autograd.grad(share_of_mean(first, targets[:step]), first)[0]


def require_near(name: str, value: Tensor, expected: Tensor) -> float:
    error = float(torch.dist(value.float(), expected) / expected.square().sum().sqrt())
    if not error <= TOLERANCE:
        raise ArithmeticError(f"the {name} is off by {error:.2g} of its norm")
    return error


def require_correct(call: Call, loss: Tensor, gradient: Tensor) -> None:
    result, slopes, factor, loss_factor = call()
    require_near("loss", result * loss_factor, loss)
    if slopes is not None:
        require_near("gradient", slopes[: len(gradient)].float() * factor, gradient)


def device_times_us(enqueue: Callable[[], object], repeats: int) -> list[float]:
    events = [cuda.Event(enable_timing=True) for _ in range(repeats + 1)]
    events[0].record()
    for event in events[1:]:
        enqueue()
        event.record()
    cuda.synchronize()
    return [1e3 * events[i].elapsed_time(events[i + 1]) for i in range(repeats)]


def time_on_gpu_us(calls: list[Call]) -> float:
    # Capture needs whatever is lazy to have happened, on a stream other than the default one.
    side = cuda.Stream()
    cuda.synchronize()
    with cuda.stream(side):
        for call in calls[1:]:
            call()
        rough_us = device_times_us(calls[0], 2)[-1]
    several = 4 if 4 * rough_us < TOTAL_US / 3 else 1
    count = math.ceil(max(several, REPLAY_US / rough_us) / len(calls)) * len(calls)
    graph = cuda.CUDAGraph()
    with cuda.graph(graph, stream=side):
        for i in range(count):
            calls[i % len(calls)]()
    replays = min(max(round(TOTAL_US / (count * rough_us)), 3), 21)
    return statistics.median(device_times_us(graph.replay, replays + 1)[1:]) / count


def time_on_host_us(call: Callable[[], object]) -> float:
    return 1e6 * statistics.median(timeit.repeat(call, number=1, repeat=3))


def measure(peer: str, workload: Workload, train: bool, device: str, timed: bool) -> Result:
    if workload.has_other_options or (workload.is_divergence and workload.ignored):
        raise UnsupportedError("options beyond smoothing, softcap, temperature and ignored targets")
    # A tuning choice made while other workers share the GPU must not outlive them.
    torch._inductor.config.autotune_local_cache = False
    torch.manual_seed(0)
    bind = PEERS[peer](workload, train)
    inputs, targets = make_inputs(workload, device)
    calls = [bind(inputs, targets)]
    if not timed:
        calls[0]()
        return {}
    result: Result = {}
    try:
        require_correct(calls[0], *reference(workload, inputs, targets))
    except ArithmeticError as error:  # as when f16 overflows; leaving it out would flatter lossrt
        result["wrong"] = str(error)
    if device != "cuda":
        return result | {"time_us": time_on_host_us(calls[0])}
    sets = min(math.ceil(ROTATED_BYTES / (inputs.nbytes + targets.nbytes)), MOST_SETS)
    calls += [bind(*make_inputs(workload, device)) for _ in range(sets - 1)]
    return result | {"time_us": time_on_gpu_us(calls)}
