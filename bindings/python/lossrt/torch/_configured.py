"""A module that keeps its function's options as attributes, where a schedule can change them."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import torch


def defaults(function: Callable[..., Any], settings: type) -> dict[str, Any]:
    """What the function takes for each key of the TypedDict, if it is not given."""
    parameters = inspect.signature(function).parameters
    return {name: parameters[name].default for name in settings.__annotations__}


class Configured(torch.nn.Module):
    def _configure(self, defaults: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
        if unknown := settings.keys() - defaults.keys():
            raise TypeError(
                f"{type(self).__name__} has no option {', '.join(sorted(unknown))}; "
                f"it has {', '.join(defaults)}"
            )
        self._settings = tuple(defaults)
        for name, value in defaults.items():
            setattr(self, name, settings.get(name, value))

    def _options(self, *others: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("reduction", *self._settings, *others)}
