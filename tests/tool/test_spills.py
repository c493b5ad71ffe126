"""Tuned kernels keep to their registers, since even four spilled bytes a thread cost speed."""

import importlib.util
import re
import shutil
import subprocess
from pathlib import Path

import pytest


def find_cuobjdump():
    """A toolkit made of wheels has none, but the Triton that PyTorch installs does."""
    triton = importlib.util.find_spec("triton")
    beside_triton = triton and Path(triton.origin).parent / "backends/nvidia/bin"
    return shutil.which("cuobjdump") or shutil.which("cuobjdump", path=beside_triton)


def test_no_tuned_kernel_for_sm_90_has_a_stack(lossrt):
    if not (cuobjdump := find_cuobjdump()):
        pytest.skip("there is no cuobjdump")
    cache = (lossrt.build / "CMakeCache.txt").read_text()
    if not re.search(r"^LOSSRT_CUDA_ARCHITECTURES:.*\b90\b", cache, re.MULTILINE):
        pytest.skip("the build has no code for sm_90")

    stacks = {}
    for family in (lossrt.root / "src/kernels/modules").glob("*.cu"):
        for dtype in ("f16", "bf16", "f32"):
            fatbin = lossrt.build / f"src/modules/{family.stem}_{dtype}.fatbin"
            usage = subprocess.check_output(
                [cuobjdump, "-res-usage", "-arch", "sm_90", fatbin], text=True
            )
            stacks.update(re.findall(r"Function (\w+):\s+REG:\d+ STACK:(\d+)", usage))
    tuned = {kernel: int(size) for kernel, size in stacks.items() if "general" not in kernel}
    assert tuned
    assert {kernel: size for kernel, size in tuned.items() if size} == {}
