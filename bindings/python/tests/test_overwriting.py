"""A gradient in its input's place is right, or something raises."""

import contextlib
import weakref

import pytest
import torch
from cases import CASES, EARLY, OVERWRITE, Case, assert_near
from torch.autograd.graph import save_on_cpu
from torch.utils.checkpoint import checkpoint

from lossrt.torch import cross_entropy, linear_cross_entropy

BOTH = EARLY | OVERWRITE
IN_BACKWARD_ONLY = ("token_logprobs", "sharded_cross_entropy", "sigmoid_focal_loss")
ROUTES = [
    (name, EARLY if is_early else {})
    for name in CASES
    for is_early in (False, True)
    if "linear" not in name and not (is_early and name in IN_BACKWARD_ONLY)
]


@pytest.fixture(params=ROUTES, ids=str)
def route(request, device):
    """An input, its loss as it is by default, and that which overwrites."""
    case = Case(request.param[0], device)
    return case.input, case.of_input(), case.of_input(**{case.overwrite: True}, **request.param[1])


def test_overwriting_allocates_no_gradient_and_allows_one_backward(route):
    input, keeping, overwriting = route
    expected = torch.autograd.grad(keeping(input), input)
    loss = overwriting(input)
    loss.backward(retain_graph=True)
    assert input.grad.data_ptr() == input.data_ptr()
    assert_near([input.grad], expected)
    with pytest.raises(RuntimeError, match="allows one backward"):
        loss.backward()


def test_what_another_node_saved_is_noticed_or_under_hooks_left_alone(route):
    input, keeping, overwriting = route
    logits = input + 0
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        (logits.square().sum() + overwriting(logits)).backward()
    expected = torch.autograd.grad(keeping(input.tanh()), input)
    with save_on_cpu():
        losses, earlier = [overwriting(input.tanh())], input.tanh()
    losses += [overwriting(earlier[:])]
    losses += [checkpoint(lambda x: overwriting(x.tanh()), input, use_reentrant=False)]
    for loss in losses:
        assert_near(torch.autograd.grad(loss, input), expected)
    input.grad = None
    try:
        checkpoint(lambda x: overwriting(x.tanh()), input, use_reentrant=True).backward()
    except RuntimeError as error:
        assert "modified by an inplace operation" in str(error)
    else:
        assert_near([input.grad], expected)


@pytest.mark.parametrize("hooks", [contextlib.nullcontext, save_on_cpu])
def test_an_earlier_loss_on_the_same_memory_is_right_or_raises(hooks, route):
    input, keeping, overwriting = route
    expected, logits = torch.autograd.grad(2 * keeping(input), input), input + 0
    with hooks():
        earlier = keeping(logits)
    if hooks is save_on_cpu and input.is_cuda:
        assert_near(torch.autograd.grad(earlier + overwriting(logits), input), expected)
    else:
        with pytest.raises(RuntimeError, match=r"inplace|overwritten"):
            (earlier + overwriting(logits)).backward()


def test_no_loss_reads_overwritten_memory_until_it_is_refilled(case, device):
    buffer = torch.cat([case.input.detach()] * 2)
    logits, beside = buffer.chunk(2)
    targets = torch.zeros(len(logits), dtype=torch.long, device=device)
    cross_entropy(logits.detach().requires_grad_(), targets, overwrite_logits=True).backward()
    loss, expected = case.of_input(), case.ours(**case.operands).detach()
    for alias in (logits, buffer.data[:6], buffer[1:7], torch.from_dlpack(logits)):
        with pytest.raises(RuntimeError, match="was overwritten"):
            loss(alias)
    with pytest.raises(RuntimeError, match="was overwritten"):
        cross_entropy(logits, beside.double())
    with pytest.raises(RuntimeError, match="weight was overwritten"):
        linear_cross_entropy(beside, logits, targets)
    assert_near([loss(beside), loss(logits.copy_(beside))], [expected] * 2)


def test_an_operator_in_place_does_not_refill_overwritten_logits(case, device):
    logits = case.input + 0
    cross_entropy(logits, torch.zeros(len(logits), dtype=torch.long, device=device), **BOTH)
    loss = case.of_input()
    for change in (lambda: logits.div_(2), lambda: logits[0].fill_(1)):
        change()
        with pytest.raises(RuntimeError, match="was overwritten"):
            loss(logits)
    assert_near([loss(logits.copy_(case.input))], [loss(case.input)])


@pytest.mark.parametrize("route", [{}, EARLY], ids=str)
@pytest.mark.parametrize("name", ["soft_cross_entropy", "forward_kl", "huber_loss"])
def test_an_input_that_overlaps_another_operand_is_kept(name, route, device):
    case, memory = Case(name, device), torch.rand(7, 11, device=device)
    before, other = memory.clone(), list(case.operands)[1]
    case.operands |= {case.first: memory[1:].detach().requires_grad_(), other: memory[:-1]}
    assert_near(case.run(case.ours, **{case.overwrite: True}, **route), case.run(case.exact))
    assert torch.equal(memory, before)


def test_memory_that_numpy_shares_is_kept():
    input = torch.randn(6, 5)
    logits = torch.from_numpy(input.numpy().copy()).requires_grad_()
    cross_entropy(logits, torch.arange(6) % 5, overwrite_logits=True).backward()
    assert torch.equal(logits, input)


def test_overwritten_memory_is_freed_with_its_tensor(route):
    input, _, overwriting = route
    logits = input + 0
    overwriting(logits).backward()
    storage, input.grad = weakref.ref(logits.untyped_storage()), None
    del logits
    assert storage() is None


@pytest.mark.parametrize("view", [lambda x: x, lambda x: x.T.view(6, 6)], ids=["whole", "view"])
@pytest.mark.parametrize("is_leaf", [False, True])
def test_a_later_operator_on_overwritten_logits_raises_in_backward(is_leaf, view, device):
    logits = torch.randn(6, 6, device=device, requires_grad=True)
    logits = logits if is_leaf else logits + 0
    loss = cross_entropy(view(logits), torch.arange(6, device=device), **BOTH)
    with pytest.raises(RuntimeError, match="has another use"):
        (loss + logits.logsumexp(1).sum()).backward()


def test_a_parameter_or_a_slice_is_kept_and_a_later_hook_runs(device):
    input, targets = torch.randn(6, 5, device=device), torch.arange(6, device=device) % 5
    for whole, rows in (
        (torch.nn.Parameter(input.clone()), 6),
        (input.clone().requires_grad_(), 3),
    ):
        cross_entropy(whole if rows == 6 else whole[:rows], targets[:rows], **BOTH).backward()
        assert torch.equal(whole, input)
    cross_entropy(input[:3].requires_grad_(), targets[:3], **BOTH).backward()
    (expected,) = torch.autograd.grad(cross_entropy(input.requires_grad_(), targets), input)
    logits = input + 0
    loss = cross_entropy(logits[None].squeeze(0), targets, **BOTH)
    logits.register_hook(lambda gradient: 2 * gradient)
    assert_near([logits.detach(), *torch.autograd.grad(loss, input)], [expected, 2 * expected])
