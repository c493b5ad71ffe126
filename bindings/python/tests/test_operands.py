"""Each operand of each loss: its gradient, where it was made, and what has become of its memory."""

import pytest
import torch
from cases import Case, assert_near, freed
from oracle import assert_agrees
from torch.nn import functional as F

from lossrt.torch import cross_entropy
from lossrt.torch._numbers import on_device


def test_a_target_or_a_layer_has_a_gradient_and_all_else_raises(case):
    layer = ("weight", "bias") if "linear" in case.name else ()
    for name, operand in case.operands.items():
        if name == case.first or not (operand.is_floating_point() or name == "mask"):
            continue
        variable = {name: operand.float().clone().requires_grad_()}
        if name in ("target", "targets", *layer):
            for input in (case.input, case.input.detach()):
                case.assert_agrees(**case.numbers, **variable, **{case.first: input})
            case.assert_agrees(torch.compile(case.ours, backend="aot_eager"), **variable)
        else:
            with pytest.raises(NotImplementedError, match="no gradient for"):
                case.ours(**case.operands | variable)


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize("shape", [(5,), (4, 5), (2, 5, 3, 4)], ids=str)
def test_a_soft_targets_gradient_is_pytorchs(shape, reduction, device):
    options = {"reduction": reduction, "label_smoothing": 0.2}
    assert_agrees(
        lambda t, x, w: cross_entropy(x, t, w, overwrite_logits=True, **options),
        lambda t, x, w: F.cross_entropy(x, t, w, **options),
        torch.rand(shape, device=device),
        torch.randn(shape, device=device) + 1000,
        torch.rand(5, device=device),
    )


def test_a_masked_row_or_a_divisor_of_zero_gives_a_soft_target_no_gradient(device):
    case = Case("soft_cross_entropy", device)
    case.input.detach()[3] = torch.nan
    case.operands["target"].requires_grad_()
    assert not case.run(case.ours)[2][3].any()
    assert not case.run(case.ours, normalizer=0)[2].any()


def test_operands_may_come_from_inference_mode(case):
    with torch.inference_mode():
        made = {name: each.clone() for name, each in case.operands.items() if name != case.first}
        numbers = {name: torch.tensor(value) for name, value in case.numbers.items()}
    refill = torch.inference_mode()(lambda: [each.zero_() for each in made.values()])
    assert_near(
        case.run(case.ours, refill, **made, **numbers), case.run(case.exact, **case.numbers)
    )


def test_a_count_on_the_host_joins_an_input_on_another_device():
    count = on_device("normalizer", torch.tensor([4]), torch.ones(2, device="meta").bfloat16())
    assert (count.is_meta, count.dtype) == (True, torch.float32)


def test_torch_func_differentiates_and_maps(case):
    ours = case.of_input(**case.numbers)
    inputs = torch.stack([case.input.detach(), case.input.detach() / 2])
    expected = [
        case.run(case.exact, **case.numbers, **{case.first: each.requires_grad_()})
        for each in inputs.clone()
    ]
    losses, gradients = map(torch.stack, zip(*expected, strict=True))
    loss, pull_back = torch.func.vjp(ours, inputs[0])
    assert_near((loss, *pull_back(torch.ones_like(loss))), expected[0])
    assert_near([torch.func.jacrev(ours)(inputs[0])], [gradients[0]])
    assert_near(torch.vmap(torch.func.grad_and_value(ours))(inputs), (gradients, losses))
    if "sharded" not in case.name:
        compiled = torch.compile(torch.func.grad(ours), fullgraph=True, backend="aot_eager")
        assert_near([compiled(inputs[0])], [gradients[0]])
    mapped = torch.vmap(ours)(inputs.requires_grad_())
    assert_near((mapped, *torch.autograd.grad(mapped.sum(), inputs)), (losses, gradients))
    with pytest.raises(ValueError, match="empty batch"):
        torch.vmap(ours)(inputs[:0])
    with pytest.raises(NotImplementedError, match="second derivatives"):
        torch.func.grad(lambda x: torch.func.grad(ours)(x).sum())(inputs[0])


@pytest.mark.parametrize("bytes_left", [0, 4100])
def test_freed_storage_is_named_in_forward_and_in_backward(bytes_left, case):
    options = {"gradient_in_forward": False} if "linear" in case.name else {}
    shift = {"shift": 1} if case.overwrite != "overwrite_input" and "soft" not in case.name else {}
    held = {name: torch.tensor(value) for name, value in case.numbers.items()}
    case.run(case.ours)  # Calls like this one may repeat its launches.
    for name, operand in (case.operands | held).items():
        for more in ({}, shift):
            with pytest.raises(RuntimeError, match=r"bytes of storage|out of bounds for storage"):
                case.ours(
                    **case.operands
                    | {name: freed(operand, min(bytes_left, 4096 * operand.itemsize))},
                    **more,
                )
    for name in case.operands.keys() - ({"mask"} if case.name == "token_logprobs" else set()):
        operand = case.operands[name].clone()
        with pytest.raises(RuntimeError, match="bytes of storage"):
            case.run(
                case.ours,
                lambda x=operand: x.untyped_storage().resize_(bytes_left % 4096),
                **{name: operand},
                **options,
            )


@pytest.mark.parametrize("in_forward", [False, True])
def test_a_freed_or_negated_accumulator_is_noticed(in_forward, device):
    case = Case("linear_cross_entropy", device)
    weight = case.operands["weight"].requires_grad_()
    buffer = torch._neg_view(torch.zeros_like(weight))
    case.ours(**case.operands, weight_gradient=buffer, gradient_in_forward=in_forward).backward()
    assert_near([buffer], case.run(case.exact)[2:])
    with pytest.raises(RuntimeError, match="weight_gradient needs"):
        case.ours(
            **case.operands, weight_gradient=freed(buffer), gradient_in_forward=in_forward
        ).backward()


class Hollow(torch.Tensor):
    """Has a tensor's attributes, no memory, and no rule for any operator."""

    @classmethod
    def __torch_dispatch__(cls, *_):
        return NotImplemented


def test_an_operand_is_read_by_its_values_or_refused(case):
    for name, operand in case.operands.items():
        values = operand.detach()
        hollow = torch.Tensor._make_wrapper_subclass(
            Hollow, values.shape, dtype=values.dtype, device=values.device
        )
        for unreadable in (hollow, values.to_sparse(), *[values.to("meta")] * (name != case.first)):
            with pytest.raises((TypeError, RuntimeError)):
                case.ours(**case.operands | {name: unreadable})
        if operand.is_floating_point():
            negated = torch._neg_view(-values).requires_grad_(operand.requires_grad)
            assert_near(case.run(case.ours, **{name: negated}), case.run(case.exact))
            with pytest.raises(TypeError):
                case.ours(**case.operands | {name: values.cfloat()})
