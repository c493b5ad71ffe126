"""What all losses share: types, reductions, divisors and derivatives."""

from functools import partial

import pytest
import torch
from cases import CASES, EARLY, UNSHARDED, Case, assert_near
from torch.autograd import forward_ad

REDUCIBLE = [name for name in CASES if name != "token_logprobs"]
# The linear losses round their logits, and test_linear.py has their bounds.
FROM_LOGITS = [name for name in REDUCIBLE if "linear" not in name]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
@pytest.mark.parametrize("name", FROM_LOGITS)
def test_each_type_and_reduction_follows_the_formula(name, reduction, dtype, device):
    case = Case(name, device, 9, 3001 if reduction == "none" else 33, dtype=dtype)
    options = case.numbers | {"normalizer": None, "reduction": reduction}
    real = torch.promote_types(dtype, torch.float32)
    for function, loss_dtype in (
        (case.function, dtype),
        (partial(case.function, loss_dtype=real), real),
        (torch.autocast(device, torch.bfloat16)(case.function), real),
    ):
        assert case.assert_elements_agree(function, **options)[0].dtype == loss_dtype
    if reduction != "none" and "sharded" not in name:
        case.assert_elements_agree(partial(case.function, **EARLY), **options)


@pytest.mark.parametrize("name", REDUCIBLE)
def test_a_mean_divides_by_a_count_of_any_kind(name, device):
    case = Case(name, device)
    for count in (17, torch.tensor(17, device=device), torch.tensor([17.0], device=device)):
        case.assert_elements_agree(case.function, reduction="mean", normalizer=count)


@pytest.mark.parametrize(
    "name", [each for each in REDUCIBLE if "z_loss" in CASES[each] and "soft" not in each]
)
def test_an_invalid_target_and_a_mean_of_nothing_follow_their_policies(name, device):
    case = Case(name, device)
    target = case.operands["target"]
    target[0] = 11
    assert case.ours(**case.operands).isnan()
    ignoring = partial(case.function, invalid_target="ignore")
    case.assert_elements_agree(
        lambda **given: ignoring(**given | {"target": target}),
        target=target.where(target < 11, -100),
    )
    for fill in (11, -100):
        target.fill_(fill)
        assert ignoring(**case.operands).isnan()
        assert ignoring(**case.operands, empty_mean="zero") == 0


@pytest.mark.parametrize("name", UNSHARDED)
def test_every_option_at_once_passes_gradcheck(name, device):
    case = Case(name, device, 4, 5, dtype=torch.float64)
    for reduction in [{}, {"reduction": "none", "normalizer": None}][: 1 + (name in REDUCIBLE)]:
        options = case.operands | case.numbers | reduction
        assert torch.autograd.gradcheck(
            lambda input, options=options: case.function(**options | {case.first: input}),
            case.input,
            check_batched_grad=True,
        )


def test_forward_mode_and_second_derivatives_raise(case):
    loss, values = case.of_input(), case.input.detach()
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward-mode"):
        loss(forward_ad.make_dual(values, values))
    (gradient,) = torch.autograd.grad(loss(case.input), case.input, create_graph=True)
    assert_near([gradient], case.run(case.exact)[1:])
    with pytest.raises(NotImplementedError, match="second derivatives"):
        (gradient.square().sum() + case.input.sum()).backward()
