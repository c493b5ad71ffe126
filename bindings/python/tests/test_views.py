"""Every view that PyTorch accepts gives its results, and is copied only where it must be."""

import functools
import itertools
import random

import pytest
import torch
from oracle import assert_agrees, on_host, problem, random_shape, random_view
from torch.nn import functional as F

import lossrt.torch


@pytest.mark.parametrize("route", ["default", "overwrite_logits", "gradient_in_forward", "both"])
def test_cross_entropy_takes_any_strides(route, device):
    generator = random.Random(route)
    early = route in ("gradient_in_forward", "both")
    routes = {
        "gradient_in_forward": early,
        "overwrite_logits": route in ("overwrite_logits", "both"),
    }
    values = functools.partial(torch.rand, device=device)
    for _ in range(200):
        shape = random_shape(generator)
        classes = shape[min(1, len(shape) - 1)]
        rows = [shape[0], *shape[2:]] if len(shape) > 1 else []
        logits = random_view(shape, generator, values)
        if generator.random() < 0.3:
            targets = random_view(shape, generator, values)
        else:
            indices = functools.partial(torch.randint, classes, device=device)
            targets = random_view(rows, generator, indices)
        weight = random_view([classes], generator, values)
        reduction = generator.choice(["mean", "sum"] if early else ["mean", "none"])
        assert_agrees(
            functools.partial(lossrt.torch.cross_entropy, reduction=reduction, **routes),
            on_host(functools.partial(F.cross_entropy, reduction=reduction)),
            logits,
            targets,
            weight,
        )


def test_smooth_l1_takes_any_strides(device):
    generator = random.Random(0)
    values = functools.partial(torch.randn, device=device)
    for _ in range(300):
        shape = random_shape(generator)
        reduction = generator.choice(["mean", "none"])
        assert_agrees(
            functools.partial(lossrt.torch.smooth_l1_loss, reduction=reduction),
            functools.partial(F.smooth_l1_loss, reduction=reduction),
            random_view(shape, generator, values),
            random_view(shape, generator, values),
        )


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
        ours, theirs = (
            functools.partial(getattr(module, name), reduction=reduction)
            for module in (lossrt.torch, F)
        )
        _, gradient = assert_agrees(ours, theirs, logits, other)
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
        ours = functools.partial(lossrt.torch.cross_entropy, overwrite_logits=True)
        assert_agrees(ours, F.cross_entropy, logits, targets)
    assert_agrees(lossrt.torch.smooth_l1_loss, F.smooth_l1_loss, negated, windows)


def test_empty_tensors_give_what_pytorch_gives(device):
    for shape, reduction in itertools.product(
        [(0, 5), (2, 5, 0), (0, 5, 3)], ["mean", "sum", "none"]
    ):
        logits, targets = problem(device, shape)
        for name, other in (("cross_entropy", targets), ("smooth_l1_loss", logits.detach())):
            ours, theirs = (
                functools.partial(getattr(module, name), reduction=reduction)
                for module in (lossrt.torch, F)
            )
            assert_agrees(ours, on_host(theirs), logits, other)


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
