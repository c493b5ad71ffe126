"""`lossrt run` finds the axis of the classes, and saves its results in the input's layout."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

RANDOM = np.random.default_rng(0)


def check(lossrt, loss, shape, axis, soft, **flags):
    """Against the same rows as a matrix. Returns what the command wrote to standard error."""
    logits, other = RANDOM.uniform(size=(2, *shape))
    classes, rows = shape[axis], np.delete(shape, axis)
    target = other if soft else RANDOM.integers(classes, size=rows)
    names = ["loss", "grad", *(["lse", "argmax"] if loss == "cross-entropy" else [])]

    def flat(x):
        return np.moveaxis(x, axis, -1).reshape(-1, classes) if x.shape == shape else x.ravel()

    files = {"input": logits, "target": target}
    saved = {f"save_{name}": f"{name}.npy" for name in names}
    done = lossrt.attempt("run", loss, **files, **flags, **saved, reduction="none")
    assert done.returncode == 0, done.stderr
    files |= {name: value for name, value in flags.items() if name != "class_axis"}
    as_matrix = {name: flat(value) for name, value in files.items()}
    expected = lossrt.results(loss, *names, **as_matrix, reduction="none")
    for name, right in zip(names, expected, strict=True):
        result = np.load(lossrt.folder / f"{name}.npy")
        assert result.shape == (shape if name == "grad" else tuple(rows))
        assert_allclose(flat(result), right, rtol=1e-10)
    return done.stderr


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((2, 3, 5), 2),
        ((2, 1, 5), 2),
        ((1, 3, 2), 2),
        ((2, 3, 4, 5), 3),
        ((2, 5, 3), 1),
        ((4, 4), 1),
    ],
)
def test_index_targets_settle_the_axis(lossrt_anywhere, shape, axis):
    assert check(lossrt_anywhere, "cross-entropy", shape, axis, soft=False) == ""


@pytest.mark.parametrize(
    ("loss", "shape", "soft", "axis"),
    [
        ("cross-entropy", (2, 3, 3), False, 1),
        ("cross-entropy", (2, 3, 5), True, 1),
        ("reverse-kl", (2, 3, 5), True, 2),
    ],
)
def test_where_both_readings_fit_the_usual_one_is_noted(lossrt, loss, shape, soft, axis):
    assert f"on axis {axis}, though axis {3 - axis} fits" in check(lossrt, loss, shape, axis, soft)


def test_another_operand_confirms_the_usual_axis_or_overrules_it_with_a_note(lossrt):
    assert "axis 1" in check(lossrt, "forward-kl", (2, 3, 5), 1, True, row_mask=np.ones((2, 5)))
    assert "axis 2" in check(lossrt, "cross-entropy", (2, 3, 5), 2, True, class_weight=np.ones(5))
    assert check(lossrt, "forward-kl", (2, 3, 5), 2, soft=True, row_mask=np.ones((2, 3))) == ""
    assert check(lossrt, "cross-entropy", (2, 3, 5), 1, soft=True, class_weight=np.ones(3)) == ""


@pytest.mark.parametrize("axis", [0, 1, 2, -1])
@pytest.mark.parametrize(
    ("loss", "soft"), [("cross-entropy", False), ("cross-entropy", True), ("jensen-shannon", True)]
)
def test_flag_names_any_axis(lossrt, loss, soft, axis):
    shape = (2, 4, 3, 4)
    weights = RANDOM.uniform(size=np.delete(shape, axis))
    assert check(lossrt, loss, shape, axis, soft, class_axis=axis, row_weight=weights) == ""


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"class_axis": 3}, "--class-axis is 3"),
        ({"class_axis": 1}, "it must be (2, 5)"),
        ({"target": np.zeros(6, int)}, "--class-axis"),
        ({"target": np.zeros((2, 3, 5), bool)}, "save soft targets as floats"),
    ],
)
def test_axis_that_does_not_fit_is_refused(lossrt, flags, cause):
    files = {"input": np.zeros((2, 3, 5)), "target": np.zeros((2, 3), int)}
    assert cause in lossrt.refusal("run", "cross-entropy", **files | flags)
