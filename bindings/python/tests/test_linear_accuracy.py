"""Linear cross entropy's error against float64, beside unfused PyTorch's. `pytest -s` prints it.

An error is the norm of the difference over all elements, or over all rows' losses. That of one
number, such as a mean, is too often near 0 by luck to be the measure of another.
"""

import pytest
import torch
from linear_oracle import assert_near, in_float64, plans_run, problem
from torch.nn import functional as F
from torch.testing import assert_close

from lossrt.torch import linear_cross_entropy

DTYPES = {"bf16": torch.bfloat16, "f16": torch.float16, "f32": torch.float32}
# Rows, features and classes, then the chunks' rows and classes.
SIZES = {"cpu": (160, 96, 1003, 24, 128), "cuda": (4096, 2048, 50257, 384, 4096)}
LLAMA_3 = (4096, 4096, 128256, 512, 8192)


def schedules(rows, classes):
    return ["whole", f"rows_r{rows}", f"classes_c{classes}", f"tiles_r{rows}_c{classes}"]


def gradients(loss, operands, upstream):
    return torch.autograd.grad(loss, [each for each in operands if each.requires_grad], upstream)


def unfused(operands, upstream, upcast=False):
    """Each row's loss, and the three gradients of their mean or, per row, of themselves."""
    hidden, weight, targets, bias = operands
    logits = F.linear(hidden, weight, bias)
    losses = F.cross_entropy(logits.float() if upcast else logits, targets, reduction="none")
    loss = losses if upstream.dim() else losses.mean()
    return losses.detach(), *gradients(loss, operands, upstream.to(loss.dtype))


def fused(operands, upstream, **options):
    loss, losses = linear_cross_entropy(
        *operands,
        reduction="none" if upstream.dim() else "mean",
        row_outputs=["row_losses"],
        loss_dtype=torch.float32,
        **options,
    )
    assert_near([loss], [losses if upstream.dim() else losses.double().mean()])
    return losses, *gradients(loss, operands, upstream)


def errors(results, exact):
    pairs = zip(results, exact, strict=True)
    return torch.stack([(result.double() - each).norm() for result, each in pairs]).cpu()


def assert_within_twice_pytorchs(name, size, per_row, device):
    with torch.device(device):  # The host would take seconds to draw these.
        operands = problem(device, size[:1], *size[1:3], DTYPES[name])
    upstream, options = torch.ones((), device=device), {}
    if per_row:
        upstream = torch.randn(size[0], device=device).to(DTYPES[name]).float()
    elif name == "f16":
        upstream = options["gradient_scale"] = 4096 * upstream
    exact = unfused([in_float64(each) for each in operands], upstream)
    same_type = errors(unfused(operands, upstream), exact)
    # What transformers does: 16-bit products around a float32 loss.
    upcast = errors(unfused(operands, upstream, upcast=True), exact)

    ours = {}
    for schedule in schedules(*size[3:]):
        with plans_run(schedule):
            ours[schedule] = errors(fused(operands, upstream, **options), exact)
    worst = torch.stack(list(ours.values())).amax(0)
    ratios = (" ".join(f"{each:.2f}" for each in worst / theirs) for theirs in (same_type, upcast))
    print(
        f"\nratios {device} {name} {size[:3]} {'per row' if per_row else 'mean'}: "
        + " | upcast ".join(ratios)
    )
    best = torch.minimum(same_type, upcast)
    failed = {
        key: (error / best).tolist() for key, error in ours.items() if not all(error <= 2 * best)
    }
    assert not failed, "the ratios are of the losses, and the hidden, weight and bias gradients"


@pytest.mark.parametrize("per_row", [False, True], ids=["mean", "per row"])
@pytest.mark.parametrize("name", DTYPES)
def test_the_error_is_within_twice_pytorchs_under_every_schedule(name, per_row, device):
    assert_within_twice_pytorchs(name, SIZES[device], per_row, device)


def test_the_error_is_within_twice_pytorchs_at_a_large_models_size(gpu):
    if torch.cuda.mem_get_info()[0] < 40 << 30:
        pytest.skip("the float64 reference needs 40 GiB")
    assert_within_twice_pytorchs("bf16", LLAMA_3, False, gpu)


@pytest.mark.parametrize("schedule", ["rows_r8", "tiles_r8_c16"])
@pytest.mark.parametrize("name", ["bf16", "f16"])
def test_4096_identical_rows_in_small_chunks_give_one_rows_gradient(name, schedule, device):
    """A 16-bit sum of the 512 chunks' gradients would stall."""
    hidden, weight, targets, bias = row = problem(device, (1,), 16, 40, DTYPES[name])
    copies = hidden.detach().repeat(4096, 1), weight, targets.repeat(4096), bias
    upstream = torch.tensor(256.0, device=device)
    with plans_run(f"real_logits.{schedule}"):
        _, *results = fused(copies, upstream, gradient_scale=upstream, logits_dtype=torch.float32)
    _, _, *exact = unfused([in_float64(each) for each in row], upstream)
    # The logits' gradient and the sum are each rounded once. Small float16 values are subnormal.
    limits = torch.finfo(DTYPES[name])
    floor = 4096 * limits.smallest_normal * limits.eps * max(1, hidden.abs().max().item())
    assert_close([each.double() for each in results], exact, rtol=1.01 * limits.eps, atol=floor)


@pytest.mark.parametrize("cap", [None, 64 << 20])
@pytest.mark.parametrize("offset", [0, 60])
def test_sm_90_skips_ignored_rows_and_never_rounds_a_bfloat16_logit(offset, cap, gpu):
    """Real models' logits are large: near 60, bfloat16 would round them to quarters."""
    if torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("it needs sm_90")
    hidden, weight, targets, bias = problem(gpu, (3000,), 512, 20001, torch.bfloat16)
    bias = (bias.detach() + offset).requires_grad_()
    kept = torch.arange(3000, device=gpu) % 3 != 0
    upstream = torch.randn(3000, device=gpu)
    exact = unfused(
        [in_float64(x) for x in (hidden[kept], weight, targets[kept], bias)], upstream[kept]
    )
    hidden = hidden.detach().where(kept[:, None], torch.nan).requires_grad_()
    operands = hidden, weight, targets.where(kept, -100), bias
    losses, of_hidden, *others = fused(operands, upstream, max_workspace_bytes=cap)
    assert not losses[~kept].any()
    assert not of_hidden[~kept].any()
    norms = torch.stack([each.norm() for each in exact]).cpu()
    relative = errors([losses[kept], of_hidden[kept], *others], exact) / norms
    assert relative[0] < 1e-5
    assert relative[1:].max() < 4e-3
