"""`lossrt run` for the pointwise losses and the divergences: their options and operands."""

import numpy as np
import pytest
from differentiation import derivative
from numpy.testing import assert_allclose

RANDOM = np.random.default_rng(0)
INPUT, TARGET = RANDOM.normal(0, 3, (2, 2, 3, 4))
PROBABILITIES, WEIGHTS = RANDOM.uniform(size=(2, *INPUT.shape))
PASSES = pytest.mark.parametrize("which", ["split", "fused"])


def magnitude(d):
    """As abs, but with a derivative under a complex step."""
    return d * np.sign(d.real)


def huber(d, delta):
    return np.where(abs(d) < delta, d * d / 2, delta * (magnitude(d) - delta / 2))


def bce(x, t, pos_weight=1):
    return pos_weight * t * np.log(1 + np.exp(-x)) + (1 - t) * np.log(1 + np.exp(x))


def focal(x, t, alpha, gamma):
    p = 1 / (1 + np.exp(-x))
    return (alpha * t + (1 - alpha) * (1 - t)) * (p + t - 2 * p * t) ** gamma * bce(x, t)


def kl(a, b):
    return (a * np.log(a / b)).sum(-1)


def jensen_shannon(s, t, beta):
    mixture = beta * t + (1 - beta) * s
    return beta * kl(t, mixture) + (1 - beta) * kl(s, mixture)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


@PASSES
@pytest.mark.parametrize(
    ("loss", "flags", "formula"),
    [
        ("smooth-l1", {"beta": 2}, lambda d: huber(d, 2) / 2),
        ("huber", {"delta": 2}, lambda d: huber(d, 2)),
        ("mse", {}, lambda d: d * d),
        ("l1", {}, magnitude),
    ],
)
def test_regression_gives_both_gradients(lossrt, which, loss, flags, formula):
    files = {"input": INPUT, "target": TARGET, "weight": WEIGHTS, "upstream": np.array(3.0)}
    mean, gradient, of_target = lossrt.results(
        loss, "loss", "grad", "target_grad", **files, **flags, pass_=which
    )
    assert_allclose(mean, (WEIGHTS * formula(INPUT - TARGET)).mean(), rtol=1e-10)
    expected = derivative(lambda x: 3 * (WEIGHTS * formula(x - TARGET)).mean(), INPUT)
    assert_allclose([gradient, -of_target], [expected, expected], rtol=1e-10)


@pytest.mark.parametrize(
    ("loss", "flags", "formula"),
    [
        ("bce-with-logits", {"pos_weight": np.array(2.0)}, bce),
        ("bce-with-logits", {"pos_weight": np.arange(4.0)}, bce),
        ("sigmoid-focal", {"alpha": 0.4, "gamma": 1.5}, focal),
    ],
)
def test_weights_may_lie_along_the_last_axis(lossrt_anywhere, loss, flags, formula):
    weights = WEIGHTS[0, 0]
    files = {"input": INPUT, "target": PROBABILITIES, "weight": weights}
    losses, gradient, of_target = lossrt_anywhere.results(
        loss, "loss", "grad", "target_grad", **files, **flags, reduction="none"
    )

    def expected(x, t=PROBABILITIES):
        return weights * formula(x, t, **flags)

    assert_allclose(losses, expected(INPUT), rtol=1e-10, strict=True)
    assert_allclose(gradient, derivative(lambda x: expected(x).sum(), INPUT), rtol=1e-9)
    by_target = derivative(lambda t: expected(INPUT, t).sum(), PROBABILITIES)
    assert_allclose(of_target, by_target, rtol=1e-9)


@PASSES
@pytest.mark.parametrize(
    ("loss", "flags", "formula"),
    [
        ("forward-kl", {}, lambda s, t: kl(t, s)),
        ("reverse-kl", {}, kl),
        ("jensen-shannon", {"beta": 0.3}, jensen_shannon),
        ("jensen-shannon", {"beta": 0}, lambda s, t, beta: kl(t, s)),
        ("jensen-shannon", {"beta": 1}, lambda s, t, beta: kl(s, t)),
    ],
)
def test_divergence_has_its_classes_last(lossrt_anywhere, which, loss, flags, formula):
    mask, weights = np.array([[True, False, True], [True, True, False]]), WEIGHTS[..., 0]
    files = {"input": INPUT, "target": TARGET, "row_mask": mask, "row_weight": weights}
    mean, gradient = lossrt_anywhere.results(
        loss, "loss", "grad", **files, **flags, temperature=2, pass_=which
    )

    def expected(x):
        return (weights * formula(softmax(x / 2), softmax(TARGET / 2), **flags))[mask].mean()

    assert_allclose(mean, expected(INPUT), rtol=1e-10)
    assert_allclose(gradient, derivative(expected, INPUT), rtol=1e-9)


@pytest.mark.parametrize(
    ("loss", "flags", "cause"),
    [
        ("hinge", {}, "|smooth-l1|huber"),
        ("smooth-l1", {"target": TARGET.T}, "--target has shape (4, 3, 2)"),
        ("smooth-l1", {"save_lse": "x"}, "--save-lse does not apply to smooth-l1"),
        ("smooth-l1", {"delta": 2}, "--delta does not apply"),
        ("huber", {"delta": 0}, "delta"),
        ("mse", {"weight": np.ones(3)}, "it must be (2, 3, 4) or (4,)"),
        ("mse", {"weight": WEIGHTS, "save_grad": "weight.npy"}, "weight.npy: "),
        ("mse", {"pass_": "forward", "save_target_grad": "x"}, "no gradient"),
        ("bce-with-logits", {"pos_weight": np.ones(3)}, "it must be (4,) or ()"),
        ("forward-kl", {"save_target_grad": "x"}, "--save-target-grad does not apply"),
        ("mse", {"class_axis": 1}, "--class-axis does not apply"),
        ("forward-kl", {"beta": 0.5}, "--beta does not apply"),
        ("forward-kl", {"target": np.zeros((2, 3), int)}, "it must be (2, 3, 4)"),
        ("forward-kl", {"row_mask": np.full((2, 3), -100)}, "--row-mask holds -100"),
        ("jensen-shannon", {"beta": 1.5}, "beta"),
    ],
)
def test_refusal_names_its_cause(lossrt, loss, flags, cause):
    assert cause in lossrt.refusal("run", loss, **({"input": INPUT, "target": TARGET} | flags))
