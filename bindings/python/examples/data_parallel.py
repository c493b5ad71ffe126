"""Data parallelism with gradient accumulation, as one mean over the tokens of all ranks.

torchrun --standalone --nproc-per-node 2 data_parallel.py
"""

import contextlib
import os

import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

import lossrt.torch

TEXT = b"the quick brown fox jumps over the lazy dog"
IGNORED = -100


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = torch.nn.Embedding(256, 32)
        self.head = lossrt.torch.LinearCrossEntropyLoss(torch.nn.Linear(32, 256), shift=1)

    def forward(self, tokens: Tensor, labels: Tensor, normalizer: Tensor) -> Tensor:
        loss: Tensor = self.head(self.body(tokens), labels, normalizer=normalizer)
        return loss


def accumulate(model: DistributedDataParallel, batches: list[tuple[Tensor, Tensor]]) -> Tensor:
    """Leaves the global mean's gradient in the parameters, and returns that mean.

    A mean of each micro-batch's own mean would give more weight to the tokens of short ones.
    """
    # The count stays on the device. With shift=1, nothing predicts a sequence's first label.
    count = torch.stack([(labels[:, 1:] != IGNORED).sum() for _, labels in batches]).sum()
    dist.all_reduce(count)
    # DistributedDataParallel averages over the ranks, which supplies the rest of the divisor.
    normalizer = count / dist.get_world_size()

    total = torch.zeros_like(normalizer)
    for number, (tokens, labels) in enumerate(batches, 1):
        with contextlib.nullcontext() if number == len(batches) else model.no_sync():
            loss = model(tokens, labels, normalizer)
            loss.backward()
        total += loss.detach()
    dist.all_reduce(total)
    return total / dist.get_world_size()


def micro_batches(rank: int, device: torch.device) -> list[tuple[Tensor, Tensor]]:
    """Of unequal lengths, each with a prompt that is not learnt."""
    batches = []
    for number in range(3):
        tokens = torch.tensor([list(TEXT[rank % 8 : 15 + 14 * number])], device=device)
        labels = tokens.clone()
        labels[:, : 2 + number] = IGNORED
        batches.append((tokens, labels))
    return batches


def train(device: torch.device) -> None:
    torch.manual_seed(0)
    model = DistributedDataParallel(Model().to(device))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    batches = micro_batches(dist.get_rank(), device)
    for step in range(31):
        optimizer.zero_grad()
        loss = accumulate(model, batches)
        optimizer.step()
        if step % 10 == 0 and dist.get_rank() == 0:
            print(f"step {step:2}  loss {loss.item():.4f}")


if __name__ == "__main__":
    on_gpus = torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
    device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if on_gpus else "cpu")
    dist.init_process_group("nccl" if on_gpus else "gloo", device_id=device if on_gpus else None)
    train(device)
    dist.destroy_process_group()
