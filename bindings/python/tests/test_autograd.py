"""When the gradient is computed, where it is written, and what autograd may ask for."""

import functools

import pytest
import torch
from cases import EARLY, ROUTES
from oracle import assert_agrees, problem
from torch.nn import functional as F
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from lossrt.torch import cross_entropy


def expected_gradient(logits, targets):
    exact = logits.detach().double().requires_grad_()
    return torch.autograd.grad(F.cross_entropy(exact, targets), exact)[0]


@pytest.mark.parametrize("route", ROUTES, ids=str)
@pytest.mark.parametrize("shape", [(300, 1000), (5, 50257)])
def test_every_route_gives_the_gradient_for_any_upstream(route, shape, device):
    assert_agrees(
        functools.partial(cross_entropy, **route), F.cross_entropy, *problem(device, shape)
    )


@pytest.mark.parametrize("route", [{}, EARLY], ids=str)
def test_the_logits_are_kept_and_backward_can_run_again(route, device):
    logits, targets = problem(device)
    before = logits.detach().clone()
    loss = cross_entropy(logits, targets, **route)
    (2 * loss).backward(retain_graph=True)
    (3 * loss).backward()
    assert torch.equal(logits, before)
    assert_close(logits.grad, 5 * expected_gradient(logits, targets).float())


@pytest.mark.parametrize("route", ROUTES, ids=str)
def test_changing_the_logits_before_backward_is_noticed(route, device):
    logits, targets = problem(device)
    hidden = logits + 1
    loss = cross_entropy(hidden, targets, **route)
    hidden.zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("route", ROUTES, ids=str)
def test_routes_work_behind_a_checkpointed_linear_layer_with_shift(route, device):
    weight = torch.randn(8, 13, device=device, dtype=torch.float64)
    tokens = torch.randint(13, (2, 5), device=device)

    def ours(hidden):
        return cross_entropy(hidden @ weight, tokens, shift=1, **route)

    def theirs(hidden):
        return F.cross_entropy((hidden @ weight)[:, :-1].mT, tokens[:, 1:])

    hidden = torch.randn(2, 5, 8, device=device, dtype=torch.float64)
    assert_agrees(ours, theirs, hidden)
    assert_agrees(lambda x: checkpoint(ours, x, use_reentrant=False), theirs, hidden)


@pytest.mark.parametrize("route", ROUTES, ids=str)
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_without_gradients_nothing_is_recorded_or_overwritten(mode, route, device):
    logits, targets = problem(device)
    before = logits.detach().clone()
    with mode():
        loss = cross_entropy(logits, targets, **route)
    assert not loss.requires_grad
    assert torch.equal(logits, before)
    assert_close(loss, F.cross_entropy(before, targets))


@pytest.mark.parametrize("upstream", [65536.0, 16384.0])
def test_an_f16_loss_scale_is_applied_before_rounding(upstream, device):
    logits, targets = problem(device, (64, 4000), torch.float16)
    unscaled = expected_gradient(logits, targets)
    assert (unscaled.half() == 0).float().mean() > 0.1
    scale = torch.tensor([65536.0], device=device)
    loss = cross_entropy(logits, targets, loss_dtype=torch.float32, gradient_scale=scale, **EARLY)
    (loss * upstream).backward()
    # Two roundings, to f16's smallest step at most.
    assert_close(logits.grad.double(), unscaled * upstream, rtol=2**-10, atol=2**-24)


def test_an_upstream_of_lazy_zeros_gives_zeros(device):
    logits, targets = problem(device)
    cross_entropy(logits, targets).sgn().backward()
    assert not logits.grad.any()
