"""Times CTC's loss and gradient from raw f32 logits, against PyTorch's kernel and cuDNN's."""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

import lossrt.torch

#: Frames, batch, classes and labels.
SHAPES = [
    (500, 32, 29, 150),
    (400, 64, 1024, 80),
    (375, 32, 5000, 60),
    (1500, 16, 129, 400),
    (32, 512, 6625, 12),
]
CUDNN_MOST_LABELS = 255
ROUNDS, CALLS = 7, 25

Step = Callable[[], Tensor]


def steps_for(frames: int, batch: int, classes: int, labels: int) -> dict[str, Step]:
    """Each returns the gradient, and has its labels and lengths where it is fastest."""
    logits = torch.randn(frames, batch, classes, device="cuda", requires_grad=True)
    targets = torch.randint(1, classes, (batch, labels), device="cuda")
    on_host = [torch.full((batch,), each, dtype=torch.int32) for each in (frames, labels)]
    on_gpu = [each.cuda() for each in on_host]
    listed: list[Any] = [each.tolist() for each in on_host]
    concatenated = targets.flatten().int().cpu()

    def cudnn(is_deterministic: bool) -> Tensor:
        """The operator itself, without the checks by which PyTorch decides to use it."""
        losses: Tensor = torch.ops.aten._cudnn_ctc_loss(
            logits.log_softmax(2), concatenated, *listed, 0, is_deterministic, False
        )[0]
        return losses.sum()

    losses: dict[str, Step] = {
        "lossrt": lambda: lossrt.torch.ctc_loss(
            logits, targets, on_gpu[0], on_gpu[1], reduction="sum", from_logits=True
        ),
        "lossrt after log_softmax": lambda: lossrt.torch.ctc_loss(
            logits.log_softmax(2), targets, on_host[0], on_host[1], reduction="sum"
        ),
        "PyTorch": lambda: F.ctc_loss(
            logits.log_softmax(2), targets, listed[0], listed[1], reduction="sum"
        ),
    }
    if labels <= CUDNN_MOST_LABELS:
        losses["cuDNN"] = lambda: cudnn(True)
        losses["cuDNN, not deterministic"] = lambda: cudnn(False)

    def step_of(loss: Step) -> Step:
        return lambda: torch.autograd.grad(loss(), logits)[0]

    return {name: step_of(loss) for name, loss in losses.items()}


def microseconds(step: Step) -> float:
    """By the wall clock, so that the host's time counts where the GPU waits for it."""
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(CALLS):
        step()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e6 / CALLS


def kernel_times(step: Step) -> str:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        microseconds(step)
    return ", ".join(
        f"{event.key[:28]} {event.device_time_total / CALLS:.0f}"
        for event in profile.key_averages()
        if event.device_time_total > 0
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", action="store_true", help="also time each of lossrt's kernels")
    arguments = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}; times in microseconds")
    # Waking the thread of autograd would add its delay to every call.
    torch.autograd.set_multithreading_enabled(False)
    for shape in SHAPES:
        steps = steps_for(*shape)
        expected = steps["PyTorch"]()
        for name, step in steps.items():
            if not (step() - expected).norm() < 0.02 * expected.norm():
                raise SystemExit(f"{shape}: the gradient of {name} is not PyTorch's")
        rounds = [{name: microseconds(step) for name, step in steps.items()} for _ in range(ROUNDS)]
        times = {name: statistics.median(each[name] for each in rounds) for name in steps}
        best_peer = min(value for name, value in times.items() if not name.startswith("lossrt"))
        row = "; ".join(f"{name} {value:.0f}" for name, value in times.items())
        print(f"{shape}: {row}; {best_peer / times['lossrt']:.1f} times the best peer's speed")
    # The profiler slows all later launches, so it comes last.
    for shape in SHAPES if arguments.kernels else ():
        print(f"{shape}: {kernel_times(steps_for(*shape)['lossrt'])}")


if __name__ == "__main__":
    main()
