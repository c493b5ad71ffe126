"""Each way of consuming lossrt, from outside the checkout, against an installation that moved."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from clients import BINDINGS, BUILD, C99, CXX, FIRST_LOSS, LOADER_LOSS, ROOT, TOKEN_LOSSES, run

CMAKE = Path(os.environ["LOSSRT_TEST_CMAKE"])
CONSUMERS = Path(__file__).parent / "consumers"
TRAINED = "step 100  loss 0.0"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("install")
    run(CMAKE, "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture
def project(tmp_path: Path) -> Path:
    """A folder with a copy of the examples."""
    for language in ("c", "cpp"):
        shutil.copytree(BINDINGS / language / "examples", tmp_path, dirs_exist_ok=True)
    return tmp_path


def libdir(prefix: Path) -> Path:
    return next(prefix.rglob("liblossrt.a")).parent


def files(prefix: Path) -> set[Path]:
    return {path.relative_to(prefix) for path in prefix.rglob("*") if not path.is_dir()}


def pkg_config(prefix: Path, *options: str) -> list[str]:
    folder = libdir(prefix) / "pkgconfig"
    return shlex.split(run("pkg-config", *options, "lossrt", PKG_CONFIG_PATH=folder))


def needs_library(program: Path) -> bool:
    return "liblossrt" in run("readelf", "--dynamic", program)


def test_only_the_product_is_installed(prefix: Path) -> None:
    c_headers = {"lossrt.h", "lossrt_functions.h", "lossrt_loader.h", "lossrt_nccl.h"}
    cpp_headers = {"lossrt.hpp", "lossrt/enums.hpp", "lossrt/structs.hpp", "lossrt/values.hpp"}
    assert {str(path) for path in files(prefix / "include")} == c_headers | cpp_headers
    product = r"lossrt(\.pc|-[\w-]+\.cmake)?|liblossrt\.(a|so[.\d]*)"
    others = [path for path in files(prefix) if path.parts[0] != "include"]
    assert [path for path in others if not re.fullmatch(product, path.name)] == []


def test_the_packages_name_no_build_dependency_or_path(prefix: Path) -> None:
    for path in [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]:
        for word in ("fmt", "cuda", str(ROOT), str(BUILD), str(prefix.parent)):
            assert word not in path.read_text(), path


def test_nothing_installed_needs_more_than_the_c_and_cpp_runtimes(prefix: Path) -> None:
    for binary in [libdir(prefix) / "liblossrt.so", *prefix.glob("bin/*")]:
        needed = re.findall(r"NEEDED.*\[(?:lib)?([a-z_+]+)", run("readelf", "--dynamic", binary))
        assert set(needed) <= {"c", "dl", "gcc_s", "ld", "lossrt", "m", "pthread", "stdc++"}


def test_the_tool_finds_the_library_beside_it(prefix: Path) -> None:
    if not (BUILD / "lossrt").exists():
        pytest.skip("the tool is not built")
    assert str(prefix) in run("ldd", prefix / "bin/lossrt", LD_LIBRARY_PATH="")
    assert "host" in run(prefix / "bin/lossrt", "info", LD_LIBRARY_PATH="")


def test_find_package_gives_shared_static_and_loader_targets(prefix: Path, project: Path) -> None:
    shutil.copy(CONSUMERS / "installed/CMakeLists.txt", project)
    build = project / "build"
    run(CMAKE, "-S", project, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    run(CMAKE, "--build", build)
    assert TRAINED in run(build / "shared")
    assert TRAINED in run(build / "static")
    assert LOADER_LOSS in run(build / "loading", LD_LIBRARY_PATH=libdir(prefix))
    programs = ("shared", "static", "loading")
    assert [name for name in programs if needs_library(build / name)] == ["shared"]


@pytest.mark.parametrize(
    ("compiler", "source", "output"),
    [
        (C99, "softmax_classifier.c", TRAINED),
        ([*CXX, "-std=c++20"], "token_losses.cpp", TOKEN_LOSSES),
    ],
)
def test_pkg_config_links_the_static_library(
    prefix: Path, project: Path, compiler: list[str], source: str, output: str
) -> None:
    flags = pkg_config(prefix, "--static", "--cflags", "--libs")
    flags[flags.index("-llossrt")] = "-l:liblossrt.a"
    run(*compiler, project / source, *flags, "-o", project / "program")
    assert not needs_library(project / "program")
    assert output in run(project / "program")


@pytest.mark.parametrize("features", [[], ["static"]])
def test_a_cargo_project_finds_it_through_pkg_config(
    prefix: Path, tmp_path: Path, features: list[str]
) -> None:
    (tmp_path / "src").mkdir()
    shutil.copy(BINDINGS / "rust/lossrt/examples/host.rs", tmp_path / "src/main.rs")
    (tmp_path / "Cargo.toml").write_text(
        '[package]\nname = "client"\nversion = "0.1.0"\nedition = "2021"\n[workspace]\n'
        f"[dependencies]\nlossrt = {{ path = '{BINDINGS}/rust/lossrt', features = {features} }}\n"
    )
    run(
        *("cargo", "build", "--offline", "--manifest-path", tmp_path / "Cargo.toml"),
        CARGO_TARGET_DIR=tmp_path / "target",
        LOSSRT_LIB_DIR="",
        PKG_CONFIG_PATH=libdir(prefix) / "pkgconfig",
    )
    program = tmp_path / "target/debug/client"
    assert needs_library(program) == (not features)
    assert FIRST_LOSS in run(program, LD_LIBRARY_PATH=libdir(prefix))


def test_the_tarball_holds_the_installation_and_links_shared(prefix: Path, project: Path) -> None:
    run(CMAKE.with_name("cpack"), "--config", BUILD / "CPackConfig.cmake", "-B", project)
    (tarball,) = project.glob("lossrt-*.tar.gz")
    run("tar", "-xf", tarball, "-C", project)
    unpacked = project / tarball.name.removesuffix(".tar.gz")
    assert files(unpacked) == files(prefix)
    flags = pkg_config(unpacked, "--cflags", "--libs")
    run(*C99, project / "softmax_classifier.c", *flags, "-o", project / "train")
    assert TRAINED in run(project / "train", LD_LIBRARY_PATH=libdir(unpacked))


@pytest.mark.parametrize("method", ["add_subdirectory", "FetchContent"])
def test_a_parent_project_gets_the_library_and_nothing_else(tmp_path: Path, method: str) -> None:
    nvcc = os.environ["LOSSRT_TEST_NVCC"]
    options = [f"-DMETHOD={method}", f"-DCHECKOUT={ROOT}", f"-DLOSSRT_NVCC={nvcc}"]
    run(CMAKE, "-S", CONSUMERS / "embedded", "-B", tmp_path, *options, CMAKE_BUILD_TYPE="")
    run(CMAKE, "--build", tmp_path, "--target", "client")
    assert "Total Tests: 0" in run(CMAKE.with_name("ctest"), "--test-dir", tmp_path, "-N")
    run(CMAKE, "--install", tmp_path, "--prefix", tmp_path / "prefix")
    assert not (tmp_path / "prefix").exists()
