"""PyTorch's losses, with the same signatures and more options, computed by lossrt."""

from lossrt.torch._cross_entropy_functions import cross_entropy, token_logprobs
from lossrt.torch._cross_entropy_modules import CrossEntropyLoss
from lossrt.torch._divergence_functions import forward_kl, jensen_shannon, reverse_kl
from lossrt.torch._divergence_modules import ForwardKLLoss, JensenShannonLoss, ReverseKLLoss
from lossrt.torch._linear_function import linear_cross_entropy
from lossrt.torch._linear_module import LinearCrossEntropyLoss
from lossrt.torch._pointwise_functions import (
    binary_cross_entropy_with_logits,
    huber_loss,
    l1_loss,
    mse_loss,
    sigmoid_focal_loss,
    smooth_l1_loss,
)
from lossrt.torch._pointwise_modules import (
    BCEWithLogitsLoss,
    HuberLoss,
    L1Loss,
    MSELoss,
    SigmoidFocalLoss,
    SmoothL1Loss,
)

__all__ = [
    "BCEWithLogitsLoss",
    "CrossEntropyLoss",
    "ForwardKLLoss",
    "HuberLoss",
    "JensenShannonLoss",
    "L1Loss",
    "LinearCrossEntropyLoss",
    "MSELoss",
    "ReverseKLLoss",
    "SigmoidFocalLoss",
    "SmoothL1Loss",
    "binary_cross_entropy_with_logits",
    "cross_entropy",
    "forward_kl",
    "huber_loss",
    "jensen_shannon",
    "l1_loss",
    "linear_cross_entropy",
    "mse_loss",
    "reverse_kl",
    "sigmoid_focal_loss",
    "smooth_l1_loss",
    "token_logprobs",
]
