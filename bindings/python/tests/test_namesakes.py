"""lossrt.torch.functional and lossrt.torch.nn, against their namesakes in PyTorch."""

import inspect

import lossrt.torch.nn.functional as F
import pytest
import torch

from lossrt.torch import functional, nn

MODULES = {
    "cross_entropy": "CrossEntropyLoss",
    "binary_cross_entropy_with_logits": "BCEWithLogitsLoss",
    "smooth_l1_loss": "SmoothL1Loss",
    "huber_loss": "HuberLoss",
    "mse_loss": "MSELoss",
    "l1_loss": "L1Loss",
    "linear_cross_entropy": "LinearCrossEntropyLoss",
}


def parameters(function):
    return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]


def assert_same(loss, expected, variables):
    results = [(each, *torch.autograd.grad(each.sum(), variables)) for each in (loss, expected)]
    torch.testing.assert_close(*results)


@pytest.mark.parametrize(("function", "module"), MODULES.items())
def test_the_signatures_are_pytorchs(function, module):
    if not hasattr(torch.nn, module):
        pytest.skip(f"this PyTorch has no {module}")
    assert parameters(getattr(F, function)) == parameters(getattr(torch.nn.functional, function))
    assert parameters(getattr(nn, module)) == parameters(getattr(torch.nn, module))


def test_all_other_names_are_pytorchs_own():
    assert F is functional is nn.functional
    assert (F.relu, nn.Linear) == (torch.nn.functional.relu, torch.nn.Linear)
    assert not hasattr(nn, "NoSuchLoss")


@pytest.mark.parametrize(
    ("function", "settings"),
    [
        ("cross_entropy", {"weight": ..., "ignore_index": 1, "label_smoothing": 0.1}),
        ("binary_cross_entropy_with_logits", {"weight": ..., "pos_weight": ...}),
        ("smooth_l1_loss", {"beta": 0.3}),
        ("huber_loss", {"delta": 0.3}),
        ("mse_loss", {}),
        ("l1_loss", {}),
    ],
)
def test_a_loss_has_pytorchs_values(function, settings, device, plans):
    input = torch.randn(6, 4, device=device, requires_grad=True)
    target = torch.rand_like(input)
    target = torch.arange(6, device=device) % 4 if function == "cross_entropy" else target
    settings = {"reduction": "sum"} | {
        name: torch.rand(4, device=device) if each is ... else each
        for name, each in settings.items()
    }
    expected = getattr(torch.nn.functional, function)(input, target, **settings)
    assert_same(getattr(nn, MODULES[function])(**settings)(input, target), expected, input)
    assert plans


@pytest.mark.parametrize("is_soft", [False, True])
@pytest.mark.parametrize("options", [None, "any"])
@pytest.mark.parametrize(("rows", "others"), [((), ()), ((6,), ()), ((6,), (2, 3))])
def test_the_linear_loss_takes_every_shape(rows, others, options, is_soft, device, plans):
    settings = {"weight": torch.rand(7, device=device), "label_smoothing": 0.1, "reduction": "none"}
    loss = nn.LinearCrossEntropyLoss(
        5, 7, out_features=others, bias=True, device=device, options=options, **settings
    )
    input = torch.randn(*rows, 5, device=device, requires_grad=True)
    logits = loss.linear(input).view(*rows, 7, *others)
    target = torch.randint(7, (*rows, *others), device=device)
    target = torch.rand_like(logits) if is_soft else target
    expected = torch.nn.functional.cross_entropy(logits, target, **settings)
    assert_same(loss(input, target), expected, [input, *loss.parameters()])
    assert plans
    assert list(loss.state_dict()) == ["weight", "linear.weight", "linear.bias"]


def test_the_linear_loss_refuses_what_pytorchs_does():
    input, weight, target = torch.ones(2, 5), torch.ones(7, 5), torch.zeros(2, dtype=torch.int64)
    with pytest.raises(ValueError, match="input has shape"):
        F.linear_cross_entropy(input[None], weight, target[None])
    with pytest.raises(ValueError, match="linear_bias has shape"):
        F.linear_cross_entropy(input, weight, target, linear_bias=torch.ones(1))
    with pytest.raises(ValueError, match="ignore_index needs"):
        F.linear_cross_entropy(input, weight, torch.ones(2, 7), ignore_index=-100)
