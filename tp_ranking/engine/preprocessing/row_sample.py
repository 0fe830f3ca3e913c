"""Sample the rows of a dense matrix in proportion to their weights."""

import math

import numpy as np

from tp_common.arrays import Array, FloatArray, IndexArray
from tp_ranking.engine.jit import compile_lazily


def select_weighted_rows(row_weights: FloatArray, max_count: int) -> tuple[IndexArray, FloatArray]:
    """Return at most `max_count` rows, and their weights over their probabilities of selection."""
    interval = row_weights.sum() / max_count if max_count < len(row_weights) else 0.0
    rows = np.empty(min(max_count, len(row_weights)), np.int64)
    rows = rows[: _select_rows(row_weights, interval, rows)]
    return rows, np.maximum(row_weights[rows], interval)


@compile_lazily()
def _select_rows(row_weights: FloatArray, interval: float, rows: IndexArray) -> int:
    """Select a row for each `interval` of cumulative weight, and return how many were selected."""
    count, cumulative_weight = 0, interval / 2
    for row in range(len(row_weights)):
        if row_weights[row] <= interval:
            cumulative_weight += row_weights[row]
            if cumulative_weight <= interval:
                continue
            cumulative_weight -= interval
        if count < len(rows):
            rows[count] = row
            count += 1
    return count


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
