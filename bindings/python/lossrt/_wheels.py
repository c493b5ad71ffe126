"""Makes the libraries in NVIDIA's wheels, which lie off the loader's path, known to lossrt."""

import contextlib
import ctypes
import functools
import os
import sys
from pathlib import Path

_PLACES = {
    "NVRTC": ("cu13/lib/libnvrtc.so.13", "cuda_nvrtc/lib/libnvrtc.so.12"),
    "CUBLASLT": ("cu13/lib/libcublasLt.so.13", "cublas/lib/libcublasLt.so.12"),
}


def preload(family: str, allow_compile: bool) -> None:
    """Loads what selecting a plan of this family for a GPU may need."""
    if family.startswith("linear"):
        _load("CUBLASLT")
    if allow_compile:
        _load("NVRTC")


@functools.cache
def _load(library: str) -> None:
    """lossrt opens it by its soname, which also finds a copy that is loaded already."""
    if os.environ.get(f"LOSSRT_{library}"):
        return
    for place in _PLACES[library]:
        # An empty entry is the working directory, which is no place to load code from.
        paths = (Path(folder, "nvidia", place) for folder in sys.path if folder)
        if path := next(filter(Path.is_file, paths), None):
            # `select` then looks for itself, and reports what it lacks.
            with contextlib.suppress(OSError):
                ctypes.CDLL(str(path))
                return
