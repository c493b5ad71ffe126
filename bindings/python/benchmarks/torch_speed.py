"""Times cross entropy from Python, on a GPU: lossrt.torch, eager PyTorch and Liger.

Each time is the wall time per call of a loop that synchronises only at its end, so it covers the
host and the GPU, whichever is slower.
"""

import argparse
import functools
import itertools
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import lossrt.torch

Loss = Callable[[Tensor, Tensor], Tensor]

IN_PLACE = "lossrt, in place during forward"
IDLE = "a Python autograd function that launches nothing"
ROUNDS = 15


class Idle(torch.autograd.Function):
    """Launches nothing: what any loss pays for being an autograd function in Python."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, _targets: Tensor) -> Tensor:
        ctx.save_for_backward(logits)
        return logits.new_empty(())

    @staticmethod
    def backward(ctx: Any, *_upstreams: Tensor) -> tuple[Tensor, None]:
        return torch.empty_like(ctx.saved_tensors[0]), None


def overwriting(logits: Tensor, targets: Tensor, **options: Any) -> Tensor:
    # As if they were refilled: lossrt refuses the logits that it has overwritten.
    torch.autograd.graph.increment_version(logits)
    return lossrt.torch.cross_entropy(logits, targets, overwrite_logits=True, **options)


def contenders() -> dict[str, Loss]:
    ours = lossrt.torch.cross_entropy
    losses: dict[str, Loss] = {
        "PyTorch": torch.nn.functional.cross_entropy,
        "lossrt": ours,
        "lossrt, in place during backward": overwriting,
        "lossrt, during forward": functools.partial(ours, gradient_in_forward=True),
        IN_PLACE: functools.partial(overwriting, gradient_in_forward=True),
    }
    try:
        from liger_kernel.transformers import LigerCrossEntropyLoss
    except ImportError as error:
        print(f"Liger is left out: {error}")
    else:
        losses["Liger"] = LigerCrossEntropyLoss()
    return losses


def train(loss: Loss, logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    leaf = logits.detach().requires_grad_()
    value = loss(leaf, targets)
    return value.detach(), torch.autograd.grad(value, leaf)[0]


def require_correct(name: str, loss: Loss, logits: Tensor, targets: Tensor) -> None:
    """The limit admits PyTorch's 16-bit logarithms; it only proves that all do the same job."""
    expected = train(torch.nn.functional.cross_entropy, logits.float(), targets)
    for result, wanted in zip(train(loss, logits.clone(), targets), expected, strict=True):
        error = float(torch.dist(result.float(), wanted) / wanted.square().sum().sqrt())
        if not error < 0.05:
            raise ArithmeticError(f"{name} is off by {error:.2g}")


def wall_times_us(calls: dict[str, Callable[[], object]], repeats: int) -> dict[str, float]:
    """The median of rounds in which the calls take turns, after one round to warm up."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(1 + ROUNDS):
        for name, call in calls.items():
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(repeats):
                call()
            torch.cuda.synchronize()
            times[name].append(1e6 * (time.perf_counter() - start) / repeats)
    return {name: statistics.median(each[1:]) for name, each in times.items()}


def peak_bytes(call: Callable[[], object]) -> int:
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    call()
    return torch.cuda.max_memory_allocated() - before


def compare(
    losses: dict[str, Loss], shape: tuple[int, int], dtype: torch.dtype, repeats: int
) -> None:
    logits = torch.empty(shape, dtype=dtype, device="cuda").normal_(0, 3)
    targets = torch.randint(shape[1], shape[:1], device="cuda")
    for name, loss in losses.items():
        if name != IDLE:
            require_correct(name, loss, logits[:256], targets[:256])

    # Each has logits of its own, since some overwrite them. No kernel's time depends on the values.
    steps: dict[str, Callable[[], object]] = {
        name: functools.partial(train, loss, logits.clone(), targets)
        for name, loss in losses.items()
    }
    forward = wall_times_us(
        {name: functools.partial(loss, logits, targets) for name, loss in losses.items()}, repeats
    )
    both = wall_times_us(steps, repeats)
    print(f"\n{shape[0]} x {shape[1]} {dtype}\n")
    print("| | Forward, µs | With backward, µs | Over PyTorch's | Peak memory, of logits |")
    print("|---|---:|---:|---:|---:|")
    for name, step in steps.items():
        print(
            f"| {name} | {forward[name]:.1f} | {both[name]:.1f} "
            f"| {both[name] / both['PyTorch']:.2f} | {peak_bytes(step) / logits.nbytes:.2%} |"
        )
    if "Liger" in both:
        print(f"\nLiger takes {both['Liger'] / both[IN_PLACE]:.2f} times as long as {IN_PLACE}.")


def compare_changing_batches(losses: dict[str, Loss], most_rows: int, classes: int) -> None:
    logits = torch.randn(most_rows, classes, device="cuda")
    targets = torch.randint(classes, (most_rows,), device="cuda")
    batches = [
        (logits[: rows + 1], targets[: rows + 1]) for rows in torch.randperm(most_rows).tolist()
    ]

    def step_of(loss: Loss) -> Callable[[], object]:
        batch = itertools.cycle(batches)
        return lambda: train(loss, *next(batch))

    times = wall_times_us({name: step_of(loss) for name, loss in losses.items()}, 500)
    print(f"\nA new batch size in each call: 1 to {most_rows} x {classes} {logits.dtype}\n")
    print("| | With backward, µs | Over PyTorch's |\n|---|---:|---:|")
    for name, each in times.items():
        print(f"| {name} | {each:.1f} | {each / times['PyTorch']:.2f} |")


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("This benchmark needs a GPU.")
    print(
        f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, lossrt {lossrt.__version__}"
    )
    torch.manual_seed(0)
    losses = contenders()
    small = {name: losses[name] for name in ("PyTorch", "lossrt", "lossrt, during forward")}
    compare(small | {IDLE: Idle.apply}, (1024, 1000), torch.float32, 500)
    compare_changing_batches(small, 2048, 1000)
    compare(losses, (8192, 128256), torch.bfloat16, 10)


if __name__ == "__main__":
    main()
