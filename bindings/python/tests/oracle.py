"""Expected values: the documented formulas in PyTorch's operators, and comparison with them."""

import torch
from torch.nn import functional as F
from torch.testing import assert_close


def problem(device, shape=(6, 11), dtype=torch.float32):
    """Logits that require a gradient, and class indices: the same on every device."""
    logits = (3 * torch.randn(shape)).to(device, dtype).requires_grad_()
    return logits, torch.randint(shape[1], (shape[0], *shape[2:])).to(device)


def exact(tensor):
    return tensor.double() if tensor.is_floating_point() else tensor


def on_host(function):
    """One expectation for odd strides and empty shapes, whatever the device."""
    return lambda *tensors: function(*(each.cpu() for each in tensors)).to(tensors[0].device)


def cross_entropy(logits, targets, *, softcap=None, logit_scale=1, z_loss=0, **options):
    """Each row's loss. No target may be ignored if there is a z-loss."""
    scores = logit_scale * logits
    if softcap:
        scores = softcap * torch.tanh(scores / softcap)
    losses = F.cross_entropy(scores, targets, reduction="none", **options)
    return losses + z_loss * scores.logsumexp(1) ** 2


def assert_agrees(ours, theirs, input, *others):
    """In value and in the input's gradient, with `theirs` in float64."""
    leaf = input.detach().requires_grad_()
    exact_leaf = input.detach().double().contiguous().requires_grad_()
    expected = theirs(exact_leaf, *map(exact, others))
    result = ours(leaf, *others)
    assert_close(result, expected.to(result.dtype), equal_nan=True)
    upstream = torch.rand(result.shape, device=result.device).to(result.dtype) + 0.5
    (gradient,) = torch.autograd.grad(result, leaf, upstream)
    (expected_gradient,) = torch.autograd.grad(expected, exact_leaf, upstream.double())
    assert_close(gradient, expected_gradient.to(input.dtype))
    return result, gradient
