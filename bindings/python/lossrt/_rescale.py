"""The descriptor for correcting a gradient that was written before its upstream was known."""

import dataclasses

from lossrt import _core
from lossrt._arrays import Arguments
from lossrt._context import Context
from lossrt._plan import Descriptor, Plan
from lossrt._vocabulary import Dtype, ValueType, real_dtype, value_dtype


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rescale(Descriptor):
    """lossrt_rescale_desc: gradient *= upstream / gradient_scale, untouched if that is 1.

    A run takes `gradient` with up to three axes, `upstream` and optionally `gradient_scale`.
    """

    dtype: Dtype = "f32"
    loss_type: ValueType = "real"

    _family = _core.rescale

    def select(self, context: Context) -> Plan:
        """The plan serves every shape and needs no workspace."""
        return Plan(self, context)

    def _gather(self, arguments: Arguments) -> None:
        shape = arguments.strided("gradient", self.dtype, ("batch", "row", None), written=True)
        arguments.extents(("batches", "rows", "columns"), shape)
        arguments.dense("upstream", value_dtype(self.dtype, self.loss_type), None)
        arguments.dense("gradient_scale", real_dtype(self.dtype), None)
