"""The forms of .npy that the command reads, and the faults that it names."""

import io
import os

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
    values = np.concatenate([grid, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [1e99]])
    with np.errstate(over="ignore"):
        expected = values.astype(np.float16)
    assert_array_equal(as_read(lossrt, values, values.shape, "f16"), expected)


def test_conversion_to_bf16_rounds_once_to_even(lossrt):
    grid = (np.arange(0x80, 0x7F80, dtype=np.uint32) << 16).view(np.float32).astype(float)
    below, above = grid[:-1], grid[1:]
    ties = (below + above) / 2
    values = np.stack([np.nextafter(ties, 0), ties, np.nextafter(ties, np.inf)])
    even = np.where(np.arange(len(ties)) % 2 == 0, below, above)
    assert_array_equal(as_read(lossrt, values, values.shape, "bf16"), [below, even, above])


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
    "raw bfloat16": (encoded(np.zeros(2, "V2")), "--dtype bf16"),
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


@pytest.mark.parametrize(
    ("make", "cause"),
    [(os.mkdir, "not a regular file"), (os.mkfifo, "not a regular file"), (str, "No such file")],
)
def test_path_that_is_no_file_is_refused(lossrt, make, cause):
    make(lossrt.folder / "x.npy")
    assert cause in lossrt.refusal("run", "cross-entropy", input="x.npy", target=TARGETS)
