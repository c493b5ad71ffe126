"""Trains a bigram language model in bf16 with lossrt.torch, on the GPU if there is one."""

import torch

import lossrt.torch

device = "cuda" if torch.cuda.is_available() else "cpu"
tokens = torch.tensor([list(b"the quick brown fox jumps over the lazy dog")], device=device)

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Embedding(256, 32), torch.nn.Linear(32, 256)).to(device)
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
# One read of the logits gives the loss and, in their place, the gradient.
next_token_loss = lossrt.torch.CrossEntropyLoss(
    shift=1, gradient_in_forward=True, overwrite_logits=True
)

for step in range(31):
    with torch.autocast(device, torch.bfloat16):
        loss = next_token_loss(model(tokens), tokens)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 10 == 0:
        print(f"step {step:2}  loss {loss.item():.4f}")
