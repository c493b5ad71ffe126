"""The recipe for transformers, against each model's own loss and gradients."""

import runpy
from pathlib import Path

import pytest
import torch

transformers = pytest.importorskip("transformers")

RECIPE = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "transformers_causal_lm.py"))
SMALL = {
    "vocab_size": 301,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "initializer_range": 0.2,
    "bos_token_id": 1,
    "eos_token_id": 2,
}


def small_model(kind, device, **settings):
    config = transformers.AutoConfig.for_model(kind, **SMALL, **settings)
    return transformers.AutoModelForCausalLM.from_config(config).to(device).eval()


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("llama", {"tie_word_embeddings": False}),
        ("gemma2", {"head_dim": 16, "final_logit_softcapping": 1.0}),
        ("phi", {}),
        ("cohere", {"logit_scale": 0.5}),
        ("granite", {"logits_scaling": 4.0}),
    ],
)
def test_the_recipe_gives_the_models_own_loss_and_gradients(kind, settings, device):
    loss, gradient = RECIPE["differences"](small_model(kind, device, **settings))
    assert loss < 1e-5
    assert gradient < 1e-5


def test_the_recipe_takes_shifted_labels_and_leaves_generation_alone(device):
    model = small_model("llama", device)
    tokens = torch.randint(3, 301, (2, 6), device=device)

    def results():
        loss = model(input_ids=tokens, labels=tokens, shift_labels=tokens.flip(1)).loss
        return loss, model.generate(tokens, max_new_tokens=3, do_sample=False)

    own = results()
    RECIPE["fuse_loss"](model)
    torch.testing.assert_close(results(), own)
