"""Sample the rows of a dense matrix in proportion to their weights, in one pass."""

import math

from tp_common.arrays import Array, FloatArray
from tp_ranking.engine.jit import compile_lazily


@compile_lazily()
def sample_weighted_rows(
    X: Array,
    origin: Array,
    multipliers: Array,
    row_weights: FloatArray,
    interval: float,
    sample: Array,
) -> int:
    """Select a row for each `interval` of cumulative weight, and return how many were selected.

    A row's weight is divided by its probability of selection. Its row of `sample` is the square
    root of that weight times ``[(x − origin) × multipliers, 1]``.
    """
    count, cumulative_weight = 0, interval / 2
    for row in range(len(X)):
        weight = row_weights[row]
        if weight <= interval:
            cumulative_weight += weight
            if cumulative_weight <= interval:
                continue
            cumulative_weight -= interval
            weight = interval
        if count < len(sample):
            sample[count, len(origin)] = math.sqrt(weight)
            root = sample[count, len(origin)]
            for j in range(len(origin)):
                sample[count, j] = (X[row, j] - origin[j]) * multipliers[j] * root
            count += 1
    return count
