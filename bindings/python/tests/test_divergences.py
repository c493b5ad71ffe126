"""The divergences' options, views, routes and modules."""

import functools
import random

import pytest
import torch
from oracle import assert_agrees, divergence, random_shape, random_view
from torch.nn import functional as F

import lossrt.torch
from lossrt.torch import forward_kl, jensen_shannon, reverse_kl

NAMES = ["forward_kl", "reverse_kl", "jensen_shannon"]


def pair(device, shape=(3, 6, 11), dtype=torch.float32):
    return tuple((3 * torch.randn(shape)).to(device, dtype) for _ in range(2))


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


@pytest.mark.parametrize("name", NAMES)
def test_identical_logits_give_exactly_zero(name, device):
    logits = pair(device)[0].requires_grad_()
    loss = getattr(lossrt.torch, name)(logits, logits.detach(), temperature=0.7)
    assert loss == 0
    assert not torch.autograd.grad(loss, logits)[0].any()


@pytest.mark.parametrize("dtype", [torch.bool, torch.int64, torch.float32], ids=str)
def test_a_mean_is_over_the_kept_rows_whatever_the_others_hold(dtype, device):
    logits, teacher = pair(device)
    kept, weights = torch.rand(3, 6, device=device) < 0.6, torch.rand(3, 6, device=device)
    logits[~kept] = torch.nan
    assert_agrees(
        lambda s, t: reverse_kl(s, t, mask=(256 * kept).to(dtype), row_weights=weights),
        lambda s, t: (weights[kept] * divergence("reverse_kl", s[kept], t[kept])).mean(),
        logits,
        teacher,
    )
    nothing = torch.zeros_like(kept)
    assert reverse_kl(logits, teacher, mask=nothing).isnan()
    assert reverse_kl(logits, teacher, mask=nothing, empty_mean="zero") == 0


def test_shift_takes_the_later_tokens_mask_and_weight_and_copies_nothing(device, copies):
    mask, weights = torch.rand(3, 6, device=device) < 0.6, torch.rand(3, 6, device=device)

    def rows(s, t):
        return divergence("forward_kl", s[:, :-2], t[:, :-2])

    def weighted(s, t):
        return (rows(s, t) * (mask * weights)[:, 2:]).sum() / mask[:, 2:].sum()

    shifted = functools.partial(forward_kl, shift=2)
    assert_agrees(shifted, lambda s, t: rows(s, t).mean(), *pair(device))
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
    assert_agrees(forward_kl, lambda *x: divergence("forward_kl", *x).mean(), logits, teacher)
    assert not copies


@pytest.mark.parametrize("route", ["default", "overwrite_logits", "gradient_in_forward", "both"])
def test_any_strides_are_taken(route, device):
    generator = random.Random(route)
    early = route in ("gradient_in_forward", "both")
    routes = {
        "gradient_in_forward": early,
        "overwrite_logits": route in ("overwrite_logits", "both"),
    }
    values = functools.partial(torch.rand, device=device)
    for _ in range(150):
        shape, name = random_shape(generator), generator.choice(NAMES)
        reduction = generator.choice(["sum", "sum" if early else "none"])

        def ours(s, t, mask, weights, name=name, reduction=reduction):
            function = getattr(lossrt.torch, name)
            return function(s, t, mask=mask, row_weights=weights, reduction=reduction, **routes)

        def theirs(s, t, mask, weights, name=name, reduction=reduction):
            rows = divergence(name, s, t) * mask * weights
            return rows.sum() if reduction == "sum" else rows

        assert_agrees(
            ours,
            theirs,
            random_view(shape, generator, values),
            random_view(shape, generator, values),
            random_view(shape[:-1], generator, lambda shape: values(shape) < 0.7),
            random_view(shape[:-1], generator, values),
        )


@pytest.mark.parametrize("shape", [(0, 5), (2, 0, 5)], ids=str)
def test_no_rows_give_an_empty_result(shape, device):
    rows = functools.partial(divergence, "forward_kl")
    assert_agrees(functools.partial(forward_kl, reduction="none"), rows, *pair(device, shape))
    assert_agrees(forward_kl, lambda *x: rows(*x).mean(), *pair(device, shape))


def test_autocast_or_a_float32_teacher_gives_a_float32_loss(device):
    logits, teacher = pair(device, dtype=torch.bfloat16)
    for ours, other, dtype in (
        (forward_kl, teacher, torch.bfloat16),
        (torch.autocast(device, torch.bfloat16)(forward_kl), teacher, torch.float32),
        (forward_kl, teacher.float(), torch.float32),
    ):
        loss, _ = assert_agrees(ours, lambda *x: divergence("forward_kl", *x).mean(), logits, other)
        assert loss.dtype == dtype


def test_a_batch_invariant_row_has_the_same_bits_alone(device):
    logits, teacher = pair(device, (300, 1000))
    rows = functools.partial(jensen_shannon, reduction="none", batch_invariant=True)
    assert rows(logits, teacher)[7] == rows(logits[7], teacher[7])


@pytest.mark.parametrize(
    ("module", "name", "settings"),
    [
        (lossrt.torch.ForwardKLLoss, "forward_kl", {}),
        (lossrt.torch.ReverseKLLoss, "reverse_kl", {}),
        (lossrt.torch.JensenShannonLoss, "jensen_shannon", {"beta": 0.1}),
    ],
)
def test_a_modules_temperature_can_change_between_steps(module, name, settings, device):
    loss = module(temperature=4, shift=1, **settings)
    for temperature in (4, 2):
        rows = functools.partial(divergence, name, temperature=temperature, **settings)
        assert_agrees(
            functools.partial(loss, normalizer=9),
            lambda *x, rows=rows: rows(*x)[:, :-1].sum() / 9,
            *pair(device),
        )
        loss.temperature /= 2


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
