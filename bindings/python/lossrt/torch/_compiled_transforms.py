"""Takes a loss under torch.func past Dynamo, which cannot trace it, to the tracer after that."""

from typing import Any

import torch

from lossrt.torch._autograd import IN_BACKWARD
from lossrt.torch._differentiable import Differentiable


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def apply_in_graph(name: str, options: Any, inputs: Any, outputs: tuple[str, ...]) -> Any:
    return Differentiable.by_name[name].apply(dict(options), dict(inputs), IN_BACKWARD, outputs)
