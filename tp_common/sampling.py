"""The weighted sample of rows from which the solvers estimate a Hessian."""

import numpy as np

from tp_common.arrays import Array, IndexArray


def sample_by_weight(row_weights: Array, sample_count: int) -> IndexArray:
    """Return row indices that are evenly spaced, as if each row were repeated by its weight."""
    cumulative_weights = np.cumsum(row_weights, dtype=np.float64)
    positions = np.linspace(0, cumulative_weights[-1], sample_count, endpoint=False)
    return np.searchsorted(cumulative_weights[:-1], positions, side="right")
