"""Choose C on held-out rows, without the cost of importing scikit-learn."""

from collections.abc import Callable, Sequence

import numpy as np

from tp_common.arrays import Array, BoolArray, IndexArray
from tp_common.logistic.model import compute_logits
from tp_common.logistic.solver import fit_lbfgs

_SEARCH_TOL = 1e-3  # sufficient to rank the values of C


def draw_stratified_positions(labels: Array, rng: np.random.Generator) -> IndexArray:
    """Shuffle each class and return each row's position within its own, counted from 0.

    ``positions % k`` gives k folds; ``positions < m`` gives m rows of each class.
    """
    order = np.lexsort((rng.random(len(labels)), labels))
    ordered = labels[order]
    positions = np.empty(len(labels), np.int64)
    positions[order] = np.arange(len(labels)) - np.searchsorted(ordered, ordered)
    return positions


def select_best_C(
    X: Array,
    targets: Array,
    held_out: BoolArray,
    grid: Sequence[float],
    score_fold: Callable[[Array, Array], float],
) -> float:
    """Return the C in `grid` whose logistic regressions have the best held-out score.

    `targets` has shape (problems, rows), and `held_out` (folds, rows). ``score_fold(targets,
    logits)`` scores one fold, higher being better. Ties go to the C nearest to 1.
    """
    shape = (len(grid), len(held_out), *targets.shape)

    def broadcast_to_fits(values: Array) -> Array:
        return np.broadcast_to(values, shape).reshape(-1, len(X))

    fits = fit_lbfgs(
        X,
        broadcast_to_fits(targets),
        C=np.repeat(grid, len(held_out) * len(targets)),
        row_weights=broadcast_to_fits(~held_out[:, None]),
        tol=_SEARCH_TOL,
    )
    all_logits = compute_logits(X, fits.W.astype(X.dtype), fits.b).reshape(shape)
    totals = {}
    for C, folds in zip(grid, all_logits, strict=True):
        pairs = zip(held_out, folds, strict=True)
        totals[C] = sum(score_fold(targets[:, rows], z[:, rows]) for rows, z in pairs)
    return max(grid, key=lambda C: (totals[C], -abs(np.log(C))))
