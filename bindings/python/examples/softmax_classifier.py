"""Trains a softmax classifier on NumPy arrays with the plan API."""

import numpy as np

import lossrt

ROWS, FEATURES, CLASSES = 512, 16, 10

random = np.random.default_rng(0)
targets = random.integers(CLASSES, size=ROWS)
centres = random.normal(size=(CLASSES, FEATURES))
points = (centres[targets] + random.normal(size=(ROWS, FEATURES))).astype(np.float32)
weights = np.zeros((FEATURES, CLASSES), np.float32)

plan = lossrt.CrossEntropy(rows=ROWS, classes=CLASSES, pass_="fused").select(lossrt.Context.host())
print(plan.sku)

loss = np.empty((), np.float32)
workspace = np.empty(plan.workspace_bytes, np.uint8)
for step in range(51):
    logits = points @ weights
    plan.run(logits=logits, targets=targets, loss=loss, gradient=logits, workspace=workspace)
    weights -= 0.5 * points.T @ logits
    if step % 10 == 0:
        print(f"step {step:2}  loss {loss:.4f}")
