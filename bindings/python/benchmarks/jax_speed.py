"""Times lossrt.jax on a GPU beside optax, on Llama 3's logits. Calls are queued back to back."""

import functools
import math
import statistics
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax

import lossrt.jax

ROWS, FEATURES, CLASSES = 8192, 4096, 128256
ROUNDS, ROUND_SECONDS = 5, 0.1


def mean_loss(module: Any, logits: jax.Array, labels: jax.Array) -> Any:
    return module.softmax_cross_entropy_with_integer_labels(logits, labels).mean()


def unfused(hidden: jax.Array, weight: jax.Array, labels: jax.Array) -> Any:
    return mean_loss(optax, (hidden @ weight.T).astype(jnp.float32), labels)


def time_us(call: Callable[[], Any]) -> float:
    """The wait for the last call is spread over as many as take a round's time."""
    seconds = ROUND_SECONDS
    for _ in range(3):
        calls = math.ceil(ROUND_SECONDS / seconds)
        start = time.perf_counter()
        for _ in range(calls):
            results = call()
        jax.block_until_ready(results)
        seconds = (time.perf_counter() - start) / calls
    return seconds * 1e6


def main() -> None:
    keys = jax.random.split(jax.random.key(0), 3)
    hidden = jax.random.normal(keys[0], (ROWS, FEATURES), jnp.bfloat16)
    weight = jax.random.normal(keys[1], (CLASSES, FEATURES), jnp.bfloat16) * (3 / FEATURES**0.5)
    logits, labels = hidden @ weight.T, jax.random.randint(keys[2], (ROWS,), 0, CLASSES)
    calls = {}
    for name, module, linear in (
        ("lossrt", lossrt.jax, lossrt.jax.linear_cross_entropy),
        ("optax", optax, unfused),
    ):
        loss = functools.partial(mean_loss, module)
        calls[f"{name}, forward"] = functools.partial(jax.jit(loss), logits, labels)
        train = jax.jit(jax.value_and_grad(loss))
        calls[f"{name}, with the gradient"] = functools.partial(train, logits, labels)
        calls[f"{name}, the gradient alone"] = functools.partial(
            jax.jit(jax.grad(loss)), logits, labels
        )
        train = jax.jit(jax.value_and_grad(linear, (0, 1)))
        calls[f"{name}, from hidden states"] = functools.partial(train, hidden, weight, labels)
    for call in calls.values():
        jax.block_until_ready(call())
    rounds = [[time_us(call) for call in calls.values()] for _ in range(ROUNDS)]
    for name, times in zip(calls, zip(*rounds, strict=True), strict=True):
        print(f"{name:30} {statistics.median(times):8.0f} us")


if __name__ == "__main__":
    main()
