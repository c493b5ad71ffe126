"""Loss functions for CUDA GPUs and the host, on DLPack arrays. For PyTorch, see lossrt.torch."""

from lossrt import _core
from lossrt._context import Context, device_count
from lossrt._cross_entropy import CrossEntropy
from lossrt._divergence import Divergence
from lossrt._error import Error
from lossrt._linear_cross_entropy import LinearCrossEntropy
from lossrt._plan import Descriptor, Guarantee, Plan, Preference
from lossrt._pointwise import Pointwise
from lossrt._rescale import Rescale

__all__ = [
    "Context",
    "CrossEntropy",
    "Descriptor",
    "Divergence",
    "Error",
    "Guarantee",
    "LinearCrossEntropy",
    "Plan",
    "Pointwise",
    "Preference",
    "Rescale",
    "device_count",
]

_version = _core.version()
__version__ = f"{_version // 10000}.{_version // 100 % 100}.{_version % 100}"
