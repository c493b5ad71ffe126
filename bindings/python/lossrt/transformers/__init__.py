"""Gives a transformers model a loss that stores no logits. docs/transformers.md is the manual."""

from lossrt.transformers._deferred import DeferredLogits
from lossrt.transformers._fuse import fuse, unfuse
from lossrt.transformers._warning import UnfusedWarning

__all__ = ["DeferredLogits", "UnfusedWarning", "fuse", "unfuse"]
