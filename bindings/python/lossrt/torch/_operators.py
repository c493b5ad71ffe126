"""Each family as a pair of operators in torch.ops.lossrt, for torch.compile and other tracers."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from lossrt.torch._loss import UPSTREAMS, Loss, Options, Results, Tensors
from lossrt.torch._numbers import scalar


def with_current_values(loss: Loss, options: Options, inputs: Tensors) -> Options:
    """Reads the options that are given as tensors."""
    return options | {
        name: scalar(name, inputs[name]).item() for name in loss.numbers if name in inputs
    }


class Operator:
    """One pass. It takes the tensors, the options, and the names of the results that are wanted.

    It returns an empty tensor for each of the others, since vmap's loop needs a fixed number.
    """

    def __init__(
        self,
        loss: Loss,
        is_backward: bool,
        setup_context: Callable[..., None],
        backward: Callable[..., Any],
    ) -> None:
        self.loss, self.is_backward = loss, is_backward
        gradients = tuple(loss.gradients.values())
        #: The tensors that autograd may save come first.
        self.saved = (*loss.inputs, *loss.numbers)
        if is_backward:
            self.tensors = (
                *self.saved,
                *(UPSTREAMS[name] for name in loss.outputs if name in UPSTREAMS),
            )
            self.results = gradients
        elif loss.has_costly_backward:
            self.tensors = (*self.saved, "gradient_scale", "accumulator")
            self.results = (*loss.outputs, *gradients)
        else:
            self.tensors, self.results = self.saved, loss.outputs

        parameters = [
            f"Tensor? {name}{'_tensor' * (name in loss.numbers)}" for name in self.tensors
        ]
        parameters += [f"{type(default).__name__} {name}" for name, default in loss.options.items()]
        returns = ", ".join(["Tensor"] * len(self.results))
        schema = f"({', '.join(parameters)}, str results) -> ({returns})"

        def define(name: str, *tags: torch.Tag) -> Any:
            defined = torch.library.custom_op(
                f"lossrt::{name}", self._run, mutates_args=(), schema=schema, tags=tags
            )
            defined.register_fake(self._fake)
            defined.register_autograd(
                backward, setup_context=functools.partial(setup_context, self)
            )
            return getattr(torch.ops.lossrt, name).default

        name = loss.name + "_backward" * is_backward
        self.overload = define(name)
        # A CUDA graph would keep the values that it read from them first.
        self.reading_options = define(f"{name}_reading_options", torch.Tag.cudagraph_unsafe)

    def __call__(
        self, options: Options, inputs: Tensors, wanted: Sequence[str]
    ) -> tuple[Tensor, ...]:
        tensors = [inputs.get(name) for name in self.tensors]
        values = [options.get(name, default) for name, default in self.loss.options.items()]
        reads = any(name in inputs for name in self.loss.numbers)
        overload = self.reading_options if reads else self.overload
        results = self.named(overload(*tensors, *values, " ".join(wanted)))
        return tuple(results[name] for name in wanted)

    def named(self, returned: Any) -> Tensors:
        results = returned if len(self.results) > 1 else (returned,)
        return {name: results[position] for position, name in enumerate(self.results)}

    def unpack(self, arguments: Sequence[Any]) -> tuple[Options, Tensors, list[str]]:
        tensors = zip(self.tensors, arguments, strict=False)
        options = zip(self.loss.options, arguments[len(self.tensors) : -1], strict=True)
        return (
            dict(options),
            {name: each for name, each in tensors if each is not None},
            arguments[-1].split(),
        )

    def _empty(self, options: Options, inputs: Tensors, wanted: list[str]) -> Results:
        input = inputs[self.loss.input_name]
        for name, tensor in inputs.items():
            # One such tensor brings the whole call here, where nothing is computed.
            if tensor.is_meta and not input.is_meta:
                raise RuntimeError(f"{name} is on meta, but the input is on {input.device}")
        return {name: self.loss.empty(name, options, inputs) for name in wanted}

    def _returned(self, results: Results, input: Tensor) -> Any:
        tensors = [
            results[name] if name in results else input.new_empty(0) for name in self.results
        ]
        return tuple(tensors) if len(tensors) > 1 else tensors[0]

    def _fake(self, *arguments: Any) -> Any:
        return self._returned(self._empty(*self.unpack(arguments)), arguments[0])

    def _run(self, *arguments: Any) -> Any:
        options, inputs, wanted = self.unpack(arguments)
        promised = self._empty(options, inputs, wanted)
        results = dict(promised)
        pass_ = (
            "backward"
            if self.is_backward
            else "forward"
            if wanted[-1] in self.loss.outputs
            else "fused"
        )
        self.loss.run(pass_, with_current_values(self.loss, options, inputs), inputs, results)
        for name, tensor in promised.items():
            if results[name] is not tensor:
                tensor.copy_(results[name])
        return self._returned(promised, arguments[0])
