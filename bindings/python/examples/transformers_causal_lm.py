"""Gives a transformers causal language model a loss without logits, and checks it against its own.

python transformers_causal_lm.py                         # a small Gemma 2 with random weights
python transformers_causal_lm.py distilbert/distilgpt2   # a model's name or folder
"""

import sys
from typing import Any

import torch
import transformers
from torch import Tensor

import lossrt.transformers


def fuse_loss(model: Any) -> None:
    """With labels and gradients the model now stores no logits. Otherwise it is unchanged."""
    lossrt.transformers.fuse(model)


def differences(model: Any) -> tuple[float, float]:
    """Fuses the loss. Returns how far that moves it, and all gradients, relative to their size."""
    tokens = torch.randint(model.config.vocab_size, (2, 12), device=model.device)
    labels = tokens.clone()
    labels[0, :5] = -100
    # As if another micro-batch had 20 tokens.
    count = (labels[:, 1:] != -100).sum() + 20

    def step() -> tuple[Tensor, Tensor]:
        loss = model(input_ids=tokens, labels=labels, num_items_in_batch=count).loss
        gradients = torch.autograd.grad(loss, list(model.parameters()))
        return loss.detach(), torch.cat([each.flatten() for each in gradients])

    own = step()
    fuse_loss(model)
    loss, gradient = (float((a - b).norm() / b.norm()) for a, b in zip(step(), own, strict=True))
    return loss, gradient


def load(name: str | None) -> Any:
    if name:
        return transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    config = transformers.Gemma2Config(
        vocab_size=1001,
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        head_dim=8,
        final_logit_softcapping=1.0,
    )
    return transformers.AutoModelForCausalLM.from_config(config)


if __name__ == "__main__":
    torch.manual_seed(0)
    model = load(sys.argv[1] if len(sys.argv) > 1 else None)
    loss, gradient = differences(model.to("cuda" if torch.cuda.is_available() else "cpu").eval())
    print(f"relative difference from the model's own: loss {loss:.1e}, gradients {gradient:.1e}")
    sys.exit(0 if loss < 1e-4 and gradient < 1e-4 else "that is more than rounding")
