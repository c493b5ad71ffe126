"""The modules: as PyTorch's, as their functions, and from release 1.0's pickles."""

import inspect
import pickle
from functools import partial

import pytest
import torch
from cases import Case, halved
from oracle import assert_agrees, problem

import lossrt.torch
from lossrt.torch import CrossEntropyLoss, cross_entropy

WEIGHT = torch.arange(11.0) / 3


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("CrossEntropyLoss", {"weight": WEIGHT, "ignore_index": 3, "label_smoothing": 0.1}),
        ("SmoothL1Loss", {"beta": 0.3}),
        ("HuberLoss", {"delta": 0.3}),
        ("MSELoss", {}),
        ("L1Loss", {}),
        ("BCEWithLogitsLoss", {"weight": WEIGHT, "pos_weight": WEIGHT.flip(0)}),
    ],
)
def test_a_module_matches_pytorchs_and_applies_its_options(name, settings, device):
    ours = getattr(lossrt.torch, name)(reduction="sum", **settings).to(device)
    theirs = getattr(torch.nn, name)(reduction="sum", **settings).to(device, torch.float64)
    assert isinstance(ours, type(theirs))
    assert ours.state_dict().keys() == theirs.state_dict().keys()
    input, indices = problem(device, dtype=torch.bfloat16)
    operands = input, indices if name == "CrossEntropyLoss" else torch.rand_like(input)
    assert_agrees(ours, theirs, *operands)

    ours.reduction, ours.loss_dtype = "mean", torch.float32
    loss, _ = assert_agrees(partial(ours, normalizer=7), lambda *x: theirs(*x) / 7, *operands)
    assert loss.dtype == torch.float32


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (lossrt.torch.ForwardKLLoss, "forward_kl"),
        (lossrt.torch.ReverseKLLoss, "reverse_kl"),
        (lossrt.torch.JensenShannonLoss, "jensen_shannon"),
        (lossrt.torch.SigmoidFocalLoss, "sigmoid_focal_loss"),
    ],
)
def test_a_module_takes_each_steps_operands_and_its_changed_attributes(kind, name, device):
    case = Case(name, device)
    module = kind(**case.numbers, reduction="mean", gradient_in_forward=True)
    for settings in (case.numbers, halved(case.numbers)):
        case.formula = partial(case.formula, **settings, reduction="mean")
        case.assert_elements_agree(module, normalizer=9)
        vars(module).update(halved(case.numbers))


def test_the_module_passes_every_option_on(monkeypatch):
    options = {name: object() for name in inspect.getfullargspec(cross_entropy).kwonlyargs}
    per_step = {name: options[name] for name in ("row_weights", "normalizer", "gradient_scale")}
    module = CrossEntropyLoss(**{name: options[name] for name in options.keys() - per_step})
    monkeypatch.setattr(f"{cross_entropy.__module__}.cross_entropy", lambda *_, **given: given)
    assert module(None, None, **per_step).items() >= options.items()


@pytest.mark.parametrize(
    ("module", "old_file"),
    [
        (CrossEntropyLoss(shift=1), b"_cross_entropy_modules"),
        (lossrt.torch.JensenShannonLoss(beta=0.25), b"_divergence_modules"),
        (lossrt.torch.HuberLoss(delta=0.25), b"_pointwise_modules"),
    ],
)
def test_a_module_that_release_1_0_pickled_loads(module, old_file):
    input, other = problem("cpu")
    if isinstance(module, CrossEntropyLoss):
        del module._settings
    else:
        other = torch.rand_like(input)
    old = pickle.dumps(module, 0).replace(module.__module__.encode(), b"lossrt.torch." + old_file)
    assert pickle.loads(old)(input, other) == module(input, other)
