"""Options that are tensors or arrays, that change, and that are learned."""

import numpy as np
import pytest
import torch
from cases import CASES, UNSHARDED, Case, assert_near, halved

import lossrt.torch

SCALES = {"logit_scale", "temperature"}


def compiled(function):
    return torch.compile(function, fullgraph=True, backend="aot_eager")


@pytest.mark.parametrize("hold", ["host", "device", "array"])
def test_a_held_number_is_read_at_each_call_and_kept_for_its_backward(hold, case, device):
    def make(value):
        place = device if hold == "device" else "cpu"
        return np.array([value]) if hold == "array" else torch.tensor([value], device=place)

    def spoil():
        for name in held.keys() - {"normalizer"}:  # Autograd refuses a write to that.
            held[name][...] = 1

    held = {name: make(value) for name, value in case.numbers.items()}
    for numbers in (case.numbers, halved(case.numbers)):
        for name, value in numbers.items():
            held[name][...] = value
        assert_near(case.run(case.ours, spoil, **held), case.run(case.exact, **numbers))
    scalars = {name: np.array(value)[()] for name, value in case.numbers.items()}
    assert_near(case.run(case.ours, **scalars), case.run(case.exact, **case.numbers))


@pytest.mark.parametrize(
    "hold", [lambda x: x, torch.tensor, np.array], ids=["float", "tensor", "array"]
)
@pytest.mark.parametrize("name", UNSHARDED)
def test_a_compiled_graph_follows_annealed_numbers_without_recompiling(name, hold, device):
    case = Case(name, device)
    step, numbers = compiled(case.ours), case.numbers
    for stance in ("default", "default", "fail_on_recompile", "fail_on_recompile"):
        with torch.compiler.set_stance(stance):
            results = case.run(step, **{key: hold(value) for key, value in numbers.items()})
        assert_near(results, case.run(case.exact, **numbers))
        numbers = numbers | {
            key: 0.75 * value for key, value in numbers.items() if key != "ignore_index"
        }


@pytest.mark.parametrize(
    "kind", [float, torch.tensor, lambda x: torch.nn.Parameter(torch.tensor(x))]
)
def test_a_compiled_module_follows_its_attribute(kind, device):
    case = Case("forward_kl", device)
    module = lossrt.torch.ForwardKLLoss(temperature=kind(8.0))
    step = compiled(module)
    for temperature in (4.0, 2.0, 1.0, 0.5):
        module.temperature = kind(temperature)
        with torch.compiler.set_stance("default" if temperature > 1 else "fail_on_recompile"):
            assert_near(case.run(step), case.run(case.exact, temperature=temperature))


def test_only_a_scale_or_a_temperature_may_be_learned(case, device):
    for name, value in case.numbers.items():
        variable = torch.tensor(float(value), device=device, requires_grad=True)
        if name not in SCALES:
            with pytest.raises(NotImplementedError, match=f"no gradient for {name}"):
                case.ours(**case.operands, **{name: variable})
            continue
        for input in (case.input, case.input.detach()):
            case.assert_agrees(**case.numbers | {name: variable, case.first: input})
        if "sharded" not in case.name:
            case.assert_agrees(compiled(case.ours), **case.numbers | {name: variable})
        if "sharded" in case.name or "linear" in case.name:
            case.assert_agrees(row_outputs=["lse", "entropy"], **{name: variable})


@pytest.mark.parametrize("name", [name for name in CASES if SCALES & CASES[name].keys()])
def test_a_learned_scale_is_exact_in_bf16_beside_a_masked_class(name, device):
    case = Case(name, device, 6, 12)
    (option,) = SCALES & case.numbers.keys()
    scale = {option: torch.tensor(0.75, requires_grad=True)}
    sides = [key for key in ("input", "logits", "teacher", "bias") if key in case.operands]
    if "linear" not in name:  # whose logits are rounded, as PyTorch's are
        case.operands |= {key: (case.operands[key].detach() + 20).bfloat16() for key in sides}
    if "soft" in name:
        case.operands["target"] = case.operands["target"].bfloat16()
        case.operands["target"][:, -1] = 0
    expected, results = (
        case.run(
            function,
            **scale,
            **{
                key: case.operands[key]
                .detach()
                .index_fill(-1, torch.tensor(11, device=device), mask)
                for key in sides
            },
        )[-1]
        for function, mask in ((case.exact, -1e4), (case.ours, -torch.inf))
    )
    torch.testing.assert_close(results.double(), expected, rtol=2e-4, atol=0)


def test_shift_and_ignore_index_may_be_tensors(device):
    case = Case("linear_cross_entropy", device)
    held = {"shift": torch.tensor(1), "ignore_index": torch.tensor(2, device=device)}
    assert_near(case.run(case.ours, **held), case.run(case.exact, shift=1, ignore_index=2))
