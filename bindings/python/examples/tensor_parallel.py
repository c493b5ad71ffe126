"""Trains a bigram language model whose output layer is sharded over the ranks by class.

torchrun --standalone --nproc-per-node 2 tensor_parallel.py
"""

import os

import torch
import torch.distributed as dist

from lossrt.torch.distributed import Shard, linear_cross_entropy

TEXT = b"the quick brown fox jumps over the lazy dog"
CLASSES = 123
FEATURES = 32


def train(device: torch.device) -> None:
    # Every rank's weight has the same shape, so the last ones end in padding.
    ranks = dist.get_world_size()
    width = -(-CLASSES // ranks)
    shard = Shard([min(max(CLASSES - rank * width, 0), width) for rank in range(ranks)])

    # The body is replicated. Its gradient is the same on every rank, so the copies stay equal.
    torch.manual_seed(0)
    body = torch.nn.Embedding(CLASSES, FEATURES).to(device)
    torch.manual_seed(1 + dist.get_rank())
    head = torch.nn.Linear(FEATURES, width).to(device)
    optimizer = torch.optim.Adam([*body.parameters(), *head.parameters()], lr=0.02)

    tokens = torch.tensor([list(TEXT)], device=device)
    for step in range(31):
        with torch.autocast(device.type, torch.bfloat16):
            loss = linear_cross_entropy(
                body(tokens), head.weight, tokens, head.bias, shard=shard, shift=1
            )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 10 == 0 and dist.get_rank() == 0:
            print(f"step {step:2}  loss {loss.item():.4f}")


if __name__ == "__main__":
    on_gpus = torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
    device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if on_gpus else "cpu")
    dist.init_process_group("nccl" if on_gpus else "gloo", device_id=device if on_gpus else None)
    train(device)
    dist.destroy_process_group()
