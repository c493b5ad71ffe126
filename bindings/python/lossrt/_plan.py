"""Selecting a plan for a descriptor, and running it."""

import abc
import dataclasses
from typing import Any, ClassVar

from lossrt import _core, _wheels
from lossrt._arrays import Arguments, Array
from lossrt._context import Context
from lossrt._vocabulary import Dtype, Origin, decode, encode


@dataclasses.dataclass(frozen=True, kw_only=True)
class Preference:
    """What `select` must honour, or else refuse: lossrt_preference."""

    max_workspace_bytes: int | None = None
    sku: str | None = None
    batch_invariant: bool = False
    allow_compile: bool = False


@dataclasses.dataclass(frozen=True)
class Guarantee:
    """A plan's precision guarantee. lossrt_guarantee in lossrt.h defines the bounds."""

    arithmetic_dtype: Dtype
    accumulator_dtype: Dtype
    deterministic: bool
    batch_invariant: bool
    loss_relative: float
    loss_absolute: float
    statistic_absolute: float
    gradient_relative: float
    gradient_of_largest: float
    gradient_absolute: float
    gradient_underflow: float
    gradient_cancellation: float
    logit_relative: float
    product_relative: float


class Descriptor(abc.ABC):
    """A frozen dataclass with the fields of a descriptor in lossrt.h. Arrays bring the strides."""

    _family: ClassVar["_core._Family"]
    _gpu_libraries: ClassVar[tuple[str, ...]] = ()

    @abc.abstractmethod
    def _gather(self, arguments: Arguments) -> None:
        """Takes what a run may be given, with the type and shape that each array must have."""

    def _selection(
        self, context: Context, preference: Preference | None
    ) -> tuple[_core.Context, dict[str, Any], dict[str, Any]]:
        preference = preference or Preference()
        if context.backend == "cuda":
            for library in self._gpu_libraries + (("NVRTC",) if preference.allow_compile else ()):
                _wheels.preload(library)
        return context._handle, encode(vars(self)), vars(preference)


class LossDescriptor(Descriptor):
    """A descriptor with a choice of kernels."""

    _family: ClassVar["_core._Loss"]

    def select(self, context: Context, preference: Preference | None = None) -> "Plan":
        """Chooses and loads a kernel. Does all that is slow."""
        return Plan(self, context, preference)

    def candidates(self, context: Context, preference: Preference | None = None) -> list[str]:
        """The SKUs that can serve, the choice of `select` first."""
        return self._family.candidates(*self._selection(context, preference))

    def tune(
        self,
        context: Context,
        preference: Preference | None = None,
        *,
        stream: int = 0,
        **arguments: Array | float | None,
    ) -> str:
        """Times the candidates on a run's arguments and names the fastest. It synchronises."""
        gathered = Arguments(context, stream, arguments)
        self._gather(gathered)
        return self._family.tune(*self._selection(context, preference), gathered.finish(), stream)


class Plan:
    """One kernel choice, from a descriptor's `select`. Any number of threads may share it."""

    def __init__(
        self, descriptor: Descriptor, context: Context, preference: Preference | None = None
    ) -> None:
        self._handle = descriptor._family.select(*descriptor._selection(context, preference))
        info = decode(self._handle.info())
        promises = decode(self._handle.guarantee())
        promises |= {flag: bool(promises[flag]) for flag in ("deterministic", "batch_invariant")}
        self.descriptor = descriptor
        self.context = context
        self.sku: str = info["sku"]
        self.workspace_bytes: int = info["workspace_bytes"]
        self.workspace_alignment: int = info["workspace_alignment"]
        self.fingerprint: int = info["fingerprint"]
        self.architecture: int = info["architecture"]
        self.origin: Origin = info["origin"]
        # For sharded classes, else 0: the all-gathers of a run, and what a shard gives each.
        self.exchanges: int = info["exchanges"]
        self.exchange_bytes: int = info["exchange_bytes"]
        self.guarantee = Guarantee(**promises)

    def describe(self) -> str:
        """The launches of a run, one a line."""
        return self._handle.describe()

    def run(self, *, stream: int = 0, **arguments: Array | float | None) -> None:
        """Enqueues the work on the CUstream with this address; on the host, does it.

        The keywords are `workspace` and those that the descriptor's class lists. The arrays give
        the extents, which may be below the descriptor's, and the strides. They must stay alive
        until the stream has done the work.

        A sharded plan runs once for each `step` from 0 to `exchanges`, with this shard's
        `first_class`. Between steps, all-gather `own_statistics` into `all_statistics`.
        """
        gathered = Arguments(self.context, stream, arguments, self.exchange_bytes)
        self.descriptor._gather(gathered)
        workspace, workspace_bytes = gathered.memory("workspace", written=True)
        self._prepare(gathered.finish(), [], workspace_bytes).run(stream, workspace, [])

    def _prepare(
        self, values: dict[str, Any], buffers: list[str], workspace_bytes: int
    ) -> "_core._PreparedRun":
        return self.descriptor._family.prepare(self._handle, values, buffers, workspace_bytes)

    def __repr__(self) -> str:
        return f"<lossrt.Plan {self.sku}>"
