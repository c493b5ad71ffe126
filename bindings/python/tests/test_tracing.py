"""torch.compile and the other tools that look at operators."""

import pytest
import torch
from cases import UNSHARDED, Case
from oracle import assert_agrees, problem
from torch.nn import functional as F
from torch.utils._pytree import tree_leaves

import lossrt.torch
from lossrt.torch import CrossEntropyLoss, cross_entropy, smooth_l1_loss, token_logprobs


def cross_entropies(logits, tokens):
    logprobs, entropy = token_logprobs(logits, tokens, return_entropy=True, mask=tokens > 1)
    return (
        cross_entropy(logits, tokens, shift=1, label_smoothing=0.1, normalizer=7)
        + cross_entropy(
            logits + 1, tokens, shift=1, overwrite_logits=True, gradient_in_forward=True
        )
        + smooth_l1_loss(logprobs, entropy, beta=0.5)
    )


DISTILLATION = lossrt.torch.JensenShannonLoss(beta=0.3, temperature=2.0, shift=1)
FOCAL = lossrt.torch.SigmoidFocalLoss(reduction="mean", gradient_in_forward=True)


def other_families(logits, tokens):
    other = logits.detach().flip(0)
    labels, row = other.sigmoid(), other[0, 0].abs()
    return (
        lossrt.torch.mse_loss(logits, other, weight=labels)
        + lossrt.torch.huber_loss(other, logits, delta=0.5)
        + lossrt.torch.binary_cross_entropy_with_logits(logits, labels, row, pos_weight=row)
        + FOCAL(logits, other > 0, normalizer=7)
        + lossrt.torch.reverse_kl(logits + 1, other, shift=1, overwrite_logits=True)
        + DISTILLATION(logits, other, mask=tokens > 1)
    )


@pytest.mark.parametrize("losses", [cross_entropies, other_families])
def test_losses_compile_to_one_graph_for_all_shapes(losses, device):
    compiled = torch.compile(losses, fullgraph=True, dynamic=True, backend="aot_eager")
    for shape, stance in (((3, 5, 11), "default"), ((4, 7, 13), "fail_on_recompile")):
        logits = torch.randn(shape, device=device)
        tokens = torch.randint(11, shape[:-1], device=device)
        with torch.compiler.set_stance(stance):
            assert_agrees(compiled, losses, logits, tokens)


def test_inductor_compiles_a_module_on_channels_last_logits(device):
    logits, targets = problem(device, (2, 5, 3, 4))
    logits = logits.contiguous(memory_format=torch.channels_last)
    compiled = torch.compile(CrossEntropyLoss(), fullgraph=True)
    _, gradient = assert_agrees(compiled, F.cross_entropy, logits, targets)
    assert gradient.stride() == logits.stride()


def test_autocast_holds_inside_a_compiled_graph(device):
    logits, targets = problem(device, dtype=torch.bfloat16)
    compiled = torch.compile(cross_entropy, fullgraph=True, backend="aot_eager")
    under_autocast = torch.autocast(device, torch.bfloat16)(compiled)
    assert assert_agrees(under_autocast, F.cross_entropy, logits, targets)[0].dtype == torch.float32


@pytest.mark.parametrize("name", ["cross_entropy", "linear_cross_entropy"])
def test_a_program_exported_for_evaluation_runs_and_is_differentiable(name, device):
    input, targets = problem(device)
    layer = torch.nn.Linear(11, 11, device=device) if "linear" in name else torch.nn.Identity()
    module = lossrt.torch.LinearCrossEntropyLoss(layer) if "linear" in name else CrossEntropyLoss()
    with torch.no_grad():
        program = torch.export.export(module, (2 * input, targets))
    assert f"lossrt.{name}" in str(program.graph)
    assert_agrees(
        program.module(), lambda x, t: F.cross_entropy(layer(x.float()).double(), t), input, targets
    )


def test_an_exported_program_refuses_a_gradient_that_it_lacks(device):
    logits, teacher = torch.rand(2, 4, 5, device=device)
    program = torch.export.export(lossrt.torch.ForwardKLLoss(), (logits, teacher)).module()
    with pytest.raises(NotImplementedError, match="no gradient for teacher"):
        program(logits, teacher.requires_grad_()).backward()


@pytest.mark.parametrize("name", UNSHARDED)
def test_meta_tensors_give_the_shapes_and_types_of_real_ones(name):
    def forms(device, **options):
        case = Case(name, device, dtype=torch.bfloat16)
        layer = [case.operands["weight"].requires_grad_()] if "linear" in name else []
        outputs = tree_leaves(case.function(**case.operands, **options))
        outputs += torch.autograd.grad(outputs[0].sum(), [case.input, *layer])
        assert {each.device.type for each in outputs} == {device}
        return [(each.shape, each.dtype) for each in outputs]

    unreduced = {} if "token" in name else {"reduction": "none", "loss_dtype": torch.float32}
    for options in ({"row_outputs": ["argmax"]} if "linear" in name else {}, unreduced):
        assert forms("meta", **options) == forms("cpu", **options)
