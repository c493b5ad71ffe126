"""The build backend: scikit-build-core, with NVIDIA's nvcc wheels where there is no toolkit."""

import os
import shutil
import sys
from pathlib import Path

from scikit_build_core import build
from scikit_build_core.build import (
    build_sdist,
    get_requires_for_build_sdist,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]

Settings = dict[str, str | list[str]] | None


def _needs_nvcc_wheels(settings: Settings) -> bool:
    given = f"{settings} {os.environ.get('CMAKE_ARGS')}"
    if any(
        name in given for name in ("LOSSRT_PREBUILT_LIBRARY", "LOSSRT_NVCC", "CUDAToolkit_ROOT")
    ):
        return False
    if os.environ.get("LOSSRT_CUDA_WHEELS") == "1":
        return True
    roots = [os.environ.get(name) for name in ("CUDAToolkit_ROOT", "CUDA_HOME", "CUDA_PATH")]
    places = [f"{root}/bin/nvcc" for root in (*roots, "/usr/local/cuda") if root]
    return not any(shutil.which(place) for place in ("nvcc", *places))


def _nvcc_wheels(settings: Settings) -> list[str]:
    if not _needs_nvcc_wheels(settings):
        return []
    lines = Path("scripts/cuda-requirements.txt").read_text().splitlines()
    # The others serve the tests and the linter.
    unneeded = ("#", "nvidia-cuda-nvrtc", "nvidia-curand")
    return [line for line in lines if line and not line.startswith(unneeded)]


def _with_nvcc(settings: Settings) -> Settings:
    if _needs_nvcc_wheels(settings):
        for folder in sys.path:
            if (nvcc := Path(folder, "nvidia/cu13/bin/nvcc")).is_file():
                return {**(settings or {}), "cmake.define.LOSSRT_NVCC": str(nvcc)}
    return settings


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    return build.get_requires_for_build_wheel(config_settings) + _nvcc_wheels(config_settings)


def get_requires_for_build_editable(config_settings: Settings = None) -> list[str]:
    return build.get_requires_for_build_editable(config_settings) + _nvcc_wheels(config_settings)


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    return build.build_wheel(wheel_directory, _with_nvcc(config_settings), metadata_directory)


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    return build.build_editable(wheel_directory, _with_nvcc(config_settings), metadata_directory)
