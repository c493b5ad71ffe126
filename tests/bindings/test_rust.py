"""The Rust crates' own tests, and their examples."""

import os
from pathlib import Path

import pytest
from clients import BINDINGS, BUILD, FIRST_LOSS, run

TARGET = BUILD / "cargo"


def cargo(command: str, *options: str, **environment: str | Path) -> str:
    manifest = f"--manifest-path={BINDINGS / 'rust/Cargo.toml'}"
    found = {"LOSSRT_LIB_DIR": BUILD, "LD_LIBRARY_PATH": BUILD, "CARGO_TARGET_DIR": TARGET}
    return run("cargo", command, "--offline", "--locked", manifest, *options, **found | environment)


def example(name: str) -> Path:
    cargo("build", "--example", name)
    return TARGET / "debug/examples" / name


def test_the_crates_pass_their_tests() -> None:
    assert "test result: ok" in cargo("test", "--workspace")


@pytest.mark.parametrize("command", ["check", "check --all-features", "doc --no-deps"])
def test_checking_and_documenting_need_no_library(command: str, tmp_path: Path) -> None:
    absent = {"LOSSRT_LIB_DIR": "", "PKG_CONFIG": "false", "CARGO_TARGET_DIR": tmp_path}
    assert "set LOSSRT_LIB_DIR" in cargo(*command.split(), RUSTDOCFLAGS="-Dwarnings", **absent)


def test_the_host_example_gives_the_loss() -> None:
    assert FIRST_LOSS in run(example("host"), LD_LIBRARY_PATH=BUILD)


def test_the_device_example_agrees_with_the_host_on_the_simulated_gpu() -> None:
    output = run(
        example("device"),
        LD_LIBRARY_PATH=f"{BUILD / 'simulator'}:{BUILD}",
        LD_PRELOAD=os.environ["LOSSRT_TEST_ASAN"],
        ASAN_OPTIONS="detect_leaks=0",  # the example keeps its device memory to the end
    )
    assert ".host." not in output
    assert "with host slices: LOSSRT_STATUS_INCONSISTENT" in output
