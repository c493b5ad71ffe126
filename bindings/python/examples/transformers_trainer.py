"""Fine-tunes a language model with Trainer, with its own loss and fused, and compares the runs.

python transformers_trainer.py                                       # a small random Llama
python transformers_trainer.py HuggingFaceTB/SmolLM2-135M-Instruct   # a model's name or folder
"""

import sys
import tempfile
import warnings
from typing import Any

import torch
import transformers

import lossrt.transformers

STEPS = 20


def load(name: str | None) -> tuple[Any, Any]:
    """A model, and a function from text to its tokens."""
    if name:
        model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        return model, transformers.AutoTokenizer.from_pretrained(name).encode
    config = transformers.LlamaConfig(
        vocab_size=256,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=1,
        num_attention_heads=2,
    )
    return transformers.AutoModelForCausalLM.from_config(config), lambda text: list(text.encode())


def sums(encode: Any) -> list[dict[str, list[int]]]:
    """Questions and answers. Only the answers are labelled."""
    examples = []
    for first in range(10, 10 + 2 * STEPS):
        second = 10 + first * 7 % 40
        question, answer = encode(f"{first} plus {second} is"), encode(f" {first + second}.")
        examples.append({"input_ids": question + answer, "labels": [-100] * len(question) + answer})
    return examples


def float64_loss(outputs: Any, labels: torch.Tensor, num_items_in_batch: int) -> torch.Tensor:
    """The model's loss. In float32 PyTorch's can be 3e-5 off, which 20 steps make 1e-3."""
    logits = outputs.logits[:, :-1].flatten(0, 1).double()
    total = torch.nn.functional.cross_entropy(logits, labels[:, 1:].flatten(), reduction="sum")
    return total.float() / num_items_in_batch


def train(name: str | None, is_fused: bool, loss: Any = None) -> list[float]:
    transformers.set_seed(0)
    model, encode = load(name)
    if is_fused:
        lossrt.transformers.fuse(model)
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            max_steps=STEPS,
            per_device_train_batch_size=1,
            gradient_accumulation_steps=2,
            learning_rate=1e-4 if name else 1e-2,
            logging_steps=1,
            save_strategy="no",
            dataloader_pin_memory=False,
            disable_tqdm=True,
        )
        trainer = transformers.Trainer(
            model, arguments, train_dataset=sums(encode), compute_loss_func=loss
        )
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


if __name__ == "__main__":
    # Rather fail than store the logits.
    warnings.simplefilter("error", lossrt.transformers.UnfusedWarning)
    name = sys.argv[1] if len(sys.argv) > 1 else None
    runs = train(name, False), train(name, False, float64_loss), train(name, True)
    for step, (own, exact, fused) in enumerate(zip(*runs, strict=True), 1):
        print(f"step {step:2}: own loss {own:.6f}, in float64 {exact:.6f}, fused {fused:.6f}")
    from_own, from_exact = torch.tensor(runs[:2]).sub(torch.tensor(runs[2])).abs().amax(1)
    print(f"largest difference: {from_own:.1e} from its own, {from_exact:.1e} from float64")
    sys.exit(0 if from_exact < 1e-3 else "the runs differ")
