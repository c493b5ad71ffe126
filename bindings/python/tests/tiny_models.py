"""Tiny random transformers models, their batches, and a step's results with and without `fuse`."""

import contextlib
import re
import warnings
from unittest import mock

import torch
import transformers
from transformers.models.auto import modeling_auto

import lossrt.torch
from lossrt.transformers import UnfusedWarning, _warning

CLASSES = 301
# What a field of a configuration becomes, by the first pattern that matches its name.
SIZES = {
    r"(unpadded_|decoder_)?vocab_size(_per_layer_input)?": CLASSES,
    r"(num_|n_)(hidden_|encoder_|decoder_)?layers?|(en|de)coder_layers|depth|num_blocks": 2,
    r"mamba_(n|num)_heads": 4,
    r"(?!hc_).*(_|^)(n|num|attention|value|key)_heads?|multi_query_group_num|num_query_groups": 2,
    r"qk_(rope|nope)_head_dim|rotary_dim|.*(state_size|d_state|chunk_size)": 8,
    r".*head_(dim|size)|d_kv|dim_head|d_head|mamba_d_head|kv_channels|.*_rank|hc_lowrank": 16,
    r"mamba_d_ssm": 64,
    r".*(intermediate_size.*|ffn_dim|ffn_hidden_size|_ff|dff|_inner|mlp_dim|feed_forward_size)": 32,
    r".*(hidden_size.*|d_model|embed(ding)?_(dim|size)|_proj_dim|projection_dim)": 32,
    r"n_embd|emb_dim|lru_width|vision_output_dim": 32,
    r".*experts_per_tok(en)?|moe_topk|moe_k|top_k(_experts)?": 2,
    r"(moe_)?(n|num)_(local_|routed_)?experts|zero_expert_num": 4,
    r"n_groups?|topk_group|mamba_n_groups|first_k_dense_replace|o_groups": 1,
    r"num_kv_shared_layers": 0,
    r".*(ngram|hash).*vocab.*": 64,
    r"image_size": 8,
    r"patch_size": 4,
}
LAYERS = list(SIZES)[1]


def shrunk(fields, keeps_depth):
    """A configuration's fields, with small sizes and with special tokens inside the vocabulary."""
    fields = dict(fields)
    depths = [value for name, value in fields.items() if re.fullmatch(LAYERS, name)]
    for index, (name, value) in enumerate(fields.items()):
        pattern = next((each for each in SIZES if re.fullmatch(each, name)), None)
        if isinstance(value, dict) and name.endswith(("config", "coder")):
            fields[name] = shrunk(value, keeps_depth)
        elif re.search(r"token_(id|index)$", name) and type(value) is int and value >= CLASSES:
            fields[name] = 200 + index % 100
        elif type(value) is int and value > 0 and pattern:
            fields[name] = value if keeps_depth and pattern == LAYERS else SIZES[pattern]
        elif isinstance(value, list) and len(value) in depths and not keeps_depth:
            fields[name] = [value[0], value[-1]]
    return fields


def tiny(kind, task="CAUSAL_LM", keeps_depth=False, **settings):
    config = transformers.AutoConfig.for_model(kind)
    model_class = getattr(modeling_auto, f"MODEL_FOR_{task}_MAPPING")[type(config)]
    # Some of these models are one part of a larger one.
    for name, part in config.sub_configs.items():
        config = getattr(config, name) if part is model_class.config_class else config
    fields = shrunk(config.to_dict(), keeps_depth) | {"use_cache": False} | settings
    if task == "CAUSAL_LM" and "is_decoder" in fields:
        fields["is_decoder"] = True
    config = type(config).from_dict(fields)
    with torch.device("meta"):
        if (size := model_class(config).num_parameters()) > 50_000_000:
            raise MemoryError(f"it still has {size} parameters")
    torch.manual_seed(0)
    model = model_class(config).train()
    # Logits near 0 would hide a wrong scale or softcap.
    if (head := model.get_output_embeddings()) is not None and hasattr(head, "weight"):
        torch.nn.init.normal_(head.weight, std=0.5)
    return model


def text_batch(device="cpu", seed=0):
    tokens = torch.randint(5, 200, (2, 12), generator=torch.Generator().manual_seed(seed))
    labels = tokens.clone()
    labels[0, :5] = -100
    return {"input_ids": tokens.to(device), "labels": labels.to(device)}


def image_batch(model, image_tokens=4):
    batch = text_batch(model.device)
    batch["input_ids"][:, 1 : 1 + image_tokens] = model.config.image_token_id
    batch["labels"][:, : 1 + image_tokens] = -100
    return batch | {"pixel_values": torch.randn(2, 3, 8, 8, device=model.device)}


def step(model, batch, loss_of=lambda outputs: outputs.loss):
    """The loss, and the gradient of each parameter that gets one."""
    torch.manual_seed(0)
    model.zero_grad()
    loss = loss_of(model(**batch))
    loss.backward()
    gradients = {name: each.grad for name, each in model.named_parameters()}
    return loss.detach(), {name: each for name, each in gradients.items() if each is not None}


def errors(results, expected):
    """Of the loss and of all gradients together, relative to their size."""
    assert results[1].keys() == expected[1].keys()
    flat = (torch.cat([g.flatten() for g in each[1].values()]) for each in (results, expected))
    pairs = ((results[0], expected[0]), tuple(flat))
    return [float((a.double() - b.double()).norm() / b.double().norm()) for a, b in pairs]


@contextlib.contextmanager
def watched():
    """Yields a spy on lossrt's loss, and a list that gets the reasons for computing logits."""
    _warning.warn_once.cache_clear()
    loss, reasons = lossrt.torch.linear_cross_entropy, []
    with (
        mock.patch.object(lossrt.torch, "linear_cross_entropy", wraps=loss) as spy,
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always", UnfusedWarning)
        yield spy, reasons
    reasons += [str(each.message) for each in caught if each.category is UnfusedWarning]
