#!/usr/bin/env python3
"""Prints the worst cross-entropy errors of lossrt and of PyTorch on the same hard inputs.

Both are judged against float64 on the stored logits. PyTorch gets its most accurate form, with
16-bit logits widened to float32 first. A loss's error is relative to the loss, and a gradient's
to the largest element of its row.
"""

import argparse
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}
FAMILIES = ["ordinary", "masked", "offset", "confident", "ramp", "ties", "extremes"]
ROWS = 32  # of each family
# Classes, and label smoothing.
PROBLEMS = [(10, 0.0), (1000, 0.1), (50257, 0.0)]
Result = tuple[Tensor, Tensor]  # each row's loss, and the gradient of their sum


def draw(family: str, targets: Tensor, classes: int, smoothing: float) -> Tensor:
    logits = 2 * torch.randn(ROWS, classes)
    is_target = torch.arange(classes) == targets[:, None]
    if family == "masked":
        # Smoothing would make the loss of a true mask infinite.
        mask = -1e4 if smoothing else -torch.inf
        return logits.masked_fill((torch.rand(ROWS, classes) < 0.9) & ~is_target, mask)
    if family == "offset":
        return logits + 2.0 ** torch.randint(4, 16, (ROWS, 1))
    if family == "confident":
        gap = torch.linspace(8, 30, ROWS)[:, None]
        return torch.where(is_target, logits.amax(1, keepdim=True) + gap, logits)
    if family == "ramp":
        return torch.logspace(-3, 2.5, ROWS)[:, None] * torch.linspace(0, 1, classes)
    if family == "ties":
        return torch.randint(0, 3, (ROWS, classes)).float()
    if family == "extremes":
        return torch.where(torch.rand(ROWS, classes) < 0.05, 65280 * logits.sign(), logits)
    return logits


def exact(logits: Tensor, targets: Tensor, smoothing: float) -> Result:
    """Keeps the top class out of the sum, or float64 too would cancel on confident rows."""
    classes = torch.arange(logits.shape[1], device=logits.device)
    peak, top = logits.double().max(1, keepdim=True)
    depth = peak - logits.double()
    odds = torch.exp(-depth).masked_fill(classes == top, 0)
    others = odds.sum(1, keepdim=True)
    demand = (classes == targets[:, None]).double() * (1 - smoothing) + smoothing / len(classes)
    loss = torch.where(demand > 0, demand * (depth + torch.log1p(others)), 0).sum(1)
    at_top = (1 - demand) - others / (1 + others)
    return loss, torch.where(classes == top, at_top, odds / (1 + others) - demand)


def with_pytorch(logits: Tensor, targets: Tensor, smoothing: float) -> Result:
    leaf = logits.clone().requires_grad_()
    loss = torch.nn.functional.cross_entropy(
        leaf.float(), targets, reduction="none", label_smoothing=smoothing
    )
    return loss.detach(), torch.autograd.grad(loss.sum(), leaf)[0]


def with_lossrt(tool: str, dtype: str, logits: Tensor, targets: Tensor, smoothing: float) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        files = {f: Path(folder, f"{f}.npy") for f in ("input", "target", "save-loss", "save-grad")}
        np.save(files["input"], logits.float().cpu().numpy())
        np.save(files["target"], targets.cpu().numpy())
        command = [tool, "run", "cross-entropy", "--reduction=none", f"--dtype={dtype}"]
        command += [f"--device={'cuda' if logits.is_cuda else 'host'}"]
        command += [f"--label-smoothing={smoothing}"]
        command += [f"--{flag}={path}" for flag, path in files.items()]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        loss, gradient = (np.load(files[flag]) for flag in ("save-loss", "save-grad"))
    return torch.tensor(loss, device=logits.device), torch.tensor(gradient, device=logits.device)


def errors_by_family(result: Result, expected: Result, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    # Below its least normal number, no type has relative accuracy.
    loss_size = expected[0].clamp(min=torch.finfo(torch.float32).tiny)
    gradient_size = expected[1].abs().amax(1).clamp(min=torch.finfo(dtype).tiny)
    loss = (result[0] - expected[0]).abs() / loss_size
    gradient = (result[1] - expected[1]).abs().amax(1) / gradient_size
    return loss.view(-1, ROWS).amax(1).cpu(), gradient.view(-1, ROWS).amax(1).cpu()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lossrt", help="path of the lossrt command")
    parser.add_argument("--device", choices=["host", "cuda"], default="cuda")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    device = "cpu" if options.device == "host" else "cuda"

    worst: dict[tuple[str, str], Tensor] = defaultdict(lambda: torch.zeros(len(FAMILIES)))
    for classes, smoothing in PROBLEMS:
        drawn = torch.randint(classes, (ROWS,))
        values = torch.cat([draw(family, drawn, classes, smoothing) for family in FAMILIES])
        targets = drawn.repeat(len(FAMILIES)).to(device)
        for name, dtype in DTYPES.items():
            logits = values.to(device, dtype)
            expected = exact(logits, targets, smoothing)
            for library, result in (
                ("lossrt", with_lossrt(options.lossrt, name, logits, targets, smoothing)),
                ("PyTorch", with_pytorch(logits, targets, smoothing)),
            ):
                loss, gradient = errors_by_family(result, expected, dtype)
                for column, errors in (("loss", loss), (f"{name} gradient", gradient)):
                    worst[column, library] = torch.maximum(worst[column, library], errors)

    columns = ["loss", *(f"{name} gradient" for name in DTYPES)]
    print(f"| Worst error: lossrt / PyTorch {torch.__version__} | {' | '.join(columns)} |")
    print("|---" * (len(columns) + 1) + "|")
    for i, family in enumerate(FAMILIES):
        cells = (f"{worst[c, 'lossrt'][i]:.1e} / {worst[c, 'PyTorch'][i]:.1e}" for c in columns)
        print(f"| {family} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
