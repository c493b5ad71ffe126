"""Problems, the documented formulas in PyTorch's operators, and comparison with them."""

import math

import torch
from torch.nn import functional as F
from torch.testing import assert_close


def problem(device, shape=(6, 11), dtype=torch.float32):
    """Logits that require a gradient, and class indices: the same on every device."""
    logits = (3 * torch.randn(shape)).to(device, dtype).requires_grad_()
    return logits, torch.randint(shape[1], (shape[0], *shape[2:])).to(device)


def random_view(shape, generator, make):
    """A tensor of this shape with its axes in any order, padded, stepped or expanded."""
    order = generator.sample(range(len(shape)), len(shape))
    steps = [generator.choice([1, 1, 1, 1, 2]) for _ in shape]
    pads = [generator.choice([0, 0, 0, 1]) for _ in shape]
    kept = [1 if generator.random() < 0.08 else extent for extent in shape]
    base = make([kept[axis] * steps[axis] + pads[axis] for axis in order])
    base = base.permute([order.index(axis) for axis in range(len(shape))])
    return base[tuple(map(slice, pads, [None] * len(shape), steps))].expand(shape)


def random_shape(generator):
    return [generator.choice([1, 2, 3, 5]) for _ in range(generator.randint(1, 5))]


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


def binary_cross_entropy(input, target, pos_weight=1):
    """Each element's loss. PyTorch's own cancels at large inputs, even in float64."""
    return -pos_weight * target * F.logsigmoid(input) - (1 - target) * F.logsigmoid(-input)


def focal_loss(input, target, alpha=0.25, gamma=2):
    """Each element's loss, through logarithms, so that its gradient is finite at any input."""
    log_error = torch.logaddexp(
        F.logsigmoid(input) + (1 - target).log(), F.logsigmoid(-input) + target.log()
    )
    balance = 1 if alpha == -1 else alpha * target + (1 - alpha) * (1 - target)
    return balance * (gamma * log_error).exp() * binary_cross_entropy(input, target)


def divergence(name, student, teacher, temperature=1, beta=0.5):
    """Each row's loss, if it is finite."""

    def log_probabilities(logits):
        # The floor makes a masked class's terms 0 instead of NaN.
        centred = logits - logits.detach().amax(-1, keepdim=True)
        return (centred.clamp(min=-1e30) / temperature).log_softmax(-1)

    def kl(log_a, log_b):
        return (log_a.exp() * (log_a - log_b)).sum(-1)

    log_s, log_t = log_probabilities(student), log_probabilities(teacher)
    if name != "jensen_shannon":
        return kl(log_t, log_s) if name == "forward_kl" else kl(log_s, log_t)
    log_m = torch.logaddexp(log_t + math.log(beta), log_s + math.log(1 - beta))
    return beta * kl(log_t, log_m) + (1 - beta) * kl(log_s, log_m)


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
