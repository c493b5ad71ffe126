"""The pointwise losses as drop-ins: weights, broadcasting and targets."""

import pytest
import torch
from cases import namesakes
from oracle import assert_agrees, focal_loss
from torch.nn import functional as F
from torch.testing import assert_close

import lossrt.torch
from lossrt.torch import binary_cross_entropy_with_logits as bce
from lossrt.torch import mse_loss, sigmoid_focal_loss

WEIGHTED = ["huber_loss", "mse_loss", "l1_loss"]


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
@pytest.mark.parametrize("name", [*WEIGHTED, bce.__name__])
def test_weights_and_their_mean_are_pytorchs(name, reduction, device):
    for dtype in (torch.float16, torch.bfloat16, torch.float32, torch.float64):
        input, target, weight = torch.rand(3, 4, 5, device=device).to(dtype)
        for each in (weight, weight > 0.5):
            assert_agrees(*namesakes(name), 4 * input - 2, target, weight=each, reduction=reduction)


@pytest.mark.parametrize("name", WEIGHTED)
def test_a_broadcast_input_keeps_pytorchs_weighted_mean(name, device):
    input, weight = torch.rand(2, 5, device=device)
    with pytest.warns(UserWarning, match="broadcast") as caught:
        assert_agrees(*namesakes(name), input, torch.rand(3, 5).to(device), weight=weight)
    assert caught[0].filename == assert_agrees.__code__.co_filename  # the caller's


def test_a_weight_of_zero_hides_a_missing_target(device):
    input, target = torch.randn(2, 8, device=device)
    target[::3] = torch.nan
    known = ~target.isnan()

    def of_known(input, target, weight):
        return F.mse_loss(input[weight], target[weight])

    assert_agrees(mse_loss, of_known, input, target, weight=known)
    assert mse_loss(input, target, weight=torch.zeros_like(known)).isnan()
    assert mse_loss(input, target, weight=torch.zeros_like(known), empty_mean="zero") == 0


@pytest.mark.parametrize("name", ["smooth_l1_loss", *WEIGHTED])
def test_a_regression_target_gets_its_gradient(name, device):
    ours, theirs = namesakes(name)
    input, target = torch.randn(2, 4, 5, device=device)
    assert_agrees(lambda t, x: ours(x, t), lambda t, x: theirs(x, t), target, input)
    with pytest.warns(UserWarning, match="broadcast"):
        assert_agrees(lambda t, x: ours(x, t), lambda t, x: theirs(x, t), target[0], input)


@pytest.mark.parametrize("shape", [(7,), (6, 7), (5, 6, 7)], ids=str)
def test_weights_of_the_last_axes_are_not_copied(shape, device, copies):
    input, target = torch.rand(2, 5, 6, 7, device=device).bfloat16()
    weight = torch.rand(shape, device=device)
    for each, positive in ((weight, weight), (weight.bfloat16(), weight.flatten()[0])):
        assert_agrees(*namesakes(bce.__name__), input, target, each, pos_weight=positive)
    assert not copies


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
    input, target = 3 * torch.randn(9, 7), torch.randint(3, (9, 7)) / 2
    assert_agrees(sigmoid_focal_loss, theirs, input.to(device), target.to(device), **options)


def test_labels_may_be_integers_or_booleans(device):
    input, labels = torch.randn(9, device=device), torch.randint(2, (9,), device=device)
    for target in (labels, labels.bool()):
        assert_agrees(sigmoid_focal_loss, lambda x, t: focal_loss(x, t.double()), input, target)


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
