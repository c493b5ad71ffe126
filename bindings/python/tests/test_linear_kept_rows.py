"""With a bound on the kept rows, the others enter no product."""

import functools
import math
import sys

import linear_oracle as oracle
import numpy as np
import pytest
import torch
from linear_oracle import SCHEDULES, assert_near, outputs_and_gradients, plans_run, problem

from lossrt.torch import LinearCrossEntropyLoss, linear_cross_entropy


def sparse_problem(device, kept=9, rows=(3, 11)):
    """The operands, and the same with NaN in the hidden states of ignored rows."""
    hidden, weight, targets, bias = problem(device, rows)
    targets.view(-1)[torch.randperm(targets.numel())[kept:]] = -100
    spoiled = hidden.detach().masked_fill((targets == -100)[..., None], math.nan).requires_grad_()
    return (hidden, weight, targets, bias), (spoiled, weight, targets, bias)


def assert_right(ours, clean, spoiled, **options):
    theirs = functools.partial(oracle.linear_cross_entropy, **options)
    assert_near(
        outputs_and_gradients(functools.partial(ours, **options), *spoiled),
        outputs_and_gradients(theirs, *map(oracle.in_float64, clean)),
    )


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("bound", [9, 14, 1000, sys.maxsize, torch.tensor(9), "count"], ids=str)
@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_ignored_rows_may_hold_nan(reduction, bound, schedule, device):
    ours = functools.partial(linear_cross_entropy, max_kept_rows=bound)
    options = {"reduction": reduction, "row_outputs": oracle.ALL_ROWS, "z_loss": 0.01}
    with plans_run(schedule):
        assert_right(ours, *sparse_problem(device), **options)


def test_rows_that_a_shift_or_a_weight_drops_are_not_counted(device):
    hidden, weight, targets, bias = clean = problem(device, (2, 40))
    row_weights = (torch.arange(80, device=device).reshape(2, 40) % 8 == 1) * 0.5
    spoiled = hidden.detach().masked_fill(row_weights.roll(-1, 1)[..., None] == 0, math.nan)
    spoiled = (spoiled.requires_grad_(), weight, targets, bias)
    ours = functools.partial(linear_cross_entropy, max_kept_rows="count")
    with plans_run() as plans:
        assert_right(ours, clean, spoiled, shift=1, row_weights=row_weights)
    assert [plan.max_kept_rows for plan in plans] == [16]


@pytest.mark.parametrize("hold", [np.array, torch.tensor])
def test_a_count_follows_a_held_ignore_index(hold, device):
    clean, spoiled = sparse_problem(device)
    ours = functools.partial(linear_cross_entropy, max_kept_rows="count", ignore_index=hold([-100]))
    assert_right(ours, clean, spoiled)


@pytest.mark.parametrize("bound", [0, "count"])
def test_no_row_need_be_kept(bound, device):
    ours = functools.partial(linear_cross_entropy, max_kept_rows=bound)
    assert_right(ours, *sparse_problem(device, kept=0), reduction="sum")


@pytest.mark.parametrize("gradient_in_forward", [False, True])
def test_one_row_too_many_gives_nan(gradient_in_forward, device):
    (hidden, weight, targets, bias), _ = sparse_problem(device)
    loss = linear_cross_entropy(
        hidden, weight, targets, bias, max_kept_rows=8, gradient_in_forward=gradient_in_forward
    )
    loss.backward()
    assert all(each.isnan().all() for each in (loss, weight.grad, bias.grad))
    assert torch.equal(hidden.grad.isnan().all(-1), targets != -100)


@pytest.mark.parametrize("bound", [-1, torch.tensor(-1), np.int64(-2), 9.5, "all"], ids=str)
def test_a_bad_bound_is_refused(bound, device):
    with pytest.raises(ValueError, match="max_kept_rows"):
        linear_cross_entropy(*problem(device), max_kept_rows=bound)


def test_a_counted_bound_compiles_once(device):
    ours = functools.partial(linear_cross_entropy, max_kept_rows="count")
    compiled = torch.compile(ours, fullgraph=True, backend="aot_eager")
    for kept, stance in ((9, "default"), (30, "fail_on_recompile")):
        with torch.compiler.set_stance(stance):
            assert_right(compiled, *sparse_problem(device, kept))


def test_the_module_takes_a_bound_at_each_step(device):
    (hidden, _, targets, _), (spoiled, *_) = sparse_problem(device)
    module = LinearCrossEntropyLoss(torch.nn.Linear(12, 37, device=device))
    assert_near([module(spoiled, targets, max_kept_rows=9)], [module(hidden, targets)])
