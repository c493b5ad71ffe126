"""Selecting a plan for a descriptor, and running it."""

from typing import Any, ClassVar

from lossrt import _core, _wheels
from lossrt._arguments import Arguments
from lossrt._arrays import Array
from lossrt._context import Context
from lossrt._enums import Origin
from lossrt._structs import Guarantee, Preference


class Descriptor:
    """A frozen dataclass with the fields of a descriptor in lossrt.h. Arrays bring the strides."""

    _family: ClassVar["_core._Family"]

    def _extents(self) -> dict[str, tuple[str | None, ...]]:
        """The arrays that give a run its extents, with the field that each of their axes sets."""
        raise NotImplementedError

    def _selection(
        self, context: Context, preference: Preference | None
    ) -> tuple[_core.Context, dict[str, Any], dict[str, Any]]:
        preference = preference or Preference()
        if context.backend == "cuda":
            _wheels.preload(self._family.name, preference.allow_compile)
        fields = {name.rstrip("_"): value for name, value in vars(self).items()}
        return context._handle, fields, vars(preference)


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
        plan = self.select(context, preference)
        if plan.exchanges:
            raise ValueError("a sharded descriptor cannot be tuned: its ranks must choose alike")
        checked = Arguments(plan, stream, arguments)
        return self._family.tune(*self._selection(context, preference), checked.fields, stream)


class Plan:
    """One kernel choice, from a descriptor's `select`. Any number of threads may share it."""

    def __init__(
        self, descriptor: Descriptor, context: Context, preference: Preference | None = None
    ) -> None:
        self._handle = descriptor._family.select(*descriptor._selection(context, preference))
        info = self._handle.info()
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
        self.guarantee = Guarantee(**self._handle.guarantee())

    def describe(self) -> str:
        """The launches of a run, one a line."""
        return self._handle.describe()

    def run(
        self, *, stream: int = 0, workspace: Array | None = None, **arguments: Array | float | None
    ) -> None:
        """Enqueues the work on the CUstream with this address; on the host, does it.

        The other keywords are those that the descriptor's class lists. The arrays give
        the extents, which may be below the descriptor's, and the strides. They must stay alive
        until the stream has done the work.

        A sharded plan runs once for each `step` from 0 to `exchanges`, with this shard's
        `first_class`. Between steps, all-gather `own_statistics` into `all_statistics`.
        """
        checked = Arguments(self, stream, arguments)
        memory = (0, 0) if workspace is None else checked.workspace(workspace)
        self.descriptor._family.run(self._handle, checked.fields, *memory, stream)

    def __repr__(self) -> str:
        return f"<lossrt.Plan {self.sku}>"
