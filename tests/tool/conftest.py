"""Runs the built command in a scratch folder."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("LOSSRT_TEST_BUILD", ROOT / "build")).resolve()


class Command:
    """Keyword arguments become flags, and arrays among them become .npy files."""

    def __init__(self, folder):
        self.folder = folder
        self.root = ROOT
        self.build = BUILD
        self.device = "host"
        self.environment = dict(os.environ)

    def use_simulator(self):
        self.device = "cuda"
        self.environment |= {
            "LD_PRELOAD": os.environ.get("LOSSRT_TEST_ASAN", "libasan.so.8"),
            "LD_LIBRARY_PATH": str(BUILD / "simulator"),
        }

    def attempt(self, *words, stdin=None, **flags):
        line = [str(BUILD / "lossrt"), *words]
        if words and words[0] != "info":
            flags = {"device": self.device} | flags
        for name, value in flags.items():
            flag = "--" + name.rstrip("_").replace("_", "-")
            if isinstance(value, np.ndarray):
                np.save(self.folder / f"{name}.npy", value)
                line += [flag, f"{name}.npy"]
            else:
                line += [flag] if value is True else [flag, str(value)]
        place = {"cwd": self.folder, "env": self.environment, "stdin": stdin}
        return subprocess.run(line, **place, capture_output=True, text=True, check=False)

    def __call__(self, *words, **flags):
        done = self.attempt(*words, **flags)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def refusal(self, *words, **flags):
        done = self.attempt(*words, **flags)
        assert done.returncode in (1, 2), done.stdout + done.stderr
        assert done.stderr.startswith("lossrt: ")
        assert done.stderr.count("\n") == 1
        return done.stderr

    def results(self, loss, *names, **flags):
        self("run", loss, **flags, **{f"save_{name}": f"saved_{name}.npy" for name in names})
        arrays = [np.load(self.folder / f"saved_{name}.npy") for name in names]
        return arrays if len(arrays) > 1 else arrays[0]


@pytest.fixture
def lossrt(tmp_path):
    return Command(tmp_path)


@pytest.fixture(params=["host", "simulated"])
def lossrt_anywhere(request, lossrt):
    if request.param == "simulated":
        lossrt.use_simulator()
    return lossrt
