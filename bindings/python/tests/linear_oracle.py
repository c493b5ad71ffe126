"""Problems for linear cross entropy, its formulas in PyTorch, and a view of its plans."""

import contextlib
import types
from unittest import mock

import torch
from torch.nn import functional as F
from torch.testing import assert_close

from lossrt.torch._linear import LinearCrossEntropy

#: One of each kind, with chunks that divide none of the small problems' extents.
SCHEDULES = ["whole", "rows_r4", "classes_c8", "tiles_r4_c8"]


def problem(device, rows=(2, 7), features=12, classes=37, dtype=torch.float32):
    """Hidden states, weight, targets and bias: the same on every device."""
    layer = torch.randn(*rows, features), torch.randn(classes, features) * 3 / features**0.5
    layer += (torch.randn(classes),)
    hidden, weight, bias = (each.to(device, dtype).requires_grad_() for each in layer)
    return hidden, weight, torch.randint(classes, rows).to(device), bias


def cross_entropy(
    logits,
    targets,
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
    row_weights = torch.ones_like(targets) if row_weights is None else row_weights
    if shift:
        logits = logits[..., :-shift, :]
        targets, row_weights = targets[..., shift:], row_weights[..., shift:]
    if class_weights is None:
        class_weights = logits.new_ones(logits.shape[-1])
    class_weights, targets = class_weights.to(logits.dtype), targets.long()
    scores = logit_scale * logits
    if softcap:
        scores = softcap * torch.tanh(scores / softcap)
    counted = targets != ignore_index
    kept = counted & (row_weights != 0)
    losses = F.cross_entropy(
        scores.reshape(-1, scores.shape[-1]),
        targets.reshape(-1),
        class_weights,
        ignore_index=ignore_index,
        reduction="none",
        label_smoothing=label_smoothing,
    ).reshape(targets.shape)
    rows = {"lse": kept * scores.logsumexp(-1), "argmax": torch.where(kept, scores.argmax(-1), -1)}
    rows["entropy"] = -(scores.softmax(-1) * scores.log_softmax(-1)).sum(-1) * kept
    z_terms = z_loss * rows["lse"] ** 2 * row_weights
    loss = row_weights * losses + z_terms
    rows |= {"row_losses": loss.detach(), "z_terms": z_terms.detach()}
    if reduction != "none":
        loss = loss.sum()
    if reduction == "mean":
        loss = loss / (class_weights[targets[counted]].sum() if normalizer is None else normalizer)
    return (loss, *map(rows.get, row_outputs)) if row_outputs else loss


def linear_cross_entropy(hidden, weight, targets, bias=None, **options):
    return cross_entropy(F.linear(hidden, weight, bias), targets, **options)


def in_float64(tensor):
    if tensor is None or not tensor.is_floating_point():
        return tensor
    return tensor.detach().double().requires_grad_(tensor.requires_grad)


def outputs_and_gradients(function, *operands):
    """Under upstream gradients that differ between rows and outputs, but not between calls."""
    outputs = function(*operands)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    total = 0
    for number, output in enumerate(outputs):
        if output.requires_grad:
            upstream = (torch.arange(output.numel(), device=output.device) + number) % 5 / 4 - 0.375
            total = total + (output * upstream.reshape(output.shape)).sum()
    variables = [each for each in operands if each is not None and each.requires_grad]
    return (*(each.detach() for each in outputs), *torch.autograd.grad(total, variables))


def assert_near(results, expected):
    """To a few roundings of each result's type, relative to its largest element."""
    for result, exact in zip(results, expected, strict=True):
        if result.is_floating_point() and result.numel():
            roundings = 4 if result.element_size() == 2 else 64
            bound = roundings * torch.finfo(result.dtype).eps * exact.abs().max().item()
            assert_close(result.double(), exact.double(), rtol=0, atol=bound)
        else:
            assert_close(result, exact, check_dtype=False)


def assert_agrees(ours, theirs, *operands):
    results = outputs_and_gradients(ours, *operands)
    assert_near(results, outputs_and_gradients(theirs, *map(in_float64, operands)))
    return results


@contextlib.contextmanager
def plans_run(schedule=None):
    """Lists each pass's options and plan meanwhile, and optionally pins their schedule."""
    plans, launch = [], LinearCrossEntropy.launch

    def observe(loss, pass_, options, inputs, results, steps):
        if schedule:
            chosen = launch(loss, pass_, options, inputs, dict(results), lambda plan: ())
            name, version = chosen.info()["sku"].rsplit(".", 2)[::2]
            options = options | {"sku": f"{name}.{schedule}.{version}"}
        plan = launch(loss, pass_, options, inputs, results, steps)
        plans.append(types.SimpleNamespace(**options | plan.info(), pass_=pass_, plan=plan))

    with mock.patch.object(LinearCrossEntropy, "launch", observe):
        yield plans


def passes(plans):
    return [plan.pass_ for plan in plans]
