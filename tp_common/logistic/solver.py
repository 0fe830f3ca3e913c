"""Fit logistic regressions to convergence by preconditioned L-BFGS. Shapes are as in `model.py`."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tp_common.arrays import Array
from tp_common.logistic.optimizer import LBFGSOptimizer
from tp_common.logistic.preconditioners import (
    CovariancePreconditioner,
    build_hessian_preconditioner,
)

_ITERATIONS_PER_HESSIAN = 5
# The gradient test is approximate, so it uses `10 * tol` to avoid a spurious ConvergenceWarning.
_GRADIENT_TOL_FACTOR = 10.0

_SUBSAMPLE_STRIDE = 16  # a warm start uses one row in this many
_MIN_SUBSAMPLE_ROWS = 2000
_MIN_CLASS_ROWS_PER_FEATURE = 5  # in the subsample; with fewer, its solution is a poor start
_MIN_HESSIAN_ROWS_PER_FEATURE = 30
_MAX_START_RATIO = 2.0  # of the objective on all rows to that on the subsample
_SUBSAMPLE_TOL = 1e-3


@dataclass(frozen=True)
class LogisticFit:
    """Fitted weights, and the log-likelihood per iteration, shape (iterations + 1, problems)."""

    W: Array
    b: Array
    likelihoods: Array
    converged: bool


def fit_lbfgs(
    X: Array,
    targets: Array,
    C: ArrayLike = 1.0,
    *,
    row_weights: Array | None = None,
    softmax: bool = False,
    tol: float = 1e-5,
    max_iter: int = 1000,
) -> LogisticFit:
    """Minimise ‖w‖² / (2 C) − log-likelihood for each row of `targets`.

    `C` is one value, or one per row. `row_weights`, broadcast to `targets`, weights the rows of X
    in each problem, so that cross-validation is a single call. With `softmax`, the rows of
    `targets` are the classes of one problem. The fit stops when the expected decrease is below
    `tol` times the objective.
    """
    warm_start = _solve_subsample(X, targets, C, row_weights, softmax, max_iter)
    initial_theta = warm_start.theta if warm_start else None
    optimizer = LBFGSOptimizer(X, targets, C, row_weights, softmax, initial_theta)
    if warm_start and not (optimizer.objective < _MAX_START_RATIO * warm_start.objective).all():
        optimizer = LBFGSOptimizer(X, targets, C, row_weights, softmax)  # it missed an outlier
    elif warm_start:  # this near the optimum, a sample's Hessian converges in a few steps
        sample_count = max(len(warm_start.X) // 2, _MIN_HESSIAN_ROWS_PER_FEATURE * X.shape[1])
        inverse = build_hessian_preconditioner(optimizer, sample_count)
        optimizer.run_iterations(lambda: inverse, tol, min(_ITERATIONS_PER_HESSIAN, max_iter))
    has_common_weights = row_weights is not None and row_weights.ndim == 1
    covariance = CovariancePreconditioner(X, row_weights if has_common_weights else None)
    optimizer.run_iterations(lambda: covariance.build_preconditioner(optimizer), tol, max_iter)

    # An outlier distorts the covariance, and so the expected decrease. The exact Hessian costs
    # more, but is not affected.
    while not (is_stationary := covariance.is_stationary(optimizer, _GRADIENT_TOL_FACTOR * tol)):
        previous_objective = optimizer.objective
        preconditioner = build_hessian_preconditioner(optimizer)
        last_iteration = min(optimizer.n_iter + _ITERATIONS_PER_HESSIAN, max_iter)
        optimizer.run_iterations(lambda: preconditioner, 0.0, last_iteration)  # noqa: B023
        if not (optimizer.objective < previous_objective).any():
            break
    converged = is_stationary and optimizer.n_iter < max_iter
    return LogisticFit(
        optimizer.theta[:, :-1], optimizer.theta[:, -1], np.array(optimizer.history), converged
    )


def _solve_subsample(
    X: Array, targets: Array, C: ArrayLike, row_weights: Array | None, softmax: bool, max_iter: int
) -> LBFGSOptimizer | None:
    """Return an optimiser near the optimum of a subsample, or None if that has too few rows."""
    positive_fractions = targets.mean(axis=1)
    rarest_fraction = min(positive_fractions.min(), 1 - positive_fractions.max())
    sample_count = len(X) / _SUBSAMPLE_STRIDE
    rarest_count = min(rarest_fraction * len(X), sample_count / max(len(targets), 2))
    if (
        sample_count < _MIN_SUBSAMPLE_ROWS
        or rarest_count < _MIN_CLASS_ROWS_PER_FEATURE * X.shape[1]
    ):
        return None

    # Each problem gives its positives and its negatives the same expected number of samples.
    positive_rates, negative_rates = 1 / positive_fractions, 1 / (1 - positive_fractions)
    rates = (positive_rates - negative_rates) @ targets + negative_rates.sum()
    probabilities = rates / (2 * len(targets) * _SUBSAMPLE_STRIDE)
    rows = np.flatnonzero(np.random.default_rng(0).random(len(X)) < probabilities)
    weights = 1 / np.minimum(probabilities[rows], 1)
    weights = weights if row_weights is None else weights * row_weights[..., rows]
    optimizer = LBFGSOptimizer(X.take(rows, axis=0), targets[:, rows], C, weights, softmax)
    covariance = CovariancePreconditioner(optimizer.X, None)
    optimizer.run_iterations(
        lambda: covariance.build_preconditioner(optimizer), _SUBSAMPLE_TOL, max_iter
    )
    return optimizer
