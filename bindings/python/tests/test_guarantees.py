"""Drawn cases of the pointwise losses and divergences, held to the bounds in lossrt.h."""

import functools
import math
import random

import oracle
import pytest
import torch
from torch.nn import functional as F

import lossrt.torch

DTYPES = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
CASES = 30


@pytest.fixture
def run(device, plans):
    """Gives a call's loss and gradient, each with the guarantee of the plan that computed it."""

    def run(function, input, other, upstream, **options):
        plans.clear()
        leaf = input.to(device, copy=True).requires_grad_()
        options = {k: v.to(device) if torch.is_tensor(v) else v for k, v in options.items()}
        loss = function(leaf, other.to(device), **options)
        (gradient,) = torch.autograd.grad(loss, leaf, upstream.to(device, loss.dtype))
        promises = [lossrt.Guarantee(**plan.guarantee()) for plan in plans]
        of_gradient = promises[0 if options["gradient_in_forward"] else 1]
        return loss.detach().cpu(), promises[0], gradient.cpu(), of_gradient

    return run


def draw_call(generator, dtype, terms):
    """The options that every loss has, and an upstream gradient that is exact in any dtype."""
    reduction = generator.choice(["none", "none", "mean", "sum"])
    early = reduction != "none" and generator.random() < 0.5
    real = torch.promote_types(dtype, torch.float32)
    options = {
        "reduction": reduction,
        "gradient_in_forward": early,
        "loss_dtype": generator.choice([dtype, real]),
    }
    # Any other factor would round a gradient from the forward pass again.
    upstream = torch.ones(()) if early else eighths(terms if reduction == "none" else ()) - 1
    return options, upstream.double()


def eighths(shape):
    return torch.randint(25, shape) / 8


def reduced(terms, reduction, divisor):
    return terms if reduction == "none" else terms.sum() / divisor


def assert_loss_within(loss, exact, bound, case):
    """The bound holds before the loss's one rounding."""
    lowest, highest = (exact - bound).to(loss.dtype), (exact + bound).to(loss.dtype)
    wrong = ~((lowest <= loss) & (loss <= highest))
    assert not wrong.any(), (case, loss[wrong], exact[wrong], bound[wrong])


def assert_gradient_within(gradient, exact, bound, case):
    overflowed = gradient.isinf() & (gradient == (exact + exact.sign() * bound).to(gradient.dtype))
    wrong = ~(((gradient - exact).abs() <= bound) | overflowed)
    assert not wrong.any(), (case, gradient[wrong], exact[wrong], bound[wrong])


def unreduced(function):
    return functools.partial(function, reduction="none")


# Each loss's terms in float64, and the values that its parameters are drawn from.
REGRESSIONS = {
    "smooth_l1_loss": (unreduced(F.smooth_l1_loss), {"beta": [0.0, 0.125, 1.0, 3.7]}),
    "huber_loss": (unreduced(F.huber_loss), {"delta": [1e-3, 0.125, 1.0, 50.0]}),
    "mse_loss": (unreduced(F.mse_loss), {}),
    "l1_loss": (unreduced(F.l1_loss), {}),
}
CLASSIFICATIONS = {
    "binary_cross_entropy_with_logits": (oracle.binary_cross_entropy, {}),
    "sigmoid_focal_loss": (
        oracle.focal_loss,
        {"alpha": [-1, 0, 0.25, 1], "gamma": [0, 0.5, 1, 2, 5.5, 16]},
    ),
}


def draw_values(shape, dtype):
    """Of every size, from tiny to near where their squares' sum would overflow."""
    largest = 1e4 if dtype == torch.float16 else 1e15
    scales = torch.tensor([0, 1e-6, 0.01, 1, 1, 5, 20, 90, 700, largest], dtype=torch.float64)
    return (torch.randn(shape).double() * scales[torch.randint(len(scales), shape)]).to(dtype)


def draw_regression(shape, dtype, kink):
    """Half of the differences are 0, at the kink, or the next value on either side."""
    input, target = draw_values(shape, dtype), draw_values(shape, dtype)
    step = kink * torch.randint(-1, 2, shape).double()
    near = (target + step).to(dtype)
    near = near.nextafter(near + torch.randint(-1, 2, shape).to(dtype))
    return torch.where(torch.rand(shape) < 0.5, near, input), target


def draw_classification(shape, dtype):
    hard = torch.randint(2, shape).to(dtype)
    soft = torch.rand(shape).to(dtype)
    return draw_values(shape, dtype), torch.where(torch.rand(shape) < 0.7, hard, soft)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("name", REGRESSIONS | CLASSIFICATIONS)
def test_a_pointwise_loss_keeps_its_guarantee(name, dtype, run):
    generator = random.Random(f"{name} {dtype}")
    terms_of, choices = (REGRESSIONS | CLASSIFICATIONS)[name]
    for _ in range(CASES):
        shape = generator.choice([(), (1,), (7,), (33, 5), (3, 257), (4099,)])
        parameters = {key: generator.choice(values) for key, values in choices.items()}
        if name in REGRESSIONS:
            input, target = draw_regression(shape, dtype, next(iter(parameters.values()), 0))
        else:
            input, target = draw_classification(shape, dtype)
        options, upstream = draw_call(generator, dtype, shape)
        reduction, case = options["reduction"], (shape, options.copy(), parameters.copy())

        weight, pos_weight = torch.ones(shape).double(), torch.ones(()).double()
        if generator.random() < 0.5:
            options["weight"] = eighths(shape[generator.randint(0, 1) :]) + 0.125
            weight = weight * options["weight"]
        if name.startswith("binary") and generator.random() < 0.5:
            pos_weight = parameters["pos_weight"] = eighths(shape[-1:]).double() ** 2
        divisor = weight.sum() if name in ("mse_loss", "l1_loss") else weight.numel()
        divisor = divisor if reduction == "mean" else 1

        leaf = input.to(torch.float64, copy=True).requires_grad_()
        terms = weight * terms_of(leaf, target.double(), **parameters)
        exact = reduced(terms, reduction, divisor)
        (exact_gradient,) = torch.autograd.grad(exact, leaf, upstream)
        loss, of_loss, gradient, of_gradient = run(
            getattr(lossrt.torch, name), input, target, upstream, **options, **parameters
        )

        cancels = (target > 0) & (target < 1) & (name in CLASSIFICATIONS)
        mass = pos_weight.clamp(min=1) * (1 + input.double().abs() * cancels)
        bounds = of_loss.loss_relative * terms + of_loss.loss_absolute * (weight * mass).clamp(
            min=1
        )
        assert_loss_within(loss, exact, reduced(bounds, reduction, divisor), case)
        size = (upstream * weight / divisor).abs() * pos_weight.clamp(min=1)
        bound = (
            (of_gradient.gradient_relative + of_gradient.gradient_of_largest) * exact_gradient.abs()
            + of_gradient.gradient_absolute
            + size * of_gradient.gradient_underflow
            + size * of_gradient.gradient_cancellation * cancels
        )
        assert_gradient_within(gradient, exact_gradient, bound, case)


def draw_logits(generator, name, shape, dtype):
    """A student near to or far from its teacher, with the masks that keep the loss finite."""
    teacher = generator.choice([0, 0, 1000]) + generator.choice([0.1, 3, 40]) * torch.randn(shape)
    student = teacher + generator.choice([0, 1e-3, 0.1, 3, 200]) * torch.randn(shape)
    if generator.random() < 0.5:
        masked = torch.rand(3, *shape) < 0.2
        masked[..., generator.randrange(shape[-1])] = False
        student[masked[0] | (masked[1] & (name != "forward_kl"))] = -math.inf
        teacher[masked[0] | (masked[2] & (name != "reverse_kl"))] = -math.inf
    return student.to(dtype), teacher.to(dtype)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("name", ["forward_kl", "reverse_kl", "jensen_shannon"])
def test_a_divergence_keeps_its_guarantee(name, dtype, run):
    generator = random.Random(f"{name} {dtype}")
    for _ in range(CASES):
        shape = generator.choice([(1,), (9, 2), (2, 3, 33), (5, 1000), (3, 4099), (2, 32003)])
        student, teacher = draw_logits(generator, name, shape, dtype)
        parameters = {"temperature": generator.choice([0.3, 1.0, 1.0, 4.0])}
        if name == "jensen_shannon":
            parameters["beta"] = generator.choice([0.001, 0.3, 0.5, 0.999])
        options, upstream = draw_call(generator, dtype, shape[:-1])
        reduction, case = options["reduction"], (shape, options.copy(), parameters)

        weights = torch.ones(shape[:-1]).double()
        if generator.random() < 0.5:
            weights = options["row_weights"] = eighths(shape[:-1]).double()
        divisor = weights.numel() if reduction == "mean" else 1

        leaf = student.to(torch.float64, copy=True).requires_grad_()
        terms = weights * oracle.divergence(name, leaf, teacher.double(), **parameters)
        exact = reduced(terms, reduction, divisor)
        (exact_gradient,) = torch.autograd.grad(exact, leaf, upstream)
        loss, of_loss, gradient, of_gradient = run(
            getattr(lossrt.torch, name), student, teacher, upstream, **options, **parameters
        )

        temperature = parameters["temperature"]
        log_s, log_t = ((x.double() / temperature).log_softmax(-1) for x in (student, teacher))
        s, t = log_s.exp(), log_t.exp()
        logs = -log_s.nan_to_num(neginf=0) - log_t.nan_to_num(neginf=0)
        spread = 1 + ((s + t) * logs).sum(-1)
        bounds = of_loss.loss_relative * terms.abs() + of_loss.statistic_absolute * weights * spread
        assert_loss_within(loss, exact, reduced(bounds, reduction, divisor), case)
        assert (loss >= 0).all(), case

        size, growth = (s + t, 1) if name == "forward_kl" else (s, spread[..., None] + logs)
        factor = (upstream * weights / divisor).abs()[..., None] / temperature * growth
        bound = (
            of_gradient.gradient_relative * exact_gradient.abs()
            + of_gradient.gradient_absolute
            + factor * (of_gradient.gradient_underflow + of_gradient.gradient_cancellation * size)
        )
        assert_gradient_within(gradient, exact_gradient, bound, case)
