"""The documented formulas in PyTorch's operators, for the command's tests too."""

import math

import torch
from torch.nn import functional as F
from torch.testing import assert_close
from torch.utils._pytree import tree_map, tree_map_only


def problem(device, shape=(6, 11), dtype=torch.float32):
    """Logits that require a gradient, and class indices: the same on every device."""
    logits = (3 * torch.randn(shape)).to(device, dtype).requires_grad_()
    return logits, torch.randint(shape[1], (shape[0], *shape[2:])).to(device)


def exact(value):
    return value.double() if torch.is_tensor(value) and value.is_floating_point() else value


def on_host(function):
    """One expectation for odd strides and empty shapes, whatever the device."""

    def moved(*tensors, **options):
        tensors_there, options = tree_map_only(torch.Tensor, torch.Tensor.cpu, (tensors, options))
        return function(*tensors_there, **options).to(tensors[0].device)

    return moved


def reduced(terms, count, reduction, normalizer):
    if reduction == "mean":
        return (terms.sum() / (count if normalizer is None else normalizer)).reshape(())
    return terms if reduction == "none" else terms.sum()


def cross_entropy(
    logits,
    target,
    *,
    class_weights=None,
    ignore_index=-100,
    reduction="mean",
    label_smoothing=0.0,
    shift=0,
    z_loss=0.0,
    softcap=None,
    logit_scale=1.0,
    row_weights=None,
    normalizer=None,
    row_outputs=(),
):
    """With classes last, and the arguments and results of lossrt.torch.linear_cross_entropy."""
    row_weights = torch.ones_like(logits[..., 0]) if row_weights is None else row_weights
    if shift:
        logits = logits[..., :-shift, :]
        target, row_weights = target[..., shift:], row_weights[..., shift:]
    if class_weights is None:
        class_weights = logits.new_ones(logits.shape[-1])
    class_weights, scores = class_weights.to(logits.dtype), logit_scale * logits
    if softcap:
        scores = softcap * torch.tanh(scores / softcap)
    kept, count = row_weights != 0, row_weights.numel()
    if not target.is_floating_point():
        target = target.long().reshape(-1)
        count = class_weights[target[target != ignore_index]].sum()
        kept = kept & (target != ignore_index).reshape(kept.shape)
    options = {"ignore_index": ignore_index, "label_smoothing": label_smoothing}
    flat = scores.reshape(-1, scores.shape[-1])
    losses = F.cross_entropy(flat, target, class_weights, reduction="none", **options)
    rows = {"lse": kept * scores.logsumexp(-1), "argmax": torch.where(kept, scores.argmax(-1), -1)}
    rows["entropy"] = -(scores.softmax(-1) * scores.log_softmax(-1)).sum(-1) * kept
    z_terms = z_loss * rows["lse"] ** 2 * row_weights
    losses = row_weights * losses.reshape(kept.shape) + z_terms
    rows |= {"row_losses": losses.detach(), "z_terms": z_terms.detach()}
    loss = reduced(losses, count, reduction, normalizer)
    return (loss, *map(rows.get, row_outputs)) if row_outputs else loss


def linear_cross_entropy(hidden, weight, target, bias=None, **options):
    return cross_entropy(F.linear(hidden, weight, bias), target, **options)


def token_logprobs(logits, tokens, mask, **options):
    options |= {"row_weights": mask, "reduction": "none", "row_outputs": ["entropy"]}
    losses, entropy = cross_entropy(logits, tokens, **options)
    return -losses, entropy


def pointwise(terms, input, target, weight, reduction="mean", normalizer=None, **options):
    return reduced(weight * terms(input, target, **options), input.numel(), reduction, normalizer)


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


def row_divergences(name, student, teacher, temperature=1, beta=0.5):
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


def divergence(name, logits, teacher, mask, row_weights, reduction="mean", normalizer=None, **rest):
    rows = row_weights * row_divergences(name, logits, teacher, **rest)
    return reduced(torch.where(mask, rows, 0), mask.sum(), reduction, normalizer)


def assert_agrees(ours, theirs, input, *others, **options):
    """In each element of the value and of the input's gradient, with `theirs` in float64."""
    leaf = input.detach().requires_grad_()
    exact_leaf = input.detach().double().contiguous().requires_grad_()
    expected = theirs(exact_leaf, *map(exact, others), **tree_map(exact, options))
    result = ours(leaf, *others, **options)
    assert_close(result, expected.to(result.dtype), equal_nan=True)
    upstream = torch.rand(result.shape, device=result.device).to(result.dtype) + 0.5
    (gradient,) = torch.autograd.grad(result, leaf, upstream)
    (expected_gradient,) = torch.autograd.grad(expected, exact_leaf, upstream.double())
    assert_close(gradient, expected_gradient.to(input.dtype))
    return result, gradient
