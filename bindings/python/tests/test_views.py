"""Every view that PyTorch accepts gives its results, and is copied only where it must be."""

import random
from functools import partial

import pytest
import torch
from cases import DIVERGENCES, FORMULAS, ROUTES, namesakes
from oracle import assert_agrees, on_host, problem
from torch.nn import functional as F

import lossrt.torch

BCE = "binary_cross_entropy_with_logits"


def random_view(shape, generator, make):
    """A tensor of this shape with its axes in any order, padded, stepped or expanded."""
    order = generator.sample(range(len(shape)), len(shape))
    steps = [generator.choice([1, 1, 1, 1, 2]) for _ in shape]
    pads = [generator.choice([0, 0, 0, 1]) for _ in shape]
    kept = [1 if generator.random() < 0.08 else extent for extent in shape]
    base = make([kept[axis] * steps[axis] + pads[axis] for axis in order])
    base = base.permute([order.index(axis) for axis in range(len(shape))])
    return base[tuple(map(slice, pads, [None] * len(shape), steps))].expand(shape)


def assert_views_agree(name, shape, reduction, route, generator, device):
    """With a random view for each operand."""

    def view(shape, make=torch.rand):
        return random_view(shape, generator, lambda extents: make(extents).to(device))

    def factor(shape):
        shape = [generator.choice([1, extent]) for extent in shape[generator.randint(0, 2) :]]
        dtype = generator.choice([torch.float32, torch.float32, torch.float64])
        return view(shape, partial(torch.rand, dtype=dtype))

    target, others = view(shape), {}
    if name == "cross_entropy":
        rows = list(shape)
        others["weight"] = view([classes := rows.pop(min(1, len(shape) - 1))])
        if generator.random() < 0.7 or 0 in shape:
            target = view(rows, partial(torch.randint, classes))
    elif name in DIVERGENCES:
        mask = view(shape[:-1], lambda extents: torch.rand(extents) < 0.7)
        others = {"mask": mask, "row_weights": view(shape[:-1])}
    else:
        route = {key.replace("logits", "input"): value for key, value in route.items()}
        others = {"weight": factor(shape), "pos_weight": factor(shape)} if name == BCE else {}
    ours = partial(getattr(lossrt.torch, name), **route)
    theirs = on_host(getattr(F, name, FORMULAS[name]))
    assert_agrees(ours, theirs, view(shape), target, reduction=reduction, **others)


@pytest.mark.parametrize("route", ROUTES, ids=str)
@pytest.mark.parametrize("name", ["cross_entropy", "smooth_l1_loss", BCE, *DIVERGENCES])
def test_any_strides_are_taken(name, route, device):
    generator = random.Random(f"{name} {route}")
    for _ in range(50 if name in DIVERGENCES else 200):
        shape = [generator.choice([1, 2, 3, 5]) for _ in range(generator.randint(1, 5))]
        reduction = generator.choice(
            ["mean", "sum", "none"][: 3 - ("gradient_in_forward" in route)]
        )
        assert_views_agree(name, shape, reduction, route, generator, device)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("name", ["cross_entropy", "smooth_l1_loss", BCE, "forward_kl"])
def test_empty_tensors_give_what_pytorch_gives(name, reduction, device):
    for shape in ([0, 5], [0, 5, 3], [2, 0, 5] if name in DIVERGENCES else [2, 5, 0]):
        assert_views_agree(name, shape, reduction, {}, random.Random(0), device)


@pytest.mark.parametrize(
    "view",
    [
        pytest.param(lambda x: x, id="contiguous"),
        pytest.param(lambda x: x[:, :3], id="fewer classes"),
        pytest.param(lambda x: x[::2], id="every other image"),
        pytest.param(lambda x: x[:, :, 0, 0].contiguous()[:, :3], id="padded rows"),
        pytest.param(lambda x: x[:, :, 0, 0].contiguous().T, id="transposed"),
        pytest.param(lambda x: x[0, :, :-1].movedim(-1, 1), id="sliced tokens"),
        pytest.param(lambda x: x[0].permute(1, 2, 0), id="time first"),
    ],
)
def test_common_views_of_logits_are_not_copied(view, device, copies):
    logits = view(torch.randn(4, 5, 6, 7, device=device))
    targets = torch.randint(logits.shape[1], logits.select(1, 0).shape, device=device)
    assert_agrees(lossrt.torch.cross_entropy, F.cross_entropy, logits, targets)
    assert "logits" not in copies


@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_channels_last_is_not_copied_and_its_gradient_keeps_the_format(reduction, device, copies):
    logits, targets = problem(device, (2, 19, 6, 7))
    logits = logits.contiguous(memory_format=torch.channels_last)
    for name, other in (("cross_entropy", targets), ("smooth_l1_loss", torch.randn_like(logits))):
        _, gradient = assert_agrees(*namesakes(name), logits, other, reduction=reduction)
        assert gradient.stride() == logits.stride()
    assert not copies & {"logits", "input", "targets"}


def test_shift_copies_no_logits(device, copies):
    logits = torch.randn(3, 6, 16, device=device, requires_grad=True)
    targets = torch.randint(13, (3, 6), device=device)
    lossrt.torch.cross_entropy(logits[..., :13], targets, shift=1).backward()
    assert not copies


def test_an_expanded_upstream_gradient_is_not_copied(device, copies):
    logits, targets = problem(device)
    for name, other in (("cross_entropy", targets), ("smooth_l1_loss", torch.randn_like(logits))):
        assert_agrees(
            lambda *x, name=name: getattr(lossrt.torch, name)(*x, reduction="none").sum(),
            lambda *x, name=name: getattr(F, name)(*x, reduction="sum"),
            logits,
            other,
        )
    assert not copies


def test_a_partly_expanded_upstream_gradient_is_right(device):
    assert_agrees(
        lambda *x: lossrt.torch.cross_entropy(*x, reduction="none").sum(1),
        lambda *x: F.cross_entropy(*x, reduction="none").sum(1),
        *problem(device, (3, 5, 4)),
    )


def test_overlapping_and_negated_views_are_right(device):
    windows = torch.randn(12, device=device).unfold(0, 5, 2)
    negated = torch.randn(4, 5, dtype=torch.complex64, device=device).conj().imag
    targets = torch.randint(5, (4,), device=device)
    for logits in (windows, negated):
        ours = partial(lossrt.torch.cross_entropy, overwrite_logits=True)
        assert_agrees(ours, F.cross_entropy, logits, targets)
    assert_agrees(lossrt.torch.smooth_l1_loss, F.smooth_l1_loss, negated, windows)


def test_a_call_that_is_almost_the_last_one_is_not_taken_for_it(device):
    square, targets = torch.randn(6, 6, device=device), torch.arange(6, device=device)
    for logits in (
        square.T,
        square.half(),
        square.bfloat16(),
        torch._neg_view(square),
        square[:, :1].expand(6, 6),
    ):
        for each in (square, square + 1, logits, logits):
            assert_agrees(lossrt.torch.cross_entropy, F.cross_entropy, each, targets)
    for name in ("weight", "row_weights"):
        loss = lossrt.torch.cross_entropy(square, targets * 0, reduction="none", **{name: targets})
        assert loss.any() == (name == "row_weights")


def test_many_batch_sizes_share_few_plans_and_old_plans_are_dropped(device, plans):
    logits, targets = problem(device, (1034, 2))
    for rows in range(1, len(logits) + 1):
        lossrt.torch.cross_entropy(logits[:rows], targets[:rows])
    assert len(set(plans)) == 12
    for step in (*range(257), 256, 0):
        lossrt.torch.cross_entropy(logits, targets, label_smoothing=step / 1000)
    assert plans[-2] is plans[-3]
    assert plans[-1] is not plans[1034]
