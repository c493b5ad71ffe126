"""Builds and runs client programs against the tree that ctest names."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["LOSSRT_TEST_BUILD"])
BINDINGS = ROOT / "bindings"

STRICT = ["-pedantic-errors", "-Wall", "-Wextra", "-Wshadow", "-Werror"]
C99 = [os.environ["CC"], "-std=c99", *STRICT]
CXX = [os.environ["CXX"], *STRICT]
INCLUDES = [f"-I{ROOT / 'include'}", f"-I{BINDINGS / 'c/include'}", f"-I{BINDINGS / 'cpp/include'}"]
LINK = [f"-L{BUILD}", "-llossrt", f"-Wl,-rpath,{BUILD}"]

# log(e^2 + e^1 + e^0.1) - 2 = 0.41703 and log(e^0.5 + e^2.5 + e^0.3) - 2.5 = 0.22005.
FIRST_LOSS = "loss 0.3185, first gradient -0.1705"
TOKEN_LOSSES = "loss 0.417, guess 0\nloss 2.42, guess 1"
LOADER_LOSS = "loss 0.8125"


def run(*command: str | Path, status: int = 0, **environment: str | Path) -> str:
    """What the command printed. It must exit with `status`."""
    result = subprocess.run(
        command,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert result.returncode == status, result.stdout
    return result.stdout
