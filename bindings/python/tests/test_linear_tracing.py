"""Linear cross entropy under torch.compile, checkpointing, streams and CUDA graphs."""

import functools

import linear_oracle as oracle
import pytest
import torch
from linear_oracle import assert_agrees, assert_near, passes, plans_run, problem
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from lossrt.torch import LinearCrossEntropyLoss, linear_cross_entropy


@pytest.fixture
def compile_(device):
    # On the CPU, inductor's C++ compiler would take longer than all the other tests.
    backend = "inductor" if device == "cuda" else "aot_eager"
    return functools.partial(torch.compile, fullgraph=True, backend=backend)


def every_route(function):
    def total(*operands):
        mean, argmax = function(*operands, shift=1, label_smoothing=0.1, row_outputs=["argmax"])
        losses, entropy = function(*operands, reduction="none", row_outputs=["entropy"])
        return 3 * mean + function(*operands, normalizer=5), losses - entropy, argmax

    return total


def test_every_route_compiles_to_one_graph_for_all_shapes(compile_, device):
    compiled = compile_(every_route(linear_cross_entropy), dynamic=True)
    for rows, stance in (((3, 5), "default"), ((4, 7), "fail_on_recompile")):
        with torch.compiler.set_stance(stance), plans_run() as plans:
            assert_agrees(
                compiled, every_route(oracle.linear_cross_entropy), *problem(device, rows)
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


def test_a_program_exported_for_evaluation_is_differentiable(device):
    hidden, _, targets, _ = problem(device)
    linear = torch.nn.Linear(12, 37, device=device)
    with torch.no_grad():
        program = torch.export.export(LinearCrossEntropyLoss(linear), (hidden.detach(), targets))
    results = oracle.outputs_and_gradients(program.module(), hidden, targets)
    expected = oracle.outputs_and_gradients(
        lambda x: oracle.cross_entropy(linear(x), targets), hidden
    )
    assert_near(results, expected)


@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_checkpointing_gives_the_same_gradients(reduction, device):
    assert_agrees(
        lambda *all: checkpoint(
            linear_cross_entropy, *all, reduction=reduction, use_reentrant=False
        ),
        lambda *all: oracle.linear_cross_entropy(*all, reduction=reduction),
        *problem(device),
    )


def test_meta_tensors_give_shapes_and_types():
    operands = problem("meta", dtype=torch.bfloat16)
    loss, argmax = linear_cross_entropy(*operands, row_outputs=["argmax"])
    loss.backward()
    assert (loss.shape, loss.dtype) == ((), torch.bfloat16)
    assert (argmax.shape, argmax.dtype) == ((2, 7), torch.int64)
    assert (operands[1].grad.shape, operands[1].grad.dtype) == ((37, 12), torch.bfloat16)


def step(*operands):
    fresh = (each.detach().requires_grad_(each.requires_grad) for each in operands)
    return oracle.outputs_and_gradients(every_route(linear_cross_entropy), *fresh)


def test_pytorch_sees_no_synchronisation_even_on_first_use(gpu):
    operands = problem(gpu, (4, 64), 64, 1001)
    torch.cuda.set_sync_debug_mode("error")
    try:
        results = step(*operands)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert_near([each.cpu() for each in results], step(*(each.cpu() for each in operands)))


@pytest.mark.parametrize("schedule", ["whole", "tiles_r96_c256"])
@pytest.mark.parametrize("captured_classes", [1000, 1002], ids=["warm", "selected in capture"])
def test_a_graph_replays_on_new_values(captured_classes, schedule, gpu):
    with plans_run(schedule):
        with torch.cuda.stream(torch.cuda.Stream()):
            step(*problem(gpu, (4, 64), 64, 1000, torch.bfloat16))
        operands = problem(gpu, (4, 64), 64, captured_classes, torch.bfloat16)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            results = step(*operands)
        for _ in range(2):
            operands[0].detach().normal_()
            operands[2].random_(captured_classes)
            graph.replay()
            assert_close(results, step(*operands), rtol=0, atol=0)


def test_a_step_allocates_only_the_gradients_and_the_workspace(gpu):
    operands = problem(gpu, (4096,), 256, 32000, torch.bfloat16)
    cap = 64 << 20
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    linear_cross_entropy(*operands, max_workspace_bytes=cap).backward()
    gradients = sum(each.nbytes for each in operands if each.requires_grad)
    # The allocator rounds each large block up, by less than 2 MiB.
    assert torch.cuda.max_memory_allocated() - before < gradients + cap + (6 << 20)
