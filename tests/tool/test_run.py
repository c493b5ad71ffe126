"""`lossrt run`: what it prints and refuses, and that it saves outputs whole or not at all."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

RANDOM = np.random.default_rng(0)
LOGITS = RANDOM.normal(0, 3, (5, 7))
TARGETS = np.array([1, 6, 0, 3, 3])
FILES = {"input": LOGITS, "target": TARGETS}


def log_softmax(logits):
    return logits - np.log(np.exp(logits).sum(1, keepdims=True))


def test_sample_prints_its_plan_loss_and_time(lossrt_anywhere):
    samples = lossrt_anywhere.root / "samples"
    logits, targets = samples / "logits.npy", samples / "targets.npy"
    text = lossrt_anywhere("run", "cross-entropy", input=logits, target=targets, pass_="fused")
    fields = dict(line.split(maxsplit=1) for line in text.splitlines() if line[0] != " ")
    expected = -log_softmax(np.load(logits).astype(float))[:, np.load(targets)].diagonal().mean()
    assert float(fields["loss"]) == pytest.approx(expected, rel=2e-5)
    assert fields["sku"].startswith("cross_entropy.fused.f32.")
    assert fields["time"].endswith(" us")


@pytest.mark.parametrize(("empty_mean", "expected"), [("nan", np.nan), ("zero", 0)])
def test_mean_of_no_rows_is_as_asked(lossrt_anywhere, empty_mean, expected):
    loss, gradient = lossrt_anywhere.results(
        "cross-entropy", "loss", "grad", input=LOGITS[:0], target=TARGETS[:0], empty_mean=empty_mean
    )
    assert_array_equal(loss, expected)
    assert gradient.shape == (0, 7)


@pytest.mark.parametrize(
    ("dtype", "saved"), [("f16", "f2"), ("bf16", "f4"), ("f32", "f4"), ("f64", "f8")]
)
def test_gradient_is_saved_in_the_inputs_type(lossrt, dtype, saved):
    logits = LOGITS.round()
    gradient = lossrt.results("cross-entropy", "grad", input=logits, target=TARGETS, dtype=dtype)
    assert gradient.dtype == saved
    expected = (np.exp(log_softmax(logits)) - np.eye(7)[TARGETS]) / 5
    assert_allclose(gradient, expected, rtol=2**-7, atol=1e-6)
    if dtype == "bf16":
        assert not (gradient.view(np.uint32) & 0xFFFF).any()


@pytest.mark.parametrize("which", ["forward", "split", "fused"])
def test_bad_target_is_reported_once_after_the_results_are_saved(lossrt_anywhere, which):
    flags = {"target": np.array([1, 7, 0, 3, 3]), "reduction": "none", "save_loss": "loss.npy"}
    message = lossrt_anywhere.refusal("run", "cross-entropy", input=LOGITS, pass_=which, **flags)
    assert "target.npy: 1 of 5 targets" in message
    assert_array_equal(np.isnan(np.load(lossrt_anywhere.folder / "loss.npy")), [0, 1, 0, 0, 0])


@pytest.mark.parametrize("policy", ["ignore", "top"])
def test_other_policies_score_a_bad_target(lossrt, policy):
    flags = {"target": np.array([-1]), "invalid_target": policy, "reduction": "sum"}
    loss = lossrt.results("cross-entropy", "loss", input=LOGITS[:1], **flags)
    assert_allclose(loss, -log_softmax(LOGITS)[0].max() * (policy == "top"), rtol=1e-10)


def test_split_pins_a_sku_for_each_plan(lossrt):
    lossrt.use_simulator()
    plans = [
        lossrt("plan", "cross-entropy", rows=5, classes=7, dtype="f64", pass_=which)
        for which in ("forward", "backward")
    ]
    skus = [text.split()[-1] for text in plans]
    text = lossrt("run", "cross-entropy", **FILES, pass_="split", sku=",".join(skus))
    assert [line.split()[1] for line in text.splitlines() if line.startswith("sku")] == skus


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"target": TARGETS[:4]}, "--target has shape (4,); it must be (5,)"),
        ({"target": TARGETS[None]}, "--target has shape (1, 5)"),
        ({"target": TARGETS.astype(float)}, "save class indices as integers"),
        ({"input": LOGITS.astype(int)}, "--dtype"),
        ({"input": np.array(1.0)}, "scalar"),
        ({"input": LOGITS[:, :0]}, "no classes"),
        ({"class_weight": np.ones(5)}, "--class-weight has shape"),
        ({"row_weight": np.ones(7)}, "--row-weight has shape"),
        ({"upstream": np.ones(5)}, "--upstream has shape"),
        ({"pass_": "forward", "save_grad": "g.npy"}, "no gradient"),
        ({"pass_": "split", "invalid_target": "top"}, "invalid_target"),
        ({"pass_": "split", "sku": "one"}, "once for each plan"),
        ({"sku": "misspelt"}, "misspelt"),
        ({"label_smoothing": 1.5}, "label_smoothing"),
        ({"softcap": "nan"}, "softcap"),
        ({"softcap": "1,5"}, "--softcap is '1,5'"),
        ({"ignore_index": 2**63}, "--ignore-index"),
        ({"max_workspace": -1}, "--max-workspace"),
        ({"beta": 2}, "--beta does not apply to cross-entropy"),
        ({"dtype": "f8"}, "f16|bf16|f32|f64"),
        ({"device": "cuda:x"}, "cuda:N"),
        ({"device": "cuda:999"}, "LOSSRT_STATUS_NO_"),
        ({"save_grad": ""}, "--save-grad"),
        ({"unheard_of": True}, "--unheard-of"),
    ],
)
def test_refusal_names_its_cause_and_saves_nothing(lossrt, flags, cause):
    assert cause in lossrt.refusal("run", "cross-entropy", **(FILES | flags), save_loss="loss.npy")
    assert not (lossrt.folder / "loss.npy").exists()


def test_target_is_required(lossrt):
    assert "--target" in lossrt.refusal("run", "cross-entropy", input=LOGITS)


@pytest.mark.parametrize("bad", ["missing/grad.npy", ".", "loss.npy", "./input.npy", "new/"])
def test_one_bad_output_leaves_every_file_as_it_was(lossrt, bad):
    lossrt("run", "cross-entropy", **FILES, reduction="sum", save_loss="loss.npy")
    before = {path: path.read_bytes() for path in lossrt.folder.iterdir()}
    message = lossrt.refusal("run", "cross-entropy", **FILES, save_loss="loss.npy", save_grad=bad)
    assert f"{bad}: " in message
    assert {path: path.read_bytes() for path in lossrt.folder.iterdir()} == before


def test_output_replaces_what_a_link_points_to_and_keeps_its_mode(lossrt):
    real = lossrt.folder / "real.npy"
    real.touch(0o600)
    (lossrt.folder / "link.npy").symlink_to(real)
    lossrt("run", "cross-entropy", **FILES, save_grad="link.npy")
    assert np.load(real).shape == LOGITS.shape
    assert real.stat().st_mode & 0o777 == 0o600
