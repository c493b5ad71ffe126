"""The pointwise losses as drop-ins: weights, broadcasting, routes and modules."""

import functools
import random

import pytest
import torch
from oracle import assert_agrees, focal_loss, random_shape, random_view
from torch.nn import functional as F
from torch.testing import assert_close

import lossrt.torch
from lossrt.torch import binary_cross_entropy_with_logits, mse_loss, sigmoid_focal_loss

BCE = "binary_cross_entropy_with_logits"
REGRESSIONS = ["smooth_l1_loss", "huber_loss", "mse_loss", "l1_loss"]
WEIGHTED = ["huber_loss", "mse_loss", "l1_loss", BCE]
REDUCTIONS = ["none", "mean", "sum"]


def both(name, **options):
    return (functools.partial(getattr(module, name), **options) for module in (lossrt.torch, F))


def with_weight(function):
    return lambda input, target, weight: function(input, target, weight=weight)


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize("name", WEIGHTED)
def test_weights_and_their_mean_are_pytorchs(name, reduction, device):
    ours, theirs = map(with_weight, both(name, reduction=reduction))
    for dtype in (torch.bfloat16, torch.float32, torch.float64):
        input, target, weight = torch.rand(3, 4, 5, device=device).to(dtype)
        assert_agrees(ours, theirs, 4 * input - 2, target, weight)
        assert_agrees(ours, theirs, 4 * input - 2, target, weight > 0.5)


@pytest.mark.parametrize("name", ["huber_loss", "mse_loss", "l1_loss"])
def test_a_broadcast_input_keeps_pytorchs_weighted_mean(name, device):
    input, weight = torch.rand(2, 5, device=device)
    with pytest.warns(UserWarning, match="broadcast") as caught:
        assert_agrees(*map(with_weight, both(name)), input, torch.rand(3, 5).to(device), weight)
    assert caught[0].filename == __file__


def test_a_weight_of_zero_hides_a_missing_target(device):
    input, target = torch.randn(2, 8, device=device)
    target[::3] = torch.nan
    known = ~target.isnan()
    assert_agrees(
        with_weight(mse_loss), lambda x, t, w: F.mse_loss(x[w], t[w]), input, target, known
    )
    assert mse_loss(input, target, weight=torch.zeros_like(known)).isnan()
    assert mse_loss(input, target, weight=torch.zeros_like(known), empty_mean="zero") == 0


@pytest.mark.parametrize("name", REGRESSIONS)
def test_a_regression_target_gets_its_gradient(name, device):
    ours, theirs = both(name)
    input, target = torch.randn(2, 4, 5, device=device)
    assert_agrees(lambda t, x: ours(x, t), lambda t, x: theirs(x, t), target, input)
    with pytest.warns(UserWarning, match="broadcast"):
        assert_agrees(lambda t, x: ours(x, t), lambda t, x: theirs(x, t), target[0], input)


@pytest.mark.parametrize("route", ["default", "overwrite_input", "gradient_in_forward", "both"])
def test_weights_broadcast_over_any_strides(route, device):
    generator = random.Random(route)
    early = route in ("gradient_in_forward", "both")
    routes = {"gradient_in_forward": early, "overwrite_input": route in ("overwrite_input", "both")}
    values = functools.partial(torch.rand, device=device)

    def factor(shape):
        shape = [generator.choice([1, extent]) for extent in shape[generator.randint(0, 2) :]]
        dtype = generator.choice([torch.float32, torch.float32, torch.float64])
        return random_view(shape, generator, functools.partial(values, dtype=dtype))

    for _ in range(150):
        shape = random_shape(generator)
        reduction = generator.choice(["mean", "sum" if early else "none"])
        ours, theirs = both(BCE, reduction=reduction)
        assert_agrees(
            lambda x, t, w, p, ours=ours: ours(x, t, w, pos_weight=p, **routes),
            lambda x, t, w, p, theirs=theirs: theirs(x, t, w, pos_weight=p),
            random_view(shape, generator, values),
            random_view(shape, generator, values),
            factor(shape),
            factor(shape),
        )


@pytest.mark.parametrize("shape", [(7,), (6, 7), (5, 6, 7)], ids=str)
def test_weights_of_the_last_axes_are_not_copied(shape, device, copies):
    input, target = torch.rand(2, 5, 6, 7, device=device).bfloat16()
    weight = torch.rand(shape, device=device)
    ours, theirs = both(BCE)
    for others in ((weight, weight), (weight.bfloat16(), weight.flatten()[0])):
        assert_agrees(
            lambda x, t, w, p: ours(x, t, w, pos_weight=p),
            lambda x, t, w, p: theirs(x, t, w, pos_weight=p),
            input,
            target,
            *others,
        )
    assert not copies


@pytest.mark.parametrize("shape", [(0, 3), (3, 0)], ids=str)
def test_empty_tensors_take_weights(shape, device):
    empty = torch.zeros(shape, device=device, requires_grad=True)
    weight = torch.ones(shape[1], device=device)
    loss = binary_cross_entropy_with_logits(
        empty, empty.detach(), weight, pos_weight=weight, reduction="sum"
    )
    assert loss == 0
    assert torch.autograd.grad(loss, empty)[0].shape == shape


@pytest.mark.parametrize("in_forward", [False, True])
def test_overwriting_puts_the_gradient_in_the_input(in_forward, device):
    input, target = torch.randn(4, 5, device=device), torch.randn(4, 5, device=device)
    expected = 3 * 2 * (input - target) / 20
    input.requires_grad_(), target.requires_grad_()
    loss = 3 * mse_loss(input, target, overwrite_input=True, gradient_in_forward=in_forward)
    loss.backward(retain_graph=True)
    assert input.grad.data_ptr() == input.data_ptr()
    assert_close((input.grad, target.grad), (expected, -expected))
    with pytest.raises(RuntimeError, match=r"overwrite_input .* allows one backward"):
        loss.backward()


@pytest.mark.parametrize("options", [{}, {"alpha": -1, "gamma": 1.5, "reduction": "mean"}], ids=str)
def test_the_focal_loss_is_torchvisions(options, device):
    theirs = pytest.importorskip("torchvision.ops").sigmoid_focal_loss
    assert_agrees(
        functools.partial(sigmoid_focal_loss, **options),
        functools.partial(theirs, **options),
        3 * torch.randn(9, 7, device=device),
        torch.randint(3, (9, 7), device=device) / 2,
    )


def test_labels_may_be_integers_or_booleans(device):
    input, labels = torch.randn(9, device=device), torch.randint(2, (9,), device=device)
    for target in (labels, labels.bool()):
        assert_agrees(sigmoid_focal_loss, lambda x, t: focal_loss(x, t.double()), input, target)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("SmoothL1Loss", {"beta": 0.3}),
        ("HuberLoss", {"delta": 0.3}),
        ("MSELoss", {}),
        ("L1Loss", {}),
        ("BCEWithLogitsLoss", {"weight": torch.ones(5) / 3, "pos_weight": torch.arange(5.0)}),
    ],
)
def test_modules_match_pytorchs_and_apply_their_options(name, settings, device):
    ours = getattr(lossrt.torch, name)(reduction="sum", **settings).to(device)
    theirs = getattr(torch.nn, name)(reduction="sum", **settings).to(device, torch.float64)
    assert isinstance(ours, type(theirs))
    assert ours.state_dict().keys() == theirs.state_dict().keys()
    input, target = torch.rand(2, 4, 5, device=device).bfloat16()
    assert_agrees(ours, theirs, input, target)

    ours.reduction, ours.loss_dtype = "mean", torch.float32
    loss, _ = assert_agrees(
        functools.partial(ours, normalizer=7), lambda *x: theirs(*x) / 7, input, target
    )
    assert loss.dtype == torch.float32


def test_the_focal_module_takes_a_weight_and_a_count_of_positives(device):
    module = lossrt.torch.SigmoidFocalLoss(0.4, 3, "mean", gradient_in_forward=True)
    assert_agrees(
        lambda x, t, w: module(x, t, weight=w, normalizer=t.sum()),
        lambda x, t, w: (w * focal_loss(x, t, 0.4, 3)).sum() / t.sum(),
        torch.randn(6, 4, device=device),
        torch.eye(6, 4, device=device),
        torch.rand(6, 1, device=device),
    )


bce = binary_cross_entropy_with_logits


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: bce(x, x[0]), ValueError, r"targets has shape \(5,\)"),
        (lambda x: bce(x, x, x[:, 0]), ValueError, "weight has .* must broadcast"),
        (lambda x: bce(x, x, pos_weight=x[None]), ValueError, "pos_weight has .* must broadcast"),
        (lambda x: mse_loss(x.long(), x.long()), TypeError, "must be float16"),
        (lambda x: mse_loss(x, x, reduction="all"), ValueError, "reduction is 'all'"),
        (lambda x: mse_loss(x, x, normaliser=2), TypeError, "normaliser"),
        (lambda x: lossrt.torch.MSELoss(normalizer=2), TypeError, "no option normalizer"),
        (lambda x: lossrt.torch.huber_loss(x, x, delta=0), lossrt.Error, "delta"),
        (lambda x: sigmoid_focal_loss(x, x, alpha=2), lossrt.Error, "alpha"),
        (lambda x: sigmoid_focal_loss(x, x, gradient_in_forward=True), ValueError, "one upstream"),
    ],
)
def test_bad_arguments_get_a_clear_error(call, error, message, device):
    with pytest.raises(error, match=message):
        call(torch.rand(4, 5, device=device))
