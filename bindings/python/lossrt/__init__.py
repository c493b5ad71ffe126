"""Loss functions for CUDA GPUs and the host, on DLPack arrays. For PyTorch, see lossrt.torch."""

from lossrt import _core
from lossrt._context import Context, context_id, device_count
from lossrt._descriptors import CrossEntropy, Divergence, LinearCrossEntropy, Pointwise, Rescale
from lossrt._error import Error
from lossrt._plan import Descriptor, Plan
from lossrt._structs import Guarantee, Preference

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
    "context_id",
    "device_count",
]

_version = _core.version()
__version__ = f"{_version // 10000}.{_version // 100 % 100}.{_version % 100}"
