"""Builds every causal language model of transformers, tiny, and checks it after `fuse`.

python transformers_survey.py               # all, and some that see images or have an encoder
python transformers_survey.py llama gemma2  # these model types

It fails if a loss or a gradient differs, or if under 90% of the causal models store no logits.
"""

import collections
import sys
import warnings

import torch
import transformers
from tiny_models import CLASSES, errors, image_batch, step, text_batch, tiny, watched
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from lossrt.transformers import fuse, unfuse

TASKS = {
    "CAUSAL_LM": list(MODEL_FOR_CAUSAL_LM_MAPPING_NAMES),
    "IMAGE_TEXT_TO_TEXT": ["llava", "vipllava", "paligemma"],
    "SEQ_TO_SEQ_CAUSAL_LM": ["t5", "mt5", "t5gemma", "m2m_100", "bart", "marian"],
}
ROPE = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [3, 3, 2]}
INDEXER = {"n_heads": 2, "kv_heads": 1, "head_dim": 16, "budget": 8, "compress_ratio": 2}
# What the rules for shrinking do not give these model types.
SETTINGS = {
    "axk1 deepseek_v3 longcat_flash youtu": {"head_dim": 8},
    "bailing_hybrid": {"num_expert_group": 1},
    "cohere_compass_text": {"rope_parameters": {"full_attention": ROPE}},
    "dbrx": {"attn_config": {"rope_theta": 1e4, "clip_qkv": 8.0}},
    "deepseek_v2 dots1": {"n_routed_experts": 4, "n_shared_experts": 1, "num_experts_per_tok": 2},
    "dots3_note dots3_note_text": {"per_layer_config": None},
    "hunyuan_v1_dense hunyuan_v1_moe ministral": {"head_dim": 16},
    "kolibri1_1": {"index_num_heads": 1},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"], "num_dense_layers": 1},
    "mamba2": {"num_heads": 4},
    "musicgen musicgen_melody": {"num_codebooks": 1},
    "nemotron": {"num_key_value_heads": 2},
    "qwen4_exp qwen4_exp_text": {f"indexer_{name}": each for name, each in INDEXER.items()},
    "t5": {"decoder_start_token_id": 0},
    "xmod": {"default_language": "en_XX"},
    "zamba2": {"mamba_headdim": 8, "hybrid_layer_ids": [1]},
    "zaya": {"num_experts_per_tok": 1},
    # By default these two do not repeat their own results, even from one seed.
    "big_bird": {"attention_type": "original_full"},
    "reformer": {
        "axial_pos_embds_dim": [16, 16],
        "axial_pos_shape": [3, 4],
        "hidden_dropout_prob": 0.0,
        "local_attention_probs_dropout_prob": 0.0,
    },
}


def built(kind, task):
    """A model that can take a step with its own loss, the batch, and that step's results."""
    settings = next((each for kinds, each in SETTINGS.items() if kind in kinds.split()), {})
    for keeps_depth in (False, True):
        try:
            model = tiny(kind, task, keeps_depth, **settings)
            has_images = task == "IMAGE_TEXT_TO_TEXT"
            batch = image_batch(model) if has_images else text_batch()
            if kind == "git":
                batch["pixel_values"] = torch.randn(2, 3, 8, 8)
            if kind.startswith("musicgen"):
                batch["labels"] = batch["labels"][..., None]
            own = step(model, batch)
            if not all(each.isfinite().all() for each in (own[0], *own[1].values())):
                raise ArithmeticError("its own results are not finite")
            return model, batch, own
        except Exception:
            if keeps_depth:
                raise


def outcome(kind, task):
    try:
        model, batch, own = built(kind, task)
    except Exception as error:  # noqa: BLE001 - whatever stops a model is reported
        return "not built", f"{type(error).__name__}: {' '.join(str(error).split())[:160]}"
    saved = []

    def pack(tensor):
        saved.append(tensor.shape[-1:] == (CLASSES,) and tensor.numel() >= 10 * CLASSES)
        saved[-1] &= not isinstance(tensor._base, torch.nn.Parameter)
        return tensor

    with watched() as (spy, reasons), torch.autograd.graph.saved_tensors_hooks(pack, lambda x: x):
        fused = step(fuse(model), batch)
    loss, gradient = errors(fused, own)
    difference = f"loss {loss:.1e}, gradients {gradient:.1e}"
    if max(loss, gradient) >= 1e-5:
        # On some CPUs PyTorch's own float32 loss is that far off, so its float64 loss decides.
        unfuse(model)
        wide = {key: x.double() if x.is_floating_point() else x for key, x in batch.items()}
        loss, gradient = errors(fused, step(model.double(), wide))
        difference += f"; from float64 {loss:.1e} and {gradient:.1e}"
    if not (loss < 1e-5 and gradient < 1e-5):
        return "WRONG", difference
    if reasons:
        return "unfused", f"{difference}; {reasons[0]}"
    return "fused" if spy.called and not any(saved) else "WRONG", difference


if __name__ == "__main__":
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    warnings.simplefilter("ignore")
    counts = collections.defaultdict(collections.Counter)
    for task, kinds in TASKS.items():
        for kind in kinds:
            if kind in (sys.argv[1:] or kinds):
                word, detail = outcome(kind, task)
                counts[task][word] += 1
                print(f"{kind}: {word}: {detail}", flush=True)
    for task, words in counts.items():
        print(f"transformers {transformers.__version__}, {task}: {dict(words)}")
    is_wrong = any(words["WRONG"] for words in counts.values())
    sys.exit(is_wrong or counts["CAUSAL_LM"]["fused"] < 9 * counts["CAUSAL_LM"]["unfused"])
