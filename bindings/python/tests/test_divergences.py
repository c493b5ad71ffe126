"""The divergences' options and views."""

import functools

import pytest
import torch
from oracle import assert_agrees, row_divergences
from torch.nn import functional as F

import lossrt.torch
from lossrt.torch import forward_kl, jensen_shannon, reverse_kl


def pair(device, shape=(3, 6, 11), dtype=torch.float32):
    return tuple((3 * torch.randn(shape)).to(device, dtype) for _ in range(2))


def mean_forward_kl(*logits):
    return row_divergences("forward_kl", *logits).mean()


def test_each_is_what_kl_div_gives(device):
    def kl(a, b):
        return F.kl_div(b.log(), a, reduction="batchmean")

    def mixed(s, t):
        mixture = 0.3 * t + 0.7 * s
        return 0.3 * kl(t, mixture) + 0.7 * kl(s, mixture)

    for ours, theirs in (
        (forward_kl, lambda s, t: kl(t, s)),
        (reverse_kl, kl),
        (functools.partial(jensen_shannon, beta=0), lambda s, t: kl(t, s)),
        (functools.partial(jensen_shannon, beta=1), kl),
        (functools.partial(jensen_shannon, beta=0.3), mixed),
    ):
        assert_agrees(
            functools.partial(ours, temperature=2),
            lambda *logits, theirs=theirs: theirs(*((x / 2).softmax(-1) for x in logits)),
            *pair(device, (6, 11)),
        )


@pytest.mark.parametrize("function", [forward_kl, reverse_kl, jensen_shannon])
def test_identical_logits_give_exactly_zero(function, device):
    logits = pair(device)[0].requires_grad_()
    loss = function(logits, logits.detach(), temperature=0.7)
    assert loss == 0
    assert not torch.autograd.grad(loss, logits)[0].any()


@pytest.mark.parametrize("dtype", [torch.bool, torch.int64, torch.float32], ids=str)
def test_a_mean_is_over_the_kept_rows_whatever_the_others_hold(dtype, device):
    logits, teacher = pair(device)
    kept, weights = torch.rand(3, 6, device=device) < 0.6, torch.rand(3, 6, device=device)
    logits[~kept] = torch.nan
    assert_agrees(
        lambda s, t: reverse_kl(s, t, mask=(256 * kept).to(dtype), row_weights=weights),
        lambda s, t: (weights[kept] * row_divergences("reverse_kl", s[kept], t[kept])).mean(),
        logits,
        teacher,
    )
    nothing = torch.zeros_like(kept)
    assert reverse_kl(logits, teacher, mask=nothing).isnan()
    assert reverse_kl(logits, teacher, mask=nothing, empty_mean="zero") == 0


def test_shift_takes_the_later_tokens_mask_and_weight_and_copies_nothing(device, copies):
    mask, weights = torch.rand(3, 6, device=device) < 0.6, torch.rand(3, 6, device=device)

    def rows(s, t):
        return row_divergences("forward_kl", s[:, :-2], t[:, :-2])

    def weighted(s, t):
        return (rows(s, t) * (mask * weights)[:, 2:]).sum() / mask[:, 2:].sum()

    shifted = functools.partial(forward_kl, shift=2)
    assert_agrees(lossrt.torch.ForwardKLLoss(shift=2), lambda *x: rows(*x).mean(), *pair(device))
    assert_agrees(functools.partial(shifted, reduction="none"), rows, *pair(device))
    assert_agrees(
        functools.partial(shifted, mask=mask, row_weights=weights), weighted, *pair(device)
    )
    assert not copies


@pytest.mark.parametrize(
    "view",
    [
        pytest.param(lambda x: x[:, :-1], id="sliced tokens"),
        pytest.param(lambda x: x[:, :-1, :9], id="and a padded vocabulary"),
        pytest.param(lambda x: x.transpose(0, 1), id="time first"),
        pytest.param(lambda x: x[0, 0], id="one row"),
    ],
)
def test_common_views_are_not_copied(view, device, copies):
    logits, teacher = map(view, pair(device))
    assert_agrees(forward_kl, mean_forward_kl, logits, teacher)
    assert not copies


def test_a_float32_teacher_gives_a_float32_loss(device):
    logits, teacher = pair(device)
    loss, _ = assert_agrees(forward_kl, mean_forward_kl, logits.bfloat16(), teacher)
    assert loss.dtype == torch.float32


def test_a_batch_invariant_row_has_the_same_bits_alone(device):
    logits, teacher = pair(device, (300, 1000))
    rows = functools.partial(jensen_shannon, reduction="none", batch_invariant=True)
    assert rows(logits, teacher)[7] == rows(logits[7], teacher[7])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda s, t: forward_kl(s, t[..., 1:]), ValueError, r"teacher has shape \(3, 6, 10\)"),
        (lambda s, t: forward_kl(s, t.argmax(-1)), TypeError, "must hold logits"),
        (lambda s, t: forward_kl(s, t, mask=s > 0), ValueError, r"mask has .* must be \(3, 6\)"),
        (lambda s, t: forward_kl(s.sum(), t.sum()), ValueError, "axis of classes"),
        (lambda s, t: forward_kl(s, t, shift=-1), ValueError, "shift is -1"),
        (lambda s, t: forward_kl(s, t, beta=0.5), TypeError, "beta"),
        (lambda s, t: forward_kl(s, t, temperature=0), lossrt.Error, "temperature"),
        (lambda s, t: jensen_shannon(s, t, beta=1e-4), lossrt.Error, "beta"),
    ],
)
def test_bad_arguments_get_a_clear_error(call, error, message, device):
    with pytest.raises(error, match=message):
        call(*pair(device))
