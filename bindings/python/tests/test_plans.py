"""The plan API on DLPack arrays of NumPy, CuPy and PyTorch."""

import dataclasses
import importlib.metadata
import importlib.resources
import pickle
import re
import runpy
import subprocess
import sys
import typing
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import oracle
import pytest
import torch
from cases import FORMULAS, freed, in_fresh_process
from torch.nn import functional as F
from torch.utils._pytree import tree_map_only

import lossrt

BINDING = Path(__file__).parents[1]


class Library(typing.NamedTuple):
    context: lossrt.Context
    view: typing.Callable  # its array of a tensor's memory

    def arrays(self, **arguments):
        return tree_map_only(torch.Tensor, self.view, arguments)

    def run(self, descriptor, **arguments):
        plan = descriptor.select(self.context)
        plan.run(**self.arrays(**{"workspace": workspace_for(plan)} | arguments))


@pytest.fixture(params=["numpy", "torch cpu", "torch cuda", "cupy"])
def library(request):
    """Also has the test's tensors made on its device."""
    on_host = request.param in ("numpy", "torch cpu")
    with torch.device("cpu" if on_host else request.getfixturevalue("gpu")):
        module = pytest.importorskip(request.param.split()[0])
        yield Library(lossrt.Context.host() if on_host else lossrt.Context.cuda(), module.asarray)


def workspace_for(plan):
    return torch.zeros(plan.workspace_bytes, dtype=torch.uint8)


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def expected(function, input, *others, **options):
    """The loss and the input's gradient, from float64."""
    leaf = input.double().requires_grad_()
    loss = function(leaf, *map(oracle.exact, others), **options)
    return loss.detach(), torch.autograd.grad(loss.sum(), leaf)[0]


def assert_near(results, wanted):
    torch.testing.assert_close(results, wanted, rtol=2e-5, atol=1e-6, check_dtype=False)


def test_a_plan_runs_on_a_smaller_strided_array_in_place(library):
    values, targets, loss = torch.randn(5, 12), torch.arange(5), torch.zeros(())
    padded, rows = values.clone(), {"lse": torch.zeros(5), "argmax": torch.zeros_like(targets)}
    descriptor = lossrt.CrossEntropy(rows=8, classes=16, pass_="fused", has_argmax=True)
    in_place = {"logits": padded[:, :9], "gradient": padded[:, :9]}
    library.run(descriptor, **in_place, targets=targets, loss=loss, **rows, gradient_scale=2)
    logits, padding = values[:, :9], values[:, 9:]
    assert_near((loss, padded[:, :9] / 2), expected(F.cross_entropy, logits, targets))
    assert_near(rows, {"lse": logits.logsumexp(1), "argmax": logits.argmax(1)})
    assert torch.equal(padded[:, 9:], padding)


def test_images_have_their_classes_in_the_middle(library):
    logits, targets, loss = torch.randn(2, 4, 6), torch.randint(4, (2, 6)), torch.zeros(2, 6)
    fields = {
        "batches": 2,
        "rows": 6,
        "classes": 4,
        "layout": "classes_middle",
        "reduction": "none",
    }
    library.run(lossrt.CrossEntropy(**fields), logits=logits, targets=targets, loss=loss)
    assert_near(loss, F.cross_entropy(logits.double(), targets, reduction="none"))


def test_a_smooth_l1_gradient_can_be_rescaled(library):
    (input, targets, gradient), loss = torch.randn(3, 3, 7), torch.zeros(())
    descriptor = lossrt.Pointwise(rows=3, columns=7, beta=0.5, pass_="fused", has_normalizer=True)
    inputs = {"input": input, "targets": targets, "normalizer": torch.tensor([21.0])}
    library.run(descriptor, **inputs, loss=loss, gradient=gradient)
    library.run(lossrt.Rescale(), gradient=gradient, upstream=torch.tensor([3.0]))
    assert_near((loss, gradient / 3), expected(F.smooth_l1_loss, input, targets, beta=0.5))


def test_a_weighted_huber_loss_gives_both_gradients(library):
    (input, targets, gradient), loss = torch.randn(3, 3, 7), torch.zeros(())
    weights, of_targets = torch.rand(7), torch.zeros(3, 9)[:, :7]
    flags = {"has_weights": True, "has_targets_gradient": True}
    descriptor = lossrt.Pointwise(loss="huber", rows=3, columns=7, pass_="fused", **flags)
    inputs = {"input": input, "targets": targets, "weights": weights, "broadcast_weights": True}
    library.run(descriptor, **inputs, loss=loss, gradient=gradient, targets_gradient=of_targets)
    wanted = expected(F.huber_loss, input, targets, weight=weights.expand(3, 7))
    assert_near([(loss, gradient), (loss, -of_targets)], [wanted] * 2)


@pytest.mark.parametrize("mask_type", [torch.bool, torch.uint8])
def test_a_divergence_skips_masked_rows(mask_type, library):
    (logits, teacher, gradient), (loss, divisor) = torch.randn(3, 2, 3, 9), torch.zeros(2)
    kept = torch.arange(6).reshape(2, 3) % 4 > 0
    descriptor = lossrt.Divergence(batches=2, rows=3, classes=9, pass_="fused", has_row_mask=True)
    inputs = {"logits": logits, "teacher": teacher, "row_mask": kept.to(mask_type)}
    library.run(descriptor, **inputs, loss=loss, gradient=gradient, divisor=divisor)
    assert_near((loss, gradient), expected(FORMULAS["forward_kl"], logits, teacher, kept, 1))
    assert divisor == 4


def test_a_linear_plan_takes_matrices_at_its_own_strides(library):
    fields = {"hidden_row_stride": 8, "has_bias": True, "weight_gradient_kind": "accumulated"}
    descriptor = lossrt.LinearCrossEntropy(rows=8, features=6, classes=9, pass_="fused", **fields)
    hidden, weight, bias = torch.randn(5, 8)[:, :6], torch.randn(9, 6), torch.randn(9)
    targets, loss, gradient = torch.arange(5), torch.zeros(()), torch.ones(9, 6)
    arguments = {"hidden": hidden, "weight": weight, "bias": bias, "targets": targets}
    arguments |= {"loss": loss, "weight_gradient": gradient}
    for change, message in (
        ({"hidden": hidden.contiguous()}, r"hidden_row_stride makes them \(8, 1\)"),
        ({"weight": torch.zeros(9, 5)}, r"must be \(9, 6\)"),
        ({"weight_gradient": gradient[:8]}, r"must be \(9, 6\)"),
        ({"bias": bias[:8]}, r"must be \(9,\)"),
    ):
        with pytest.raises(ValueError, match=message):
            library.run(descriptor, **(arguments | change))
    library.run(descriptor, **arguments)
    wanted = expected(lambda w, h, b: F.cross_entropy(h @ w.T + b, targets), weight, hidden, bias)
    assert_near((loss, gradient), (wanted[0], 1 + wanted[1]))


def test_uneven_shards_give_the_unsharded_loss_in_steps(library):
    logits, targets, weights = torch.randn(4, 9), torch.tensor([0, 8, 5, 2]), torch.rand(9)
    wanted, losses = expected(F.cross_entropy, logits, targets, weights), torch.zeros(2)
    fields = {"shards": 2, "total_classes": 9, "pass_": "fused", "has_class_weights": True}
    descriptor = lossrt.CrossEntropy(rows=4, classes=6, **fields)
    plan = descriptor.select(library.context)
    gathered = torch.zeros(2, plan.exchange_bytes, dtype=torch.uint8)
    ranks = [
        library.arrays(targets=targets, class_weights=weights, all_statistics=gathered)
        | library.arrays(logits=part, gradient=part, loss=losses[rank], first_class=6 * rank)
        | library.arrays(workspace=workspace_for(plan), own_statistics=gathered[rank])
        for rank, part in enumerate(logits.split(6, 1))
    ]
    with pytest.raises(ValueError, match=f"this plan needs {2 * plan.exchange_bytes}"):
        plan.run(**(ranks[0] | {"all_statistics": gathered[0]}))
    with pytest.raises(ValueError, match="cannot be tuned"):
        descriptor.tune(library.context, **ranks[0])

    for step in range(plan.exchanges + 1):
        for arguments in ranks:
            plan.run(step=step, **arguments)
    assert_near([(loss, logits) for loss in losses], [wanted] * 2)


def test_bf16_tensors_run_on_a_given_stream(device):
    context = lossrt.Context.cuda() if device == "cuda" else lossrt.Context.host()
    stream = torch.cuda.Stream() if device == "cuda" else None
    plan = lossrt.CrossEntropy(rows=4, classes=9, dtype="bf16").select(context)
    logits, targets = torch.randn(4, 9, device=device).bfloat16(), torch.arange(4, device=device)
    loss = torch.zeros((), device=device)
    workspace = workspace_for(plan).to(device)
    address = stream.cuda_stream if stream else 0
    plan.run(logits=logits, targets=targets, loss=loss, workspace=workspace, stream=address)
    if stream:
        stream.synchronize()
    torch.testing.assert_close(loss, F.cross_entropy(logits.float(), targets))


def test_a_tuned_sku_is_a_candidate_and_can_be_pinned(library):
    descriptor = lossrt.CrossEntropy(rows=4, classes=9)
    candidates = descriptor.candidates(library.context)
    assert descriptor.select(library.context).sku == candidates[0]
    arrays = library.arrays(logits=torch.randn(4, 9), targets=torch.arange(4), loss=torch.zeros(()))
    sku = descriptor.tune(library.context, **arrays)
    assert sku in candidates
    plan = descriptor.select(library.context, lossrt.Preference(sku=sku))
    assert (plan.sku, plan.origin) == (sku, "precompiled")
    assert plan.describe()
    assert plan.guarantee.deterministic is True
    assert plan.guarantee.arithmetic_dtype == "f32"
    assert 0 < plan.guarantee.loss_relative <= 2e-5


def test_threads_share_a_plan():
    plan = lossrt.Pointwise(columns=100_000).select(lossrt.Context.host())

    def loss_of(value):
        loss, zeros = np.zeros((), np.float32), np.zeros(100_000, np.float32)
        plan.run(input=zeros + value, targets=zeros, loss=loss)
        return float(loss)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(loss_of, range(1, 17))) == [value - 0.5 for value in range(1, 17)]


def read_only(array):
    array.flags.writeable = False
    return array


class ArrayOnGpu:
    def __dlpack__(self):
        raise AssertionError("the device is checked first")

    def __dlpack_device__(self):
        return 2, 0


class Copying:
    """Predates DLPack 1.0, and so cannot be told not to copy."""

    def __dlpack__(self, stream):
        return np.zeros(1, np.float32).__dlpack__()

    def __dlpack_device__(self):
        return 1, 0


class Immutable(Copying):
    __module__ = "jaxlib"


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"logits": None}, TypeError, "needs the argument logits"),
        ({"logits": [1.0]}, TypeError, "no DLPack array"),
        ({"logits": ArrayOnGpu()}, ValueError, "not in the memory"),
        ({"logits": np.zeros((4, 9))}, TypeError, "holds f64; this plan needs f32"),
        ({"logits": normal(4, 18)[:, ::2]}, ValueError, "the last must be 1"),
        ({"logits": normal(4, 9)[::-1]}, ValueError, "must be positive"),
        ({"logits": np.broadcast_to(normal(9), (4, 9))}, ValueError, "must be positive"),
        ({"logits": normal(1, 1, 4, 9)}, ValueError, "3 axes at most"),
        ({"logits": normal(4, 10)}, lossrt.Error, "classes"),
        ({"targets": np.arange(3)}, ValueError, r"must be \(4,\)"),
        ({"loss": None}, lossrt.Error, "loss is null"),
        ({"loss": normal(2)}, ValueError, "one value"),
        ({"loss": read_only(normal(1))}, ValueError, "read-only"),
        ({"loss": Copying()}, ValueError, "exported as a copy"),
        ({"loss": Immutable()}, ValueError, "immutable"),
        ({"logits": torch._neg_view(torch.ones(4, 9))}, ValueError, "negated"),
        ({"lse": torch._neg_view(torch.ones(4))}, ValueError, "negated"),
        ({"logits": freed(torch.ones(4, 9))}, RuntimeError, "logits needs"),
        ({"lse": freed(torch.ones(4))}, RuntimeError, "lse needs"),
        ({"workspace": freed(torch.ones(4))}, RuntimeError, "workspace needs"),
        ({"logits": torch.eye(4, 9).to_sparse()}, TypeError, "strides and memory"),
        ({"lse": normal(3)}, ValueError, r"must be \(4,\)"),
        ({"lse": normal(8)[::2]}, ValueError, "contiguous"),
        ({"gradient": normal(4, 9)}, lossrt.Error, "pass is forward"),
        ({"normalizer": "many"}, TypeError, "must be a number"),
        ({"labels": np.arange(4)}, TypeError, "no argument named labels"),
    ],
)
def test_a_bad_run_is_refused_and_writes_nothing(change, error, message):
    plan = lossrt.CrossEntropy(rows=4, classes=9).select(lossrt.Context.host())
    loss = np.full((), 7, np.float32)
    good = {"logits": read_only(normal(4, 9)), "targets": np.arange(4), "loss": loss}
    with pytest.raises(error, match=message):
        plan.run(**(good | change))
    assert loss == 7
    plan.run(**good)
    assert loss != 7


def test_a_jax_array_is_an_input_but_no_output():
    jax = pytest.importorskip("jax")
    ones, loss = jax.device_put(np.ones(1, np.float32), jax.devices("cpu")[0]), normal(1)
    plan = lossrt.Pointwise(columns=1, loss="l1").select(lossrt.Context.host())
    plan.run(input=ones, targets=np.float32([4]), loss=loss)
    assert loss == 3
    with pytest.raises(ValueError, match="immutable"):
        plan.run(input=loss, targets=loss, loss=ones)


def test_numbers_may_be_arrays_on_the_host_and_are_read_anew(library):
    beta, count, loss = torch.tensor(0.0, device="cpu"), np.array(0, np.float32), torch.zeros(())
    descriptor = lossrt.Pointwise(columns=1, beta=beta, has_normalizer=True)
    for value in (2, 4):
        beta.fill_(value), count.fill(value)
        library.run(
            descriptor, input=torch.ones(1), targets=torch.zeros(1), loss=loss, normalizer=count
        )
        assert loss == 0.5 / value**2


def test_a_refused_selection_names_its_status_and_field():
    descriptor, host = lossrt.CrossEntropy(rows=4, classes=9), lossrt.Context.host()
    with pytest.raises(lossrt.Error, match="classes is 0") as refusal:
        dataclasses.replace(descriptor, classes=0).select(host)
    assert refusal.value.status == "LOSSRT_STATUS_OUT_OF_RANGE"
    with pytest.raises(lossrt.Error) as refusal:
        descriptor.select(host, lossrt.Preference(sku="x" + "é" * 300))
    assert refusal.value.status == "LOSSRT_STATUS_UNKNOWN_SKU"
    with pytest.raises(TypeError, match=r"rows is 4\.5"):
        dataclasses.replace(descriptor, rows=4.5).select(host)
    with pytest.raises(ValueError, match="dtype is 'f8'"):
        dataclasses.replace(descriptor, dtype="f8").select(host)
    with pytest.raises(lossrt.Error):
        lossrt.Context.cuda(1000)


def test_an_editable_install_serves_the_checkouts_sources(tmp_path):
    pytest.importorskip("nanobind"), pytest.importorskip("scikit_build_core")
    site, library = tmp_path / "site", Path(lossrt.__file__).with_name("liblossrt.so.1")
    command = [sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation"]
    command += ["--target", site, "--editable", BINDING.parents[1]]
    command += [f"--config-settings=cmake.define.LOSSRT_PREBUILT_LIBRARY={library}"]
    subprocess.run([*command, "--config-settings=cmake.build-type=Debug"], check=True)
    script = f"import site; site.addsitedir({str(site)!r}); import lossrt; print(lossrt.__file__)"
    assert in_fresh_process(script, PYTHONPATH="").strip() == str(BINDING / "lossrt/__init__.py")


def test_the_package_is_typed_holds_its_library_and_imports_only_what_it_needs():
    assert lossrt.__version__ == importlib.metadata.version("lossrt")
    assert (importlib.resources.files("lossrt") / "py.typed").is_file()
    output = in_fresh_process("""
        import lossrt, sys
        print("torch" in sys.modules, open("/proc/self/maps").read())
        import torch, lossrt.torch as losses
        x, t = torch.ones(3, 3, requires_grad=True), torch.arange(3)
        total = losses.cross_entropy(x, t) + losses.linear_cross_entropy(x, x, t)
        (total + losses.mse_loss(x.T, x) + losses.forward_kl(x, x.detach())).backward()
        print("sympy" in sys.modules)
    """)
    assert output.startswith("False")
    assert output.endswith("False\n")
    assert str(Path(lossrt.__file__).with_name("liblossrt.so.1").resolve()) in output


@pytest.mark.parametrize(
    "example", ["softmax_classifier.py", "language_model.py", "distillation.py"]
)
def test_an_examples_loss_falls(example, capsys):
    runpy.run_path(str(BINDING / "examples" / example), run_name="__main__")
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", capsys.readouterr().out)]
    assert losses[-1] < losses[0] / 2


@pytest.mark.parametrize(
    ("module", "descriptor"),
    [
        (b"_cross_entropy", lossrt.CrossEntropy(rows=2, classes=3)),
        (b"_divergence", lossrt.Divergence(rows=2, classes=3)),
        (b"_linear_cross_entropy", lossrt.LinearCrossEntropy(rows=2, features=4, classes=3)),
        (b"_pointwise", lossrt.Pointwise(loss="mse", columns=3)),
        (b"_rescale", lossrt.Rescale()),
    ],
)
def test_a_descriptor_that_release_1_0_pickled_loads(module, descriptor):
    assert pickle.loads(pickle.dumps(descriptor, 0).replace(b"_descriptors", module)) == descriptor
