"""Wraps one module's `forward`, and leaves its class, its hooks and its signature alone."""

from typing import Any

from torch.nn import Module


def forward_name(module: Module) -> str:
    """Accelerate's hooks, which move tensors between devices, stay around a patch."""
    return "_old_forward" if hasattr(module, "_hf_hook") else "forward"


class Patch:
    """Stands in for `forward`. Unlike a closure, it follows its module into a copy or a pickle."""

    def __init__(self, module: Module) -> None:
        name = forward_name(module)
        self.module: Any = module
        self.__wrapped__ = getattr(module, name)
        vars(module).update({name: self, "_replicate_for_data_parallel": self._replicate})

    def _replicate(self) -> Any:
        """DataParallel's replicas would inherit a `forward` that is bound to the original."""
        replica = type(self.module)._replicate_for_data_parallel(self.module)
        self.remove_from(replica)
        return replica

    def remove_from(self, module: Module) -> None:
        """If something has wrapped the patch since, it stays there."""
        attributes, name = vars(module), forward_name(module)
        attributes.pop("_replicate_for_data_parallel", None)
        if attributes.get(name) is self:
            attributes[name] = self.__wrapped__
            if name == "forward" and self.__wrapped__ == type(module).forward.__get__(self.module):
                del attributes[name]
