"""The predictions of a logistic regression. `likelihood.py` has the functions for training one.

Shapes: X is (rows, features); W is (problems, features) and b is (problems,); logits and 0/1
targets are (problems, rows). Functions with an `ops` argument take ``numpy`` or ``keras.ops``.
"""

from typing import Any

import numpy as np

from tp_common.arrays import Array


def encode_one_hot(class_indices: Array) -> Array:
    """Return the one-vs-rest targets, shape (classes, rows), of zero-based `class_indices`."""
    return (class_indices == np.arange(class_indices.max() + 1)[:, None]).astype(np.float64)


def compute_logits(X: Any, W: Any, b: Any, ops: Any = np) -> Any:
    """Return z = <w, x> + b for each problem and row."""
    return ops.matmul(W, ops.transpose(X)) + b[:, None]


@np.errstate(over="ignore")
def sigmoid(z: Array) -> Array:
    """Return 1 / (1 + exp(−z)). Where exp overflows, the result is correctly 0."""
    return 1 / (1 + np.exp(-z))
