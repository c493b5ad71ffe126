"""Trains a small GPT-2 in bf16 with PyTorch's loss and with lossrt's, and compares the curves.

The runs share their initial weights and their batches, which are bytes of lossrt.h.
"""

import argparse
import copy
import functools
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor
from transformers import GPT2Config, GPT2LMHeadModel

import lossrt.torch

Loss = Callable[[Tensor, Tensor], Tensor]

TEXT = Path(__file__).resolve().parents[3] / "include/lossrt.h"
BATCH, TOKENS, WINDOW = 16, 128, 20
# Rounding differences grow in training, so the curves are compared as means over windows.
MOST_RELATIVE_GAP = 0.02


def pytorch_loss(logits: Tensor, tokens: Tensor) -> Tensor:
    """As transformers computes it, on logits cast to float32."""
    scores = logits[:, :-1].float().flatten(0, 1)
    return torch.nn.functional.cross_entropy(scores, tokens[:, 1:].flatten())


def train(model: torch.nn.Module, loss: Loss, batches: Tensor) -> Tensor:
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-4, fused=True)
    curve = []
    for tokens in batches:
        with torch.autocast(tokens.device.type, torch.bfloat16):
            logits = model(tokens).logits
            assert logits.dtype == torch.bfloat16
            value = loss(logits, tokens)
        optimizer.zero_grad()
        value.backward()
        optimizer.step()
        curve.append(value.detach())
    return torch.stack(curve).cpu()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--windows", type=int, default=10, help=f"of {WINDOW} steps each")
    parser.add_argument("--classes", type=int, default=50257, help="at least 256")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    config = GPT2Config(
        vocab_size=arguments.classes,
        n_positions=TOKENS,
        n_embd=128,
        n_layer=2,
        n_head=2,
        attn_pdrop=0.0,
        embd_pdrop=0.0,
        resid_pdrop=0.0,
        bos_token_id=0,
        eos_token_id=0,
        use_cache=False,
    )
    model = GPT2LMHeadModel(config).to(arguments.device)
    passages = torch.tensor(list(TEXT.read_bytes())).unfold(0, TOKENS, 1)
    starts = torch.randint(len(passages), (arguments.windows * WINDOW, BATCH))
    batches = passages[starts].to(arguments.device)

    ours = functools.partial(lossrt.torch.cross_entropy, shift=1)
    losses: dict[str, Loss] = {
        "PyTorch": pytorch_loss,
        "lossrt": ours,
        "lossrt, in place": functools.partial(
            ours, gradient_in_forward=True, overwrite_logits=True
        ),
    }
    curves = torch.stack([train(copy.deepcopy(model), loss, batches) for loss in losses.values()])

    means = curves.unflatten(1, (-1, WINDOW)).mean(2)
    print(f"| Steps | {' | '.join(losses)} |\n|---|{'---:|' * len(losses)}")
    for window, row in enumerate(means.T.tolist()):
        cells = " | ".join(f"{mean:.4f}" for mean in row)
        print(f"| {window * WINDOW + 1}-{(window + 1) * WINDOW} | {cells} |")
    gap = float((means / means[0] - 1).abs().max())
    step_gap = float((curves / curves[0] - 1).abs().max())
    print(f"Largest gap to PyTorch: {gap:.3%} in a window, {step_gap:.3%} in a step")
    if not gap <= MOST_RELATIVE_GAP:
        raise SystemExit(f"The curves part by more than {MOST_RELATIVE_GAP:.0%}.")
    if not (curves[:, -1] < 0.9 * curves[:, 0]).all():
        raise SystemExit("The loss did not fall.")


if __name__ == "__main__":
    main()
