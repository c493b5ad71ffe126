"""The extension module: lossrt.h with dicts for structs and integers for addresses."""

from typing import Any, Protocol

def version() -> int: ...
def device_count() -> int: ...

# Owner, address, (type code, bits, lanes), shape and strides; None if it cannot be used so.
def unpack_dlpack(
    capsule: object, written: bool, /
) -> tuple[object, int, tuple[int, int, int], list[int], list[int]] | None: ...

class Context:
    @staticmethod
    def host() -> Context: ...
    @staticmethod
    def cuda(device: int, /) -> Context: ...
    @staticmethod
    def from_stream(stream: int, /) -> Context: ...
    @staticmethod
    def from_cuda_context(context: int, /) -> Context: ...
    def info(self) -> dict[str, Any]: ...

class Plan:
    def info(self) -> dict[str, Any]: ...
    def guarantee(self) -> dict[str, Any]: ...
    def describe(self) -> str: ...

class _PreparedRun(Protocol):
    def run(self, stream: int, workspace: int, addresses: list[int], /) -> None: ...

class _Family(Protocol):
    def select(
        self, context: Context, desc: dict[str, Any], preference: dict[str, Any], /
    ) -> Plan: ...
    def prepare(
        self, plan: Plan, values: dict[str, Any], buffers: list[str], workspace_bytes: int, /
    ) -> _PreparedRun: ...

class _Loss(_Family, Protocol):
    def candidates(
        self, context: Context, desc: dict[str, Any], preference: dict[str, Any], /
    ) -> list[str]: ...
    def tune(
        self,
        context: Context,
        desc: dict[str, Any],
        preference: dict[str, Any],
        args: dict[str, Any],
        stream: int,
        /,
    ) -> str: ...

cross_entropy: _Loss
linear_cross_entropy: _Loss
pointwise: _Loss
divergence: _Loss
rescale: _Family
