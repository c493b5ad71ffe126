#!/usr/bin/env python3
"""Times a whole training step of a model of Qwen2-0.5B's shape, with each implementation's loss."""

import functools
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
import transformers
from linear_implementations import PEERS, Case, Loss
from linear_measure import IGNORED
from torch import Tensor, cuda

import lossrt.transformers

BATCH, TOKENS = 4, 2048
CASE = Case(BATCH * TOKENS, 896, 151936, ignored=0.6)
ROUNDS, SETTLING_ROUNDS = 24, 3


def models_loss(model: Any, tokens: Tensor, labels: Tensor) -> Any:
    return model(tokens, labels=labels).loss


def peers_loss(loss: Loss, model: Any, tokens: Tensor, labels: Tensor) -> Tensor:
    """It gets only the kept rows, which are found before the body runs."""
    targets = torch.nn.functional.pad(labels[:, 1:], (0, 1), value=IGNORED).flatten()
    (kept,) = (targets != IGNORED).nonzero(as_tuple=True)
    hidden = model.model(tokens).last_hidden_state.flatten(0, 1)
    return loss(hidden.index_select(0, kept), model.lm_head.weight, targets[kept])


def main() -> None:
    torch.manual_seed(0)
    config = transformers.Qwen2Config(
        vocab_size=CASE.classes,
        hidden_size=CASE.features,
        intermediate_size=4864,
        num_hidden_layers=24,
        num_attention_heads=14,
        num_key_value_heads=2,
        tie_word_embeddings=True,
        use_cache=False,
    )
    with torch.device("cuda"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).train()
        tokens = torch.randint(CASE.classes, (BATCH, TOKENS))
        labels = tokens.masked_fill(torch.rand(BATCH, TOKENS) < CASE.ignored, IGNORED)
    # At a rate of 0 every step has the same loss.
    optimizer = torch.optim.AdamW(model.parameters(), lr=0, fused=True)
    losses: dict[str, Callable[..., Tensor]] = {"own": models_loss, "lossrt": models_loss}
    for peer in ("liger_kernel", "trl"):
        for setting, loss in PEERS[peer](CASE).items():
            losses[f"{peer}, {setting}"] = functools.partial(peers_loss, loss)

    steps: dict[str, list[tuple[float, float, float]]] = {name: [] for name in losses}
    for _ in range(ROUNDS):
        for name, loss_of in losses.items():
            (lossrt.transformers.fuse if name == "lossrt" else lossrt.transformers.unfuse)(model)
            cuda.reset_peak_memory_stats()
            start = time.perf_counter()
            value = loss_of(model, tokens, labels)
            value.backward()
            optimizer.step()
            optimizer.zero_grad()
            cuda.synchronize()
            seconds = time.perf_counter() - start
            steps[name].append((seconds * 1e3, cuda.max_memory_allocated() / 1e9, value.item()))
    for name, rounds in steps.items():
        ms, peak, last = map(statistics.median, zip(*rounds[SETTLING_ROUNDS:], strict=True))
        print(f"{name:36} {ms:6.1f} ms {peak:5.1f} GB   loss {last:.4f}")


if __name__ == "__main__":
    main()
