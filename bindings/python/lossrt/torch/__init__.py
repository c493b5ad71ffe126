"""PyTorch's losses, with the same signatures and more options, computed by lossrt."""

from lossrt.torch._functional import cross_entropy, smooth_l1_loss, token_logprobs
from lossrt.torch._modules import CrossEntropyLoss, SmoothL1Loss

__all__ = ["CrossEntropyLoss", "SmoothL1Loss", "cross_entropy", "smooth_l1_loss", "token_logprobs"]
