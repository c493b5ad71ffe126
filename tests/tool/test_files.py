"""The files that the command reads, and the faults that it names."""

import io
import json
import os
import subprocess

import numpy as np
import pytest
from numpy.lib import format as npy
from numpy.testing import assert_allclose, assert_array_equal

LOGITS = np.arange(12, dtype=np.float32).reshape(3, 4) ** 2 / 16
TARGETS = np.array([3, 0, 2])
LOSSES = np.log(np.exp(LOGITS.astype(float)).sum(1)) - LOGITS[range(3), TARGETS]


def as_read(lossrt, file, shape, dtype="f64"):
    """The file's magnitudes, as the L1 distance from zero."""
    flags = {"beta": 0, "reduction": "none", "dtype": dtype}
    return lossrt.results("smooth-l1", "loss", input=file, target=np.zeros(shape), **flags)


def encoded(array, **options):
    file = io.BytesIO()
    npy.write_array(file, array, **options)
    return file.getvalue()


def with_header(text, data=b""):
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text.encode() + data


def with_shape(shape, data=b""):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}", data)


def bf16_bits(values):
    return (np.float32(values).view(np.uint32) >> 16).astype(np.uint16)


def with_json(text, data=b""):
    return len(text).to_bytes(8, "little") + text.encode() + data


def with_tensor(**changes):
    tensor = {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}
    return with_json(json.dumps({"a": tensor | changes}), bytes(4))


def safetensors(**arrays):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, array in arrays.items():
        dtype = f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        header[name] = {
            "dtype": {"V16": "BF16", "B8": "BOOL"}.get(dtype, dtype),
            "shape": array.shape,
            "data_offsets": [len(data), len(data := data + array.tobytes())],
        }
    return with_json(json.dumps(header) + "   ", data)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f2", ">f2", "<f4", ">f4", "<f8", ">f8", ">i2", "u1"])
def test_every_version_order_and_type_reads_the_same(lossrt, version, order, dtype):
    values = np.arange(24).reshape(2, 3, 4)
    (lossrt.folder / "x.npy").write_bytes(encoded(values.astype(dtype, order), version=version))
    assert_array_equal(as_read(lossrt, "x.npy", values.shape), values)


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1,) * 30])
def test_scalars_and_empty_arrays_keep_their_shape(lossrt, shape):
    values = np.full(shape, 2.5)
    assert_array_equal(as_read(lossrt, values, shape), values, strict=True)


def test_header_of_another_writer_is_read(lossrt):
    header = '{"shape":(1L,2L),"fortran_order":False,"descr":"=f4"}\n'
    (lossrt.folder / "x.npy").write_bytes(with_header(header, np.float32([1, 2]).tobytes()))
    assert_array_equal(as_read(lossrt, "x.npy", (1, 2)), [[1, 2]])


@pytest.mark.parametrize("dtype", [o + k + w for o in "<>" for k in "iu" for w in "1248"])
def test_targets_of_any_integer_type_are_indices(lossrt, dtype):
    target = TARGETS.astype(dtype)
    losses = lossrt.results("cross-entropy", "loss", input=LOGITS, target=target, reduction="none")
    assert_allclose(losses, LOSSES, rtol=2e-5)


@pytest.mark.parametrize("dtype", ["i1", ">i2", ">i4"])
def test_narrow_negative_target_is_still_the_ignore_index(lossrt, dtype):
    target = np.array([3, -100, 2], dtype)
    loss = lossrt.results("cross-entropy", "loss", input=LOGITS, target=target)
    assert_allclose(loss, LOSSES[[0, 2]].mean(), rtol=2e-5)


def test_column_of_targets_is_accepted(lossrt):
    loss = lossrt.results("cross-entropy", "loss", input=LOGITS, target=TARGETS[:, None])
    assert_allclose(loss, LOSSES.mean(), rtol=2e-5)


@pytest.mark.parametrize(
    ("huge", "ignore_index"), [(2**64 - 100, -100), (2**63 + 1, -100), (2**63, 2**63 - 1)]
)
def test_uint64_target_beyond_int64_is_out_of_range(lossrt, huge, ignore_index):
    flags = {"target": np.array([3, huge, 2], np.uint64), "ignore_index": ignore_index}
    assert "1 of 3 targets" in lossrt.refusal("run", "cross-entropy", input=LOGITS, **flags)


def test_conversion_to_f16_rounds_once_to_even(lossrt):
    grid = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(float)
    ties = (grid + np.append(grid[1:], 65536)) / 2
    values = np.concatenate([grid, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    values = np.append(values[values < ties[-1]], np.inf)
    assert_array_equal(as_read(lossrt, values, values.shape, "f16"), values.astype(np.float16))
    assert "65520" in lossrt.refusal("run", "l1", input=ties, target=0 * ties, dtype="f16")


def test_conversion_to_bf16_rounds_once_to_even(lossrt):
    grid = (np.arange(0x80, 0x7F80, dtype=np.uint32) << 16).view(np.float32).astype(float)
    below, above = grid[:-1], grid[1:]
    ties = (below + above) / 2
    values = np.stack([np.nextafter(ties, 0), ties, np.nextafter(ties, np.inf)])
    even = np.where(np.arange(len(ties)) % 2 == 0, below, above)
    assert_array_equal(as_read(lossrt, values, values.shape, "bf16"), [below, even, above])


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "?", "V2"])
def test_tensor_of_any_type_is_read_by_its_name(lossrt, dtype):
    values = np.arange(6).reshape(2, 3) % (2 if dtype == "?" else 6)
    stored = bf16_bits(values).view(dtype) if dtype == "V2" else values.astype(dtype)
    (lossrt.folder / "a:b.st").write_bytes(safetensors(first=LOGITS, **{"x:0": stored}))
    (lossrt.folder / "one.st").write_bytes(safetensors(only=stored))
    for source in ("a:b.st:x:0", "one.st"):
        assert_array_equal(as_read(lossrt, source, values.shape), values)


def test_safetensors_file_names_its_tensors_and_is_never_overwritten(lossrt):
    (lossrt.folder / "x.st").write_bytes(safetensors(logits=LOGITS, labels=TARGETS))
    run = ("run", "cross-entropy", "--input", "x.st:logits", "--target")
    assert "x.st:label: it has no tensor" in lossrt.refusal(*run, "x.st:label")
    assert "also an input" in lossrt.refusal(*run, "x.st:labels", save_loss="x.st")
    assert "has no name" in lossrt.refusal(*run, "row_weight.npy:t", row_weight=TARGETS)


def test_bf16_of_ml_dtypes_is_read_and_sets_the_type(lossrt):
    header = "{'descr': '<V2', 'fortran_order': False, 'shape': (3, 4), }"
    (lossrt.folder / "x.npy").write_bytes(with_header(header, bf16_bits(LOGITS).tobytes()))
    flags = {"input": "x.npy", "target": TARGETS, "reduction": "none"}
    assert_allclose(lossrt.results("cross-entropy", "loss", **flags), LOSSES, rtol=2e-5)
    assert "bf16 (3, 4)" in lossrt("run", "cross-entropy", **flags)


@pytest.mark.parametrize("source", ["-", "/dev/stdin"])
def test_one_pipe_may_hold_several_tensors(lossrt, source):
    (lossrt.folder / "x.st").write_bytes(safetensors(a=np.ones(10**5), x=LOGITS, t=TARGETS))
    with subprocess.Popen(["cat", lossrt.folder / "x.st"], stdout=subprocess.PIPE) as writer:
        flags = {"input": f"{source}:x", "target": f"{source}:t", "stdin": writer.stdout}
        assert_allclose(lossrt.results("cross-entropy", "loss", **flags), LOSSES.mean(), rtol=2e-5)


def test_process_substitution_is_read_and_an_endless_pipe_refused(lossrt):
    def with_input(command):
        line = (
            f'"$0" run cross-entropy --input <({command}) --target <(cat t.npy) --save-loss l.npy'
        )
        words = ["bash", "-c", line, lossrt.build / "lossrt"]
        return subprocess.run(words, cwd=lossrt.folder, capture_output=True, text=True, check=False)

    np.save(lossrt.folder / "x.npy", LOGITS)
    np.save(lossrt.folder / "t.npy", TARGETS)
    assert with_input("cat x.npy").returncode == 0
    assert_allclose(np.load(lossrt.folder / "l.npy"), LOSSES.mean(), rtol=2e-5)
    assert "truncated" in with_input("head -c 150 x.npy").stderr
    assert "not a .npy file" in with_input("yes").stderr


# Every operand that holds floats, in a run of its loss.
OPERANDS = pytest.mark.parametrize(
    ("loss", "name", "shape"),
    [
        ("cross-entropy", "input", (3, 4)),
        ("cross-entropy", "class_weight", (4,)),
        ("cross-entropy", "upstream_lse", (3,)),
        ("forward-kl", "target", (3, 4)),
        ("forward-kl", "row_weight", (3,)),
        ("mse", "input", (3, 4)),
        ("mse", "target", (3, 4)),
        ("mse", "weight", (3, 4)),
        ("mse", "upstream", ()),
        ("bce-with-logits", "pos_weight", (4,)),
    ],
)


def files_for(loss, **given):
    return {"input": LOGITS, "target": TARGETS if "entropy" in loss else LOGITS / 8} | given


@OPERANDS
@pytest.mark.parametrize("stored", ["u2", "i2"])
def test_bits_of_bf16_are_never_taken_for_numbers(lossrt, loss, name, shape, stored):
    values = np.resize(np.float32([1.5, 0, -2, 0.25, 3]), shape)
    bits = np.asarray(bf16_bits(values)).view(stored)
    flags = files_for(loss, dtype="bf16", **{name: bits})
    assert f"{name}.npy: --{name.replace('_', '-')} holds" in lossrt.refusal("run", loss, **flags)
    for integers, meant in (("bf16", values), ("numbers", bits.astype(float))):
        expected = lossrt.results(loss, "grad", **flags | {name: meant})
        assert_array_equal(lossrt.results(loss, "grad", **flags, integers=integers), expected)


@pytest.mark.parametrize(
    "bits",
    [
        bf16_bits(LOGITS).astype(int),
        bf16_bits(np.where(LOGITS > 1, -np.inf, 0)),
        LOGITS.astype("f2").view("u2"),
    ],
)
def test_wide_masked_and_f16_bits_are_noticed_too(lossrt, bits):
    flags = {"input": bits, "target": TARGETS, "dtype": "f32"}
    assert "--integers" in lossrt.refusal("run", "cross-entropy", **flags)


def test_wide_bits_are_refused_as_a_layer_and_noted_as_a_target(lossrt):
    bits = bf16_bits(LOGITS).astype("i4")
    flags = {"input": LOGITS, "weight": bits, "target": TARGETS % 3}
    assert "--integers" in lossrt.refusal("run", "linear-cross-entropy", **flags)
    done = lossrt.attempt("run", "mse", input=LOGITS, target=bits)
    assert (done.returncode, "--integers" in done.stderr) == (0, True)


def test_gradient_that_overflows_its_type_is_noted(lossrt):
    flags = {"input": np.float16([0]), "target": np.float16([6e4]), "save_grad": "g.npy"}
    assert (
        "g.npy: the gradient has values that are inf"
        in lossrt.attempt("run", "mse", **flags).stderr
    )


@OPERANDS
def test_finite_value_never_becomes_infinite(lossrt, loss, name, shape):
    flags = files_for(loss, dtype="f32", **{name: np.full(shape, 1e39)})
    assert "holds 1e+39, which is infinite in f32" in lossrt.refusal("run", loss, **flags)


def test_target_must_fit_the_inputs_type(lossrt):
    flags = {"input": np.float16([1]), "target": np.array([-70000])}
    assert "--target holds -70000, which is infinite in f16" in lossrt.refusal("run", "l1", **flags)


def test_logit_below_the_types_range_is_a_mask_unless_the_loss_needs_it(lossrt):
    flags = {"input": np.array([[0, -1e9, 0]]), "dtype": "f16", "save_loss": "loss.npy"}
    assert "not finite" in lossrt.refusal("run", "cross-entropy", **flags, target=np.array([1]))
    assert not (lossrt.folder / "loss.npy").exists()
    done = lossrt.attempt("run", "cross-entropy", **flags, target=np.array([0]))
    assert (done.returncode, "masks its class" in done.stderr) == (0, True)
    assert_allclose(np.load(lossrt.folder / "loss.npy"), np.log(2), rtol=2e-5)


FAULTS = {
    "empty": (b"", "empty"),
    "text": (b"1,2,3\n", "not a .npy file"),
    "npz": (b"PK\3\4" + bytes(40), "zip archive"),
    "cut in the magic": (b"\x93NU", "truncated"),
    "cut in the header": (encoded(LOGITS)[:50], "truncated"),
    "cut in the data": (encoded(LOGITS)[:-1], "truncated"),
    "two arrays": (encoded(LOGITS) * 2, "too long"),
    "version": (b"\x93NUMPY\4\0" + bytes(40), "version is 4.0"),
    "giant header": (b"\x93NUMPY\2\0\xff\xff\xff\xff", "too large"),
    "giant shape": (with_shape((10**9, 10**6)), "truncated"),
    "overflowing shape": (with_shape((2**32, 2**32)), "too large"),
    "overflowing empty shape": (with_shape((0, 2**40, 2**40)), "too large"),
    "overflowing extent": (with_shape((10**30,)), "too large"),
    "negative extent": (with_shape((-1, 4)), "shape"),
    "too many axes": (with_shape((1,) * 65, bytes(4)), "axes"),
    "missing key": (with_header("{'descr': '<f4', 'shape': ()}", bytes(4)), "lacks"),
    "not a dict": (with_header("[1, 2]"), "malformed"),
    "objects": (encoded(np.array([None])), "dtype '|O'"),
    "complex": (encoded(LOGITS.astype(complex)), "dtype '<c16'"),
    "strings": (encoded(np.array(["cat"])), "dtype '<U3'"),
    "records": (encoded(np.zeros(2, "f4,i4")), "records"),
    "raw bytes": (encoded(np.zeros(2, "V1")), "dtype '|V1'"),
    "several tensors": (safetensors(a=LOGITS, b=LOGITS), "FILE:NAME; it holds 2 tensors: a, b"),
    "cut in the JSON": (safetensors(a=LOGITS)[:20], "truncated"),
    "cut in a tensor": (safetensors(a=LOGITS, b=LOGITS)[:-1], "truncated"),
    "bytes after the tensors": (safetensors(a=LOGITS) + b"0", "too long"),
    "giant JSON": (b"\xff" * 8 + b"{}", "too large"),
    "broken JSON": (with_json('{"a":'), "malformed"),
    "deep JSON": (with_json('{"a":' + "[" * 10**5 + "]" * 10**5 + "}"), "malformed"),
    "negative offset": (with_tensor(data_offsets=[-4, 4]), "data_offsets"),
    "backward offsets": (with_tensor(data_offsets=[4, 0]), "data_offsets"),
    "fractional extent": (with_tensor(shape=[0.5, 2]), "shape"),
    "shape beyond its offsets": (with_tensor(shape=[2]), "truncated"),
    "overflowing tensor": (with_tensor(shape=[2**62, 4]), "too large"),
    "float8": (with_tensor(dtype="F8_E4M3\n"), "dtype 'F8_E4M3?'"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_faulty_file_is_named_with_its_cause(lossrt, fault):
    contents, cause = FAULTS[fault]
    (lossrt.folder / "x.npy").write_bytes(contents)
    message = lossrt.refusal("run", "cross-entropy", input="x.npy", target=TARGETS)
    assert "x.npy: " in message
    assert cause in message


def test_file_larger_than_memory_is_refused_unread(lossrt):
    header = with_shape((2**20, 2**20))
    (lossrt.folder / "x.npy").write_bytes(header)
    os.truncate(lossrt.folder / "x.npy", len(header) + 2**42)
    message = lossrt.refusal("run", "cross-entropy", input="x.npy", target=TARGETS)
    (lossrt.folder / "x.npy").unlink()
    assert "x.npy: it is too large" in message


@pytest.mark.parametrize(("make", "cause"), [(os.mkdir, "not a regular"), (str, "No such file")])
def test_path_that_is_no_file_is_refused(lossrt, make, cause):
    make(lossrt.folder / "x.npy")
    assert cause in lossrt.refusal("run", "cross-entropy", input="x.npy", target=TARGETS)
