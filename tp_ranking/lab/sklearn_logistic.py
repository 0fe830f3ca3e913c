"""The model of `tuned_logistic.py` fitted by scikit-learn, for the student edition.

That edition has no logistic regression of ours, since writing one is the other lab's task.
"""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

from tp_common.arrays import Array
from tp_ranking.lab.baselines import C_GRID, FOLD_COUNT, Weights


def tune_logistic(X: Array, relevant: Array, seed: int) -> tuple[Weights, float]:
    """Fit a converged logistic regression; return it and its C, chosen by held-out training AP."""
    fold_count = min(FOLD_COUNT, int(np.bincount(relevant).min()))

    def cross_validate(C: float) -> float:
        folds = StratifiedKFold(fold_count, shuffle=True, random_state=seed).split(X, relevant)
        return sum(
            average_precision_score(
                relevant[test], X[test] @ _fit_logistic(X[train], relevant[train], C)[0]
            )
            for train, test in folds
        )

    with threadpool_limits(1):  # NumPy's and SciPy's BLAS threads would compete for the cores
        best_C = max(C_GRID, key=cross_validate) if fold_count > 1 else 1.0
        return _fit_logistic(X, relevant, best_C), best_C


def _fit_logistic(X: Array, relevant: Array, C: float) -> Weights:
    """Fit a logistic regression whose inverse regularisation strength is `C`."""
    # scikit-learn 1.10 renames the parameter. A uniform sample weight is equivalent in any version.
    model = LogisticRegression(max_iter=1000).fit(X, relevant, sample_weight=np.full(len(X), C))
    return model.coef_[0], float(model.intercept_[0])
