"""Each workload's loss as a PyTorch user would write it."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional
from workloads import Workload

Loss = Callable[[Tensor, Tensor], Tensor]

# lossrt's defaults.
ALPHA = 0.25
GAMMA = 2
BETA = 0.5


def sigmoid_focal(inputs: Tensor, targets: Tensor, reduction: str) -> Tensor:
    probability = torch.sigmoid(inputs)
    miss = probability * (1 - targets) + (1 - probability) * targets
    balance = ALPHA * targets + (1 - ALPHA) * (1 - targets)
    bce = functional.binary_cross_entropy_with_logits(inputs, targets, reduction="none")
    losses = balance * miss**GAMMA * bce
    return losses.mean() if reduction == "mean" else losses.sum()


POINTWISE: dict[str, Callable[..., Tensor]] = {
    "smooth_l1": functional.smooth_l1_loss,
    "huber": functional.huber_loss,
    "mse": functional.mse_loss,
    "l1": functional.l1_loss,
    "bce_with_logits": functional.binary_cross_entropy_with_logits,
    "sigmoid_focal": sigmoid_focal,
}


def tempered(workload: Workload, values: Tensor) -> Tensor:
    return values if workload.temperature == 1 else values / workload.temperature


def log_probabilities(workload: Workload, logits: Tensor, train: bool) -> Tensor:
    # From 16 bits, Jensen-Shannon's gradient is off by up to an eighth, and f16's mixture can be 0.
    too_narrow = workload.dtype == "f16" or (workload.dtype == "bf16" and train)
    widen = too_narrow and workload.loss == "jensen_shannon"
    return torch.log_softmax(tempered(workload, logits), 1, dtype=torch.float32 if widen else None)


def torch_loss(workload: Workload, train: bool, reduction: str = "mean") -> Loss:
    """The mean or the sum in the input's own type, which is faster than the usual upcast."""
    softcap, smoothing = workload.softcap, workload.smoothing
    over_rows = "batchmean" if reduction == "mean" else reduction

    def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
        if softcap:
            logits = softcap * torch.tanh(logits / softcap)
        return functional.cross_entropy(
            logits, targets, reduction=reduction, label_smoothing=smoothing
        )

    def pointwise(inputs: Tensor, targets: Tensor) -> Tensor:
        return POINTWISE[workload.loss](inputs, targets, reduction=reduction)

    def kl(first: Tensor, second: Tensor) -> Tensor:
        return functional.kl_div(second, first, reduction=over_rows, log_target=True)

    def divergence(logits: Tensor, teacher_logits: Tensor) -> Tensor:
        student = log_probabilities(workload, logits, train)
        teacher = log_probabilities(workload, teacher_logits, train)
        if workload.loss == "forward_kl":
            return kl(teacher, student)
        if workload.loss == "reverse_kl":
            return kl(student, teacher)
        mixture = torch.lerp(student.exp(), teacher.exp(), BETA).log()
        return BETA * kl(teacher, mixture) + (1 - BETA) * kl(student, mixture)

    if workload.loss == "cross_entropy":
        return cross_entropy
    return divergence if workload.is_divergence else pointwise
