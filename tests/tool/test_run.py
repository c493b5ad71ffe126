"""`lossrt run`: each flag reaches the library, and outputs are saved whole or not at all."""

import numpy as np
import pytest
from differentiation import derivative
from numpy.testing import assert_allclose, assert_array_equal

RANDOM = np.random.default_rng(0)
LOGITS = RANDOM.normal(0, 3, (5, 7))
TARGETS = np.array([1, 6, 0, 3, 3])
FILES = {"input": LOGITS, "target": TARGETS}


def log_softmax(z):
    lse = np.log(np.exp(z).sum(1))
    return z - np.expand_dims(lse, 1), lse


def row_losses(logits, targets):
    return -np.take_along_axis(log_softmax(logits)[0], targets[:, None], 1)[:, 0]


def test_sample_prints_its_plan_loss_and_time(lossrt_anywhere):
    samples = lossrt_anywhere.root / "samples"
    logits, targets = samples / "logits.npy", samples / "targets.npy"
    text = lossrt_anywhere("run", "cross-entropy", input=logits, target=targets, pass_="fused")
    fields = dict(line.split(maxsplit=1) for line in text.splitlines() if line[0] != " ")
    expected = row_losses(np.load(logits).astype(float), np.load(targets)).mean()
    assert float(fields["loss"]) == pytest.approx(expected, rel=2e-5)
    assert fields["sku"].startswith("cross_entropy.fused.f32.")
    assert fields["time"].endswith(" us")


@pytest.mark.parametrize("which", ["split", "fused"])
def test_every_option_together_matches_the_formula(lossrt_anywhere, which):
    weights = RANDOM.uniform(0.5, 2, 7)
    row_weights, of_loss, of_lse, of_entropy = RANDOM.uniform(0.5, 2, (4, 5))
    kept = TARGETS != 6

    def outputs(logits):
        log_p, lse = log_softmax(5 * np.tanh(0.7 * logits / 5))
        q = 0.9 * np.eye(7)[TARGETS] + 0.1 / 7
        loss = row_weights * (-(weights * q * log_p).sum(1) + 0.01 * lse**2)
        return np.array([loss, lse, -(np.exp(log_p) * log_p).sum(1)]) * kept

    *statistics, argmax, gradient = lossrt_anywhere.results(
        "cross-entropy",
        *("loss", "lse", "entropy", "argmax", "grad"),
        **FILES,
        pass_=which,
        reduction="none",
        ignore_index=6,
        label_smoothing=0.1,
        z_loss=0.01,
        softcap=5,
        logit_scale=0.7,
        class_weight=weights,
        row_weight=row_weights,
        upstream=of_loss,
        upstream_lse=of_lse,
        upstream_entropy=of_entropy,
    )
    assert_allclose(statistics, outputs(LOGITS), rtol=1e-10)
    assert_array_equal(argmax, np.where(kept, LOGITS.argmax(1), -1), strict=True)
    expected = derivative(lambda x: (outputs(x) * [of_loss, of_lse, of_entropy]).sum(), LOGITS)
    assert_allclose(gradient, expected, rtol=1e-9, atol=1e-13)


LAYER = {
    "input": RANDOM.normal(size=(2, 3, 4)),
    "weight": RANDOM.normal(size=(7, 4)),
    "bias": RANDOM.normal(size=7),
}
TOKENS = RANDOM.integers(7, size=(2, 3))


@pytest.mark.parametrize(
    "flags", [{"pass_": "split"}, {"sku": "linear_cross_entropy.fused.f64.plain.tiles_r4_c3.v1"}]
)
def test_linear_loss_saves_all_three_gradients(lossrt_anywhere, flags):
    def losses(**changed):
        hidden, weight, bias = (LAYER | changed).values()
        return row_losses((hidden @ weight.T + bias).swapaxes(1, 2), TOKENS)

    names = ("loss", "grad", "weight_grad", "bias_grad")
    loss, *gradients = lossrt_anywhere.results(
        "linear-cross-entropy", *names, **LAYER, **flags, target=TOKENS, reduction="none"
    )
    assert_allclose(loss, losses(), rtol=1e-10, strict=True)
    for (name, values), gradient in zip(LAYER.items(), gradients, strict=True):
        expected = derivative(lambda x, name=name: losses(**{name: x}).sum(), values)
        assert_allclose(gradient, expected, rtol=1e-9, atol=1e-13, strict=True)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({}, "--weight is required"),
        ({"weight": LAYER["weight"].T}, "--weight has shape (4, 7); it must be (4, 4)"),
        (LAYER | {"bias": np.ones(4)}, "--bias has shape (4,); it must be (7,)"),
        (LAYER | {"target": TOKENS / 1}, "save class indices as integers"),
        (LAYER | {"target": TOKENS + 7}, "6 of 6 targets are outside 0 to 6"),
        ({"weight": LAYER["weight"], "save_bias_grad": "b.npy"}, "needs --bias"),
    ],
)
def test_linear_refusal_names_its_cause(lossrt, flags, cause):
    files = {"input": LAYER["input"], "target": TOKENS} | flags
    assert cause in lossrt.refusal("run", "linear-cross-entropy", **files)


@pytest.mark.parametrize("shape", [(2, 3, 4), (2, 3, 1), (2, 3, 2, 5)])
def test_classes_are_on_axis_one(lossrt_anywhere, shape):
    logits = RANDOM.normal(size=shape)
    targets = RANDOM.integers(3, size=shape[:1] + shape[2:])
    losses, gradient = lossrt_anywhere.results(
        "cross-entropy", "loss", "grad", input=logits, target=targets, reduction="none"
    )
    assert_allclose(losses, row_losses(logits, targets), rtol=1e-10, strict=True)
    assert_allclose(gradient, derivative(lambda x: row_losses(x, targets).sum(), logits), rtol=1e-9)


def test_vector_is_one_row(lossrt):
    loss = lossrt.results("cross-entropy", "loss", input=LOGITS[0], target=np.array(1))
    assert_allclose(loss, row_losses(LOGITS, TARGETS)[0], rtol=1e-10)


def test_floating_targets_are_soft(lossrt):
    soft = RANDOM.uniform(size=LOGITS.shape)
    loss = lossrt.results("cross-entropy", "loss", input=LOGITS, target=soft, reduction="sum")
    assert_allclose(loss, -(soft * log_softmax(LOGITS)[0]).sum(), rtol=1e-10)


def test_normalizer_divides_the_mean(lossrt):
    loss = lossrt.results("cross-entropy", "loss", **FILES, normalizer=4)
    assert_allclose(loss, row_losses(LOGITS, TARGETS).sum() / 4, rtol=1e-10)


@pytest.mark.parametrize(("empty_mean", "expected"), [("nan", np.nan), ("zero", 0)])
def test_mean_of_no_rows_is_as_asked(lossrt_anywhere, empty_mean, expected):
    loss, gradient = lossrt_anywhere.results(
        "cross-entropy", "loss", "grad", input=LOGITS[:0], target=TARGETS[:0], empty_mean=empty_mean
    )
    assert_array_equal(loss, expected)
    assert gradient.shape == (0, 7)


def test_scalar_upstream_serves_every_row(lossrt):
    flags = {"reduction": "none", "upstream": np.array(3.0)}
    gradient = lossrt.results("cross-entropy", "grad", **FILES, **flags)
    expected = derivative(lambda x: 3 * row_losses(x, TARGETS).sum(), LOGITS)
    assert_allclose(gradient, expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("dtype", "saved"), [("f16", "f2"), ("bf16", "f4"), ("f32", "f4"), ("f64", "f8")]
)
def test_gradient_is_saved_in_the_inputs_type(lossrt, dtype, saved):
    logits = LOGITS.round()
    gradient = lossrt.results("cross-entropy", "grad", input=logits, target=TARGETS, dtype=dtype)
    assert gradient.dtype == saved
    expected = derivative(lambda x: row_losses(x, TARGETS).mean(), logits)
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
    assert_allclose(loss, -log_softmax(LOGITS)[0][0].max() * (policy == "top"), rtol=1e-10)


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
