"""The tuned logistic regression that the structured ranker is compared with."""

import numpy as np

from tp_common.arrays import Array
from tp_common.logistic.solver import fit_lbfgs
from tp_common.logistic.tuning import draw_stratified_positions, select_best_C
from tp_ranking.lab.baselines import C_GRID, FOLD_COUNT, Weights
from tp_ranking.metrics import compute_average_precision

_SINGLE_FOLD_ROWS = 10_000  # from this size, one fold suffices to choose C


def tune_logistic(X: Array, relevant: Array, seed: int) -> tuple[Weights, float]:
    """Fit a converged logistic regression; return it and its C, chosen by held-out training AP."""
    fold_count = min(FOLD_COUNT, int(np.bincount(relevant).min()))
    C = 1.0
    if fold_count > 1:
        fold = draw_stratified_positions(relevant, np.random.default_rng(seed)) % fold_count
        held_out = fold == np.arange(fold_count if len(X) < _SINGLE_FOLD_ROWS else 1)[:, None]
        C = select_best_C(
            X, relevant[None], held_out, C_GRID, lambda y, z: compute_average_precision(y[0], z[0])
        )
    fit = fit_lbfgs(X, relevant[None], C)
    return (fit.W[0], float(fit.b[0])), C
