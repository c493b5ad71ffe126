"""Fixtures. Each test that takes `device` runs on the host and on the GPU."""

import pytest
import torch

from lossrt.torch import _launch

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
    """The positions of the tensors that the test's calls copy."""
    copied = set()
    prepare = _launch.prepare

    def recording(*arguments):
        job = prepare(*arguments)
        copied.update(position for position, _ in job.copies)
        return job

    monkeypatch.setattr(_launch, "prepare", recording)
    return copied
