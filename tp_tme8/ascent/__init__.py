"""The lab's gradient ascent on the log-likelihood, for several binary problems at once.

Shapes are as in `tp_common.logistic.model`.
`reference.ascend` is the plain version, for one problem.
"""

from importlib import import_module

import numpy as np

from tp_common.arrays import Array
from tp_tme8.ascent.history import AscentHistory


def run_ascent(
    X: Array,
    targets: Array,
    initial_weights: tuple[Array, Array],
    step: float,
    max_iter: int,
    tol: float,
    backend: str,
    sample_weight: Array | None = None,
) -> AscentHistory:
    """Repeat (W, b) ← (W, b) + step × gradient on `backend`, which is "numpy" or "keras"."""
    history = AscentHistory(*initial_weights, curves=[[] for _ in targets])
    module = import_module(f"{__name__}.{backend}_backend")
    row_weights = np.ones(len(X)) if sample_weight is None else sample_weight
    module.update_until_stopped(
        history, X, targets.astype(np.float64), row_weights, step, max_iter, tol
    )
    return history
