"""What `make` and CMake decide to build, and with which toolkit. Nothing is compiled."""

import os
import re
import sys
from pathlib import Path

import pytest
from clients import ROOT, run

CMAKE = os.environ["LOSSRT_TEST_CMAKE"]
NVCC = os.environ["LOSSRT_TEST_NVCC"]


def script(path, line):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)


def make(folder, *arguments, nvidia_smi="exit 9"):
    script(folder / "bin/nvidia-smi", nvidia_smi)
    script(folder / "bin/nvcc", f'exec "{NVCC}" "$@"')
    places = [f"BUILD={folder / 'build'}", f"VENV={sys.prefix}", "--assume-old=venv"]
    path = f"{folder / 'bin'}:{os.environ['PATH']}"
    alone = {"MAKEFLAGS": "", "CMAKE_OPTIONS": "", "LOSSRT_CUDA_WHEELS": ""}
    return run("make", "-C", ROOT, *places, *arguments, PATH=path, **alone)


def commands_of_make(folder):
    targets = re.findall(r"--target (.*)", make(folder, "--dry-run"))[0].split()
    return run("ninja", "-C", folder / "build", "-t", "commands", *targets)


@pytest.mark.parametrize(
    ("nvidia_smi", "expected"),
    [
        ("exit 9", "90"),
        ("echo 7.5", "90"),
        (r"printf '12.0\n8.6\n8.6\n7.5\n99.0\n'", "86;120"),
    ],
)
def test_make_compiles_for_the_gpus_that_it_can_serve_or_else_for_one(
    tmp_path, nvidia_smi, expected
):
    assert f"architectures: {expected}\n" in make(tmp_path, "configure", nvidia_smi=nvidia_smi)


def test_make_builds_all_that_is_installed_and_make_test_reuses_it(tmp_path):
    make(tmp_path, "configure")
    commands = commands_of_make(tmp_path)
    rules = (tmp_path / "build/cmake_install.cmake").read_text()
    installed = re.findall(r'TYPE (?:\w+_LIBRARY|EXECUTABLE) FILES\s+"(.*?)"', rules)
    assert len(installed) >= 3
    for file in installed:
        assert re.search(rf" {re.escape(Path(file).name)}\s", commands)
    make(tmp_path, "configure-tests")
    assert commands_of_make(tmp_path) == commands


def test_ci_compiles_for_every_architecture_in_a_tree_that_make_configured(tmp_path):
    make(tmp_path, "configure")
    options = re.findall(r'(CMAKE_OPTIONS=)"(.*) \$', (ROOT / ".ci/run").read_text())[0]
    assert "architectures: 80;90;100;120\n" in make(tmp_path, "configure", "".join(options))


def cuda_header(folder, version):
    folder.mkdir(parents=True)
    (folder / "cuda.h").write_text(f"#define CUDA_VERSION {version}\n")
    return folder


def configure_with_conda(prefix, status=0, **environment):
    """With a stand-in for an nvcc 12.9 that is laid out as conda's, and can only preprocess."""
    headers = prefix / "targets/x86_64-linux/include"
    banner = '[ "$1" = --version ] && exec echo "release 12.9,"'
    script(prefix / "bin/nvcc", f'{banner}\nexec "$CC" "-I{headers}" "$@"')
    options = ["-B", prefix / "build", f"-DCUDAToolkit_ROOT={prefix}"]
    return " ".join(run(CMAKE, "-S", ROOT, *options, status=status, **environment).split())


def test_condas_header_is_taken_before_another_toolkits(tmp_path):
    own = cuda_header(tmp_path / "targets/x86_64-linux/include", 12090)
    other = cuda_header(tmp_path / "other/include", 11080)
    configure_with_conda(tmp_path, CMAKE_PREFIX_PATH=other.parent, C_INCLUDE_PATH=other)
    commands = (tmp_path / "build/compile_commands.json").read_text()
    assert f"-isystem {own} " in commands
    assert str(other) not in commands


@pytest.mark.parametrize("has_its_own", [False, True])
def test_a_header_of_another_release_is_refused(tmp_path, has_its_own):
    if has_its_own:
        cuda_header(tmp_path / "targets/x86_64-linux/include", 12090)
    other = cuda_header(tmp_path / "other", 11080)
    message = configure_with_conda(tmp_path, status=1, CPATH=other)
    assert f"{other}/cuda.h, which is another toolkit's" in message
