"""Derivatives of the tests' NumPy formulas."""

import numpy as np


def derivative(function, x):
    """By a complex step, which has no cancellation."""
    steps = np.eye(x.size).reshape(-1, *x.shape)
    return np.reshape([function(x + 1e-30j * step).imag / 1e-30 for step in steps], x.shape)
