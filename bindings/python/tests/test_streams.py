"""What only a GPU has: streams, graphs, synchronisation and several devices."""

import linear_oracle
import pytest
import torch
from cases import EARLY, OVERWRITE, in_fresh_process
from oracle import assert_agrees, problem
from torch.nn import functional as F
from torch.testing import assert_close

import lossrt.torch
from lossrt.torch import cross_entropy, forward_kl, mse_loss, smooth_l1_loss, token_logprobs

# Long enough for the host to run far ahead of the GPU.
DELAY_CYCLES = 4_000_000_000


def step(logits, tokens):
    """A loss through every route, and its gradient."""
    leaf = logits.detach().requires_grad_()
    scale = torch.full((), 4.0, device=logits.device)
    early = {"gradient_in_forward": True, "overwrite_logits": True, "gradient_scale": scale}
    logprobs, entropy = token_logprobs(leaf, tokens, return_entropy=True)
    loss = (
        cross_entropy(leaf, tokens, shift=1)
        + cross_entropy(leaf + 1, tokens, shift=1, normalizer=100, **early)
        + smooth_l1_loss(logprobs, entropy)
        + mse_loss(logprobs, entropy, weight=tokens > 99)
        + lossrt.torch.binary_cross_entropy_with_logits(leaf, logits > 1, pos_weight=scale)
        + forward_kl(leaf + 1, logits.flip(0), shift=1, mask=tokens > 99, **early)
    )
    return loss.detach(), torch.autograd.grad(loss, leaf)[0]


def batch(device, classes=1000):
    logits = torch.randn(4, 64, classes, device=device)
    return logits, torch.randint(classes, (4, 64), device=device)


def linear_step(*operands):
    fresh = (each.detach().requires_grad_(each.requires_grad) for each in operands)
    losses = linear_oracle.every_route(lossrt.torch.linear_cross_entropy)
    return linear_oracle.outputs_and_gradients(losses, *fresh)


def layer(device, classes=1000, dtype=torch.bfloat16):
    return linear_oracle.problem(device, (4, 64), 64, classes, dtype)


def test_work_is_queued_on_the_current_stream_and_never_waited_for(gpu):
    logits, tokens = batch(gpu)
    expected = step(logits, tokens)
    late = torch.zeros_like(logits)
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        stream.wait_stream(torch.cuda.default_stream())
        step(late, tokens)  # fills this stream's pool of memory
        torch.cuda.synchronize()
        torch.cuda._sleep(DELAY_CYCLES)
        awake = stream.record_event()
        late.copy_(logits)
        result = step(late, tokens)
        assert not awake.query()
    stream.synchronize()
    assert_close(result, expected, rtol=0, atol=0)


def test_pytorch_sees_no_synchronisation_even_on_first_use(gpu):
    (logits, tokens), operands = batch(gpu, 1001), layer(gpu, 1001, torch.float32)
    torch.cuda.set_sync_debug_mode("error")
    try:
        results, of_linear = step(logits, tokens), linear_step(*operands)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert_close(results, step(logits.cpu(), tokens.cpu()), check_device=False)
    expected = linear_step(*(each.cpu() for each in operands))
    linear_oracle.assert_near([each.cpu() for each in of_linear], expected)


@pytest.mark.parametrize("schedule", [None, "whole", "tiles_r96_c256"])
@pytest.mark.parametrize("captured_classes", [1000, 1002], ids=["warm", "selected in capture"])
def test_a_graph_replays_on_new_values(captured_classes, schedule, gpu):
    run, draw = (linear_step, layer) if schedule else (step, batch)
    with linear_oracle.plans_run(schedule):
        with torch.cuda.stream(torch.cuda.Stream()):
            run(*draw(gpu))
        operands, graph = draw(gpu, captured_classes), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            results = run(*operands)
        for _ in range(2):
            for operand, values in zip(operands, draw(gpu, captured_classes), strict=True):
                operand.detach().copy_(values.detach())
            graph.replay()
            assert_close(results, run(*operands), rtol=0, atol=0)


def test_a_graph_refuses_a_tensor_on_the_host_but_a_compiler_works_around_it(gpu):
    (logits, targets), smoothing = problem(gpu), torch.tensor(0.0)
    with torch.cuda.graph(torch.cuda.CUDAGraph()), pytest.raises(RuntimeError, match="would miss"):
        cross_entropy(logits.detach() + 0, targets, label_smoothing=smoothing)
    compiled = torch.compile(cross_entropy, mode="reduce-overhead", fullgraph=True)
    for value in (0.1, 0.2, 0.3, 0.4, 0.5):
        loss = compiled(logits.detach(), targets, label_smoothing=value)
        assert_close(loss, F.cross_entropy(logits, targets, label_smoothing=value))


def peak_bytes(loss, *operands, **options):
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    loss(*operands, **options).backward()
    return torch.cuda.max_memory_allocated() - before


def test_the_gradient_in_place_allocates_under_a_hundredth_of_the_logits(gpu):
    logits, targets = problem(gpu, (512, 32000), torch.bfloat16)
    assert peak_bytes(cross_entropy, logits, targets, **EARLY, **OVERWRITE) < logits.nbytes / 100


def test_a_linear_step_allocates_only_the_gradients_and_the_workspace(gpu):
    operands, cap = linear_oracle.problem(gpu, (4096,), 256, 32000, torch.bfloat16), 64 << 20
    gradients = sum(each.nbytes for each in operands if each.requires_grad)
    peak = peak_bytes(lossrt.torch.linear_cross_entropy, *operands, max_workspace_bytes=cap)
    assert peak < gradients + cap + (6 << 20)  # Each large block is rounded up by under 2 MiB.


def test_the_tensors_device_is_used_and_the_current_one_kept(gpu):
    if torch.cuda.device_count() < 2:
        pytest.skip("one GPU")
    assert_agrees(cross_entropy, F.cross_entropy, *problem("cuda:1"))
    assert torch.cuda.current_device() == 0


GREEN = """
    import torch, lossrt
    from cases import CASES, Case
    from torch.cuda.green_contexts import GreenContext

    # Rows this long take clusters of 16 on a whole H100, which 16 multiprocessors cannot launch.
    cases = [Case(name, "cuda", 32, 262144) for name in CASES if "sharded" not in name]
    expected = [case.run(case.ours) for case in cases]
    whole_id = lossrt.context_id()
    torch.cuda.synchronize()
    green = GreenContext.create(num_sms=16, device_id=0)
    {enter}
    stream = torch.cuda.current_stream().cuda_stream
    context = lossrt.Context.from_stream(stream)
    assert (context.multiprocessors, lossrt.context_id(stream) == whole_id) == (16, False)
    for case, results in zip(cases, expected):
        late, values = case.input.detach(), case.input.detach().clone()
        for _ in range(2):
            late.zero_(), torch.cuda.synchronize(), torch.cuda._sleep(60_000_000)
            late.copy_(values)
            loss = case.ours(**case.operands).clone()
            torch.testing.assert_close(loss.detach(), results[0], rtol=1e-4, atol=1e-4)
        if stream:  # Autograd's thread does not inherit a context that is merely current.
            torch.testing.assert_close(case.run(case.ours), results, rtol=1e-3, atol=1e-4)

    logits, targets = cases[0].input.detach(), cases[0].operands["target"]
    plan = lossrt.CrossEntropy(rows=32, classes=262144).select(context)
    loss, workspace = logits.new_zeros(()), logits.new_empty(plan.workspace_bytes)
    plan.run(logits=logits, targets=targets, loss=loss, workspace=workspace, stream=stream)
    torch.testing.assert_close(loss, torch.nn.functional.cross_entropy(logits, targets))
"""


@pytest.mark.parametrize("enter", ["green.set_context()", "torch.cuda.set_stream(green.Stream())"])
def test_every_loss_and_a_plan_follow_a_green_context(enter, gpu):
    pytest.importorskip("torch.cuda.green_contexts")
    in_fresh_process(GREEN.format(enter=enter))


def test_the_environment_cannot_make_float32_products_tf32(gpu):
    script = """
        from cases import Case
        case = Case("linear_cross_entropy", "cuda", 2048, 4096, features=64)
        ours, exact = case.run(case.ours)[1], case.run(case.exact)[1]
        assert (ours - exact).abs().max() < 3e-5 * exact.abs().max()  # TF32 rounds to 5e-4
    """
    in_fresh_process(script, NVIDIA_TF32_OVERRIDE="1")
