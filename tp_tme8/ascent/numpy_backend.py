"""The gradient ascent in NumPy."""

import numpy as np

from tp_common.arrays import Array
from tp_common.logistic import likelihood
from tp_common.logistic.model import compute_logits, sigmoid
from tp_tme8.ascent.history import AscentHistory


@np.errstate(over="ignore", invalid="ignore")
def update_until_stopped(
    history: AscentHistory,
    X: Array,
    targets: Array,
    row_weights: Array,
    step: float,
    max_iter: int,
    tol: float,
) -> None:
    """Update the weights of `history` until every problem meets its stopping criterion."""
    W, b = history.W, history.b
    likelihoods, is_active = np.empty(len(W)), np.ones(len(W), np.bool_)
    while True:
        problems = np.flatnonzero(is_active)  # the others have stopped, and cost nothing
        z = compute_logits(X, W[problems], b[problems])
        terms = likelihood.compute_log_likelihoods(z, targets[problems])
        likelihoods[problems] = terms @ row_weights
        is_active = history.record(W, b, likelihoods, max_iter, tol)
        if not is_active.any():
            return
        dW, db = likelihood.compute_gradient(X, (targets[problems] - sigmoid(z)) * row_weights)
        steps = step * is_active[problems]
        W, b = W.copy(), b.copy()  # `history` keeps the previous weights, in case these overflow
        W[problems] += steps[:, None] * dW
        b[problems] += steps * db
