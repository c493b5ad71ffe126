"""Distils a language model into a smaller one with lossrt.torch, on the GPU if there is one."""

import torch

import lossrt.torch

VOCABULARY, PROMPT, TEMPERATURE = 64, 4, 2.0

device = "cuda" if torch.cuda.is_available() else "cpu"


def bigram_model(width: int) -> torch.nn.Module:
    layers = torch.nn.Embedding(VOCABULARY, width), torch.nn.Linear(width, VOCABULARY)
    return torch.nn.Sequential(*layers).to(device)


torch.manual_seed(0)
teacher, student = bigram_model(32).requires_grad_(False), bigram_model(24)
optimizer = torch.optim.Adam(student.parameters(), lr=0.02)

for step in range(61):
    tokens = torch.randint(VOCABULARY, (8, 32), device=device)
    is_response = (torch.arange(32, device=device) >= PROMPT).expand_as(tokens)
    with torch.autocast(device, torch.bfloat16):
        # Raw logits go in, and no probabilities are stored. The gradient replaces the student's.
        divergence = lossrt.torch.forward_kl(
            student(tokens),
            teacher(tokens),
            temperature=TEMPERATURE,
            shift=1,
            mask=is_response,
            overwrite_logits=True,
        )
    # The gradient shrinks with the square of the temperature, which this undoes.
    loss = TEMPERATURE**2 * divergence
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 20 == 0:
        print(f"step {step:2}  loss {loss.item():.4f}")
