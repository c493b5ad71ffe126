"""Fixtures. Each test that takes `device` runs on the host and on the GPU."""

import sys

import pytest
import torch
from cases import CASES, Case

from lossrt.torch import _differentiable, _tensors
from lossrt.torch._loss import Loss

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    return request.param


@pytest.fixture
def gpu():
    if not torch.cuda.is_available():
        pytest.skip("no GPU")
    return "cuda"


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def copies(monkeypatch):
    """The names of the tensors that the test's calls copy."""
    copied, copy = set(), _tensors.copy
    monkeypatch.setattr(_tensors, "copy", lambda name, *rest: (copied.add(name), copy(name, *rest)))
    return copied


@pytest.fixture(params=CASES)
def case(request, device):
    """Each of the losses, on each device."""
    return Case(request.param, device)


@pytest.fixture(autouse=True)
def _fresh_compiler():
    yield
    if "torch._dynamo" in sys.modules:
        torch.compiler.reset()


@pytest.fixture
def plans(monkeypatch):
    """The plan of each pass that the test runs."""
    used, launch = [], Loss.launch
    monkeypatch.setattr(Loss, "launch", lambda *call: used.append(launch(*call)))
    # With another tuple there no call counts as the usual one, which stays in the extension.
    monkeypatch.setattr(_differentiable, "LOSS", (*_differentiable.LOSS,))
    return used
