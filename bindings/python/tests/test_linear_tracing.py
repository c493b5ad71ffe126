"""Linear cross entropy under torch.compile and checkpointing."""

import functools

import linear_oracle as oracle
import pytest
import torch
from linear_oracle import assert_agrees, assert_near, passes, plans_run, problem
from torch.utils.checkpoint import checkpoint

from lossrt.torch import LinearCrossEntropyLoss, linear_cross_entropy


@pytest.fixture
def compile_(device):
    # On the CPU, inductor's C++ compiler would take longer than all the other tests.
    backend = "inductor" if device == "cuda" else "aot_eager"
    return functools.partial(torch.compile, fullgraph=True, backend=backend)


def test_every_route_compiles_to_one_graph_for_all_shapes(compile_, device):
    compiled = compile_(oracle.every_route(linear_cross_entropy), dynamic=True)
    for rows, stance in (((3, 5), "default"), ((4, 7), "fail_on_recompile")):
        with torch.compiler.set_stance(stance), plans_run() as plans:
            assert_agrees(
                compiled, oracle.every_route(oracle.linear_cross_entropy), *problem(device, rows)
            )
        assert sorted(passes(plans)) == ["backward", "forward", "fused", "fused"]


@pytest.mark.parametrize("in_forward", [True, False])
def test_a_compiled_module_accumulates_under_autocast(in_forward, compile_, device):
    hidden, _, targets, _ = problem(device)
    linear = torch.nn.Linear(12, 37, device=device)
    compiled = compile_(LinearCrossEntropyLoss(linear, gradient_in_forward=in_forward))
    buffer = torch.zeros_like(linear.weight)
    scale = torch.full((), 4.0, device=device) if in_forward else None
    for upstream in (1, 2):
        with torch.autocast(device, torch.bfloat16):
            loss = compiled(hidden, targets, weight_gradient=buffer, gradient_scale=scale)
        (upstream * loss).backward()
    exact = 3 * oracle.cross_entropy(linear(hidden), targets)
    expected = torch.autograd.grad(exact, (hidden, linear.weight))
    assert loss.dtype == torch.float32
    assert_near((hidden.grad.bfloat16(), buffer.bfloat16()), expected)


@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_checkpointing_gives_the_same_gradients(reduction, device):
    assert_agrees(
        lambda *all: checkpoint(
            linear_cross_entropy, *all, reduction=reduction, use_reentrant=False
        ),
        lambda *all: oracle.linear_cross_entropy(*all, reduction=reduction),
        *problem(device),
    )
