"""Sample the rows of a dense matrix in proportion to their weights."""

import math

import numpy as np

from tp_common.arrays import Array, FloatArray, IndexArray
from tp_common.sampling import sample_by_weight
from tp_ranking.engine.jit import compile_lazily


def select_weighted_rows(row_weights: FloatArray, max_count: int) -> tuple[IndexArray, FloatArray]:
    """Return at most `max_count` rows, and the weight that each represents."""
    if len(row_weights) <= max_count:
        rows = np.flatnonzero(row_weights)
        return rows, row_weights[rows]
    sample = sample_by_weight(row_weights, max_count)
    first_indices = np.flatnonzero(np.diff(sample, prepend=-1))  # a heavy row is drawn repeatedly
    draw_counts = np.diff(first_indices, append=max_count)
    return sample[first_indices], draw_counts * (row_weights.sum() / max_count)


@compile_lazily()
def fill_weighted_rows(
    X: Array,
    rows: IndexArray,
    weights: FloatArray,
    origin: Array,
    multipliers: Array,
    sample: Array,
) -> None:
    """Set ``sample[i]`` to ``sqrt(weights[i]) × [(X[rows[i]] − origin) × multipliers, 1]``."""
    for i in range(len(rows)):
        sample[i, len(origin)] = math.sqrt(weights[i])
        root, row = sample[i, len(origin)], rows[i]
        for j in range(len(origin)):
            sample[i, j] = (X[row, j] - origin[j]) * multipliers[j] * root
