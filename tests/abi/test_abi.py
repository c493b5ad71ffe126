"""Programs built for any release still work, and the check notices when they would not."""

from pathlib import Path

import pytest
from baseline import CURRENT_HEADER, RELEASES, breaks, exports
from c_header import Header
from clients import BUILD, C99, LINK, run

FIRST = RELEASES / "1.0"
FIRST_EXPORTS = (FIRST / "exports.txt").read_text().split()
every_release = pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda r: r.name)


@every_release
def test_the_abi_only_grew(release: Path, tmp_path: Path) -> None:
    report = breaks(release, Header(CURRENT_HEADER), exports(BUILD / "liblossrt.so"), tmp_path)
    assert not report, report


@every_release
def test_a_client_of_the_frozen_header_runs(release: Path, tmp_path: Path) -> None:
    source = Path(__file__).with_name("client.c")
    run(*C99, f"-I{release}", source, *LINK, "-lm", "-o", tmp_path / "client")
    run(tmp_path / "client")


def test_the_library_exports_exactly_the_headers_functions() -> None:
    _, *symbols = exports(BUILD / "liblossrt.so")
    assert {symbol.partition("@")[0] for symbol in symbols} == set(Header(CURRENT_HEADER).functions)


def test_no_struct_has_padding_that_a_new_field_could_hide_in() -> None:
    run(*C99, "-Wpadded", "-fsyntax-only", "-xc", CURRENT_HEADER)


def edited(old: str, new: str, folder: Path) -> Header:
    text = Header(FIRST / "lossrt.h").text
    assert old in text
    (folder / "edited.h").write_text(text.replace(old, new, 1))
    return Header(folder / "edited.h")


@pytest.mark.parametrize(
    ("old", "new", "reported"),
    [
        ("int64_t rows, columns;", "int64_t columns, rows;", "rows"),
        ("double beta;", "double inserted; double beta;", "beta"),
        ("double beta;", "int64_t beta;", "beta"),
        ("int32_t origin;", "", "origin"),
        ("int32_t origin;", "int32_t inserted, origin;", "origin"),
        ("LOSSRT_DTYPE_F64 = 4", "LOSSRT_DTYPE_F64 = 5", "LOSSRT_DTYPE_F64"),
        ("LOSSRT_AS_PLANNED (-1)", "LOSSRT_AS_PLANNED (-2)", "LOSSRT_AS_PLANNED"),
        ("create_cuda(int32_t device", "create_cuda(int64_t device", "lossrt_context_create_cuda"),
    ],
)
def test_the_check_fails_on_a_changed_declaration(
    old: str, new: str, reported: str, tmp_path: Path
) -> None:
    assert reported in breaks(FIRST, edited(old, new, tmp_path), FIRST_EXPORTS, tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "reported"),
    [
        ("lossrt_version@@LOSSRT_1", "", "lossrt_version"),
        ("lossrt_version@@LOSSRT_1", "lossrt_version@@LOSSRT_2", "lossrt_version"),
        ("liblossrt.so.1", "liblossrt.so.2", "SONAME"),
    ],
)
def test_the_check_fails_on_a_changed_export(
    old: str, new: str, reported: str, tmp_path: Path
) -> None:
    exported = " ".join(FIRST_EXPORTS).replace(old, new).split()
    assert reported in breaks(FIRST, Header(FIRST / "lossrt.h"), exported, tmp_path)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("} lossrt_pointwise_desc;", "double added; } lossrt_pointwise_desc;"),
        ("int32_t reserved;", "int32_t new_flag, later_flag, reserved;"),
        ("LOSSRT_DTYPE_F64 = 4", "LOSSRT_DTYPE_F64 = 4, LOSSRT_DTYPE_NEW = 99"),
    ],
)
def test_the_check_allows_growth(old: str, new: str, tmp_path: Path) -> None:
    header = edited(old, new, tmp_path)
    header.functions["lossrt_new"] = "void lossrt_new(void)"
    assert breaks(FIRST, header, [*FIRST_EXPORTS, "lossrt_new@@LOSSRT_1"], tmp_path) == ""
