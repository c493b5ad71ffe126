"""The signatures, the options beyond PyTorch's, and bad arguments."""

import functools
import inspect

import oracle
import pytest
import torch
from cases import EARLY
from oracle import assert_agrees, on_host, problem
from torch.nn import functional as F
from torch.testing import assert_close

import lossrt.torch
from lossrt.torch import cross_entropy, smooth_l1_loss, token_logprobs

OWN_SIGNATURE = pytest.mark.xfail(reason="PyTorch's linear loss came later", strict=True)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=OWN_SIGNATURE if "linear" in name.lower() else ())
        for name in lossrt.torch.__all__
        if hasattr(F, name) or hasattr(torch.nn, name)
    ],
)
def test_positional_parameters_are_pytorchs(name):
    def positional(function):
        parameters = inspect.signature(function).parameters.values()
        return [(p.name, p.default) for p in parameters if p.kind == p.POSITIONAL_OR_KEYWORD]

    theirs = getattr(F, name, None) or getattr(torch.nn, name)
    assert positional(getattr(lossrt.torch, name)) == positional(theirs)


@pytest.mark.parametrize("reduction", ["mean", "none"])
@pytest.mark.parametrize("shift", [True, 2, 9])
@pytest.mark.parametrize("shape", [(5, 11), (3, 5, 11), (2, 3, 5, 11)])
def test_shift_scores_later_tokens(shape, shift, reduction, device):
    logits = torch.randn(shape, device=device)
    tokens = torch.randint(11, shape[:-1], device=device)
    tokens[..., 3] = -100

    def sliced(x, t):
        x = x[..., :-shift, :].movedim(-1, 1)
        return F.cross_entropy(x, t[..., shift:], reduction=reduction)

    ours = functools.partial(cross_entropy, shift=shift, reduction=reduction)
    _, gradient = assert_agrees(ours, on_host(sliced), logits, tokens)
    assert gradient.is_contiguous()
    assert not gradient[..., -shift:, :].any()


def test_token_logprobs_and_entropy_are_differentiable_and_masked(device):
    logits = torch.randn(3, 6, 50, device=device).bfloat16()
    tokens = torch.randint(50, (3, 6), device=device)
    mask = torch.rand(3, 6, device=device) < 0.7

    def stacked(function):
        return lambda x: torch.stack(function(x, tokens, mask=mask, shift=1, logit_scale=1.25))

    ours = stacked(functools.partial(token_logprobs, return_entropy=True))
    assert assert_agrees(ours, stacked(oracle.token_logprobs), logits)[0].dtype == torch.float32
    assert_agrees(
        lambda x: token_logprobs(x, tokens),
        lambda x: x.log_softmax(-1).gather(-1, tokens[..., None])[..., 0],
        logits,
    )


def test_a_batch_invariant_row_has_the_same_bits_alone(device):
    logits, tokens = problem(device, (300, 40000), torch.bfloat16)
    together = token_logprobs(logits, tokens, batch_invariant=True)
    assert torch.equal(
        token_logprobs(logits[7:8], tokens[7:8], batch_invariant=True), together[7:8]
    )


def test_a_kernel_compiled_on_request_is_right(device, tmp_path, monkeypatch):
    monkeypatch.setenv("LOSSRT_CACHE_DIR", str(tmp_path))
    options = {"softcap": 5.0, "label_smoothing": 0.1}
    logits, targets = problem(device, (8, 777))
    assert_close(
        cross_entropy(logits, targets, allow_compile=True, **options),
        oracle.cross_entropy(logits.double(), targets, **options).float(),
    )
    assert any(tmp_path.iterdir()) == (device == "cuda")


@pytest.mark.parametrize("dtype", [torch.int32, torch.uint8], ids=str)
def test_narrow_indices_are_accepted(dtype, device):
    assert_agrees(
        lambda x, t: cross_entropy(x, t.to(dtype)), F.cross_entropy, *problem(device, (3, 7, 5))
    )


def test_mixed_types_are_promoted_and_shapes_broadcast(device):
    input, _ = problem(device, dtype=torch.bfloat16)
    target = torch.rand(input.shape, device=device)
    assert assert_agrees(cross_entropy, F.cross_entropy, input, target)[0].dtype == torch.float32
    with pytest.warns(UserWarning, match="broadcast"):
        assert_agrees(smooth_l1_loss, F.smooth_l1_loss, input[0], target)


def test_legacy_arguments_set_the_reduction(device):
    logits, targets = problem(device)
    with pytest.warns(UserWarning, match="deprecated"):
        assert cross_entropy(logits, targets, reduce=False).shape == targets.shape


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x, t: cross_entropy(x, t[1:]), ValueError, r"shape \(5,\); it must be \(6,\)"),
        (lambda x, t: cross_entropy(x, t.float()), ValueError, "target of probabilities"),
        (lambda x, t: cross_entropy(x, t.short()), TypeError, "int64, int32 or uint8"),
        (lambda x, t: cross_entropy(x.long(), t), TypeError, "the input is torch.int64"),
        (lambda x, t: cross_entropy(x[0, 0], t), ValueError, "axis of classes"),
        (lambda x, t: cross_entropy(x, t, x[0, 1:]), ValueError, "class_weights has shape"),
        (lambda x, t: cross_entropy(x, t, row_weights=x), ValueError, "row_weights has shape"),
        (lambda x, t: cross_entropy(x, t, normalizer=t), ValueError, "one value"),
        (lambda x, t: cross_entropy(x, t.to("meta")), RuntimeError, "targets is on meta"),
        (lambda x, t: cross_entropy(x, x, ignore_index=1), ValueError, "ignore_index needs"),
        (lambda x, t: cross_entropy(x, t, reduction="max"), ValueError, "reduction is 'max'"),
        (lambda x, t: cross_entropy(x, t, label_smoothing=2), lossrt.Error, "label_smoothing"),
        (lambda x, t: cross_entropy(x, t, loss_dtype=torch.half), ValueError, "loss_dtype"),
        (lambda x, t: cross_entropy(x, t, shift=-1), ValueError, "shift is -1"),
        (lambda x, t: cross_entropy(x, x, shift=1), TypeError, "class indices"),
        (lambda x, t: cross_entropy(x, t, gradient_scale=x[0, 0]), ValueError, "in_forward"),
        (lambda x, t: cross_entropy(x, t, reduction="none", **EARLY), ValueError, "one upstream"),
        (lambda x, t: token_logprobs(x.T, t), ValueError, "classes last"),
        (lambda x, t: smooth_l1_loss(x, x, beta=-1), lossrt.Error, "beta"),
    ],
)
def test_bad_arguments_get_a_clear_error(call, error, message, device):
    logits, targets = problem(device)
    with pytest.raises(error, match=message):
        call(logits.detach(), targets)
