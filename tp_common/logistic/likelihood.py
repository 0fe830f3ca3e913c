"""The log-likelihood of logistic regression and its gradient. Shapes are as in `model.py`."""

from typing import Any

import numpy as np

from tp_common.arrays import Array
from tp_common.products import sum_weighted_rows


def softplus(z: Any, ops: Any = np) -> Any:
    """Return log(1 + exp(z)), written so that it never overflows."""
    magnitude = ops.abs(z)
    return (z + magnitude) * 0.5 + ops.log1p(ops.exp(-magnitude))


def log_softmax(z: Array) -> Array:
    """Return log(exp(z) / Σ exp(z)) over the classes, written so that it never overflows."""
    z = z - z.max(axis=0)
    return z - np.log(np.exp(z).sum(axis=0))


def compute_log_likelihoods(z: Any, targets: Any, ops: Any = np) -> Any:
    """Return y log f + (1 − y) log(1 − f) for each entry, which is y z − log(1 + exp(z))."""
    return targets * z - softplus(z, ops)


def compute_gradient(X: Array, residuals: Array) -> tuple[Array, Array]:
    """Return the log-likelihood's gradient in W and b: the sums of (y − f) x and of (y − f)."""
    return sum_weighted_rows(X, residuals), residuals.sum(axis=1)
