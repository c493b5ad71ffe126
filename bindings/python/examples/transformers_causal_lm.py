"""Gives a transformers causal language model a loss without logits, and checks it against its own.

python transformers_causal_lm.py                         # a small Gemma 2 with random weights
python transformers_causal_lm.py distilbert/distilgpt2   # a model's name or folder
"""

import sys
import types
from typing import Any

import torch
import transformers
from torch import Tensor
from transformers.modeling_outputs import CausalLMOutputWithPast

import lossrt.torch


def forward_without_logits(
    model: Any,
    input_ids: Tensor | None = None,
    attention_mask: Tensor | None = None,
    labels: Tensor | None = None,
    shift_labels: Tensor | None = None,
    num_items_in_batch: Tensor | int | None = None,
    **inputs: Any,
) -> Any:
    inputs |= {"input_ids": input_ids, "attention_mask": attention_mask}
    if labels is None:
        return type(model).forward(model, **inputs)
    hidden = model.base_model(**inputs).last_hidden_state
    # A tied weight is the embedding's own parameter, and autograd adds its two gradients.
    head = model.get_output_embeddings()
    config = model.config.get_text_config()
    loss = lossrt.torch.linear_cross_entropy(
        hidden,
        head.weight,
        labels if shift_labels is None else shift_labels,
        head.bias,
        shift=1 if shift_labels is None else 0,
        normalizer=num_items_in_batch,
        softcap=getattr(config, "final_logit_softcapping", None),
        # Cohere's models multiply the logits, and Granite's divide them.
        logit_scale=getattr(config, "logit_scale", 1) / getattr(config, "logits_scaling", 1),
        loss_dtype=torch.float32,
        max_workspace_bytes=1 << 30,
    )
    return CausalLMOutputWithPast(loss=loss)


def fuse_loss(model: Any) -> None:
    """With labels the model now returns only its loss. Without them it is unchanged."""
    model.forward = types.MethodType(forward_without_logits, model)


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
    sys.exit(0 if loss < 1e-4 and gradient < 1e-4 else "this model needs more than the recipe does")
