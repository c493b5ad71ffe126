"""Makes the NVRTC of NVIDIA's wheels, which lies off the loader's path, known to the library."""

import contextlib
import ctypes
import functools
import os
import sys
from pathlib import Path

_PLACES = ("nvidia/cu13/lib/libnvrtc.so.13", "nvidia/cuda_nvrtc/lib/libnvrtc.so.12")


@functools.cache
def preload() -> None:
    """The library opens NVRTC by its soname, which also finds a copy that is loaded already."""
    if os.environ.get("LOSSRT_NVRTC"):
        return
    for place in _PLACES:
        # An empty entry is the working directory, which is no place to load code from.
        paths = (Path(folder, place) for folder in sys.path if folder)
        if path := next(filter(Path.is_file, paths), None):
            # Without NVRTC the precompiled kernel runs, and Plan.origin says so.
            with contextlib.suppress(OSError):
                ctypes.CDLL(str(path))
