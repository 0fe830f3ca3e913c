"""A close lower bound on the hinge of one long list, from a histogram of its scores.

The search is limited to rankings that keep each bin's rows together, and averages over the orders
within a bin. Like any average of rankings, the result is a valid cutting plane of the exact hinge.
"""

import numpy as np

from tp_common.arrays import FloatArray, IndexArray
from tp_ranking.engine.histogram import ScoreHistogram
from tp_ranking.engine.inference import Queries
from tp_ranking.engine.jit import compile_lazily


def compute_binned_hinge(
    queries: Queries, bin_count: int, scores: FloatArray
) -> tuple[float, FloatArray]:
    """Return a lower bound on `Queries.compute_hinge`, and its gradient in the scores."""
    histogram = ScoreHistogram(queries, scores, bin_count)
    means, split = histogram.means, histogram.positive_bin_count
    slots, weights = np.empty(len(means) - split + 2, np.int64), np.empty(len(means))
    value = _solve_bins(means, histogram.offsets, split, slots, weights)
    return value, histogram.distribute_to_rows(weights)


@compile_lazily()
def _solve_bins(
    means: FloatArray, offsets: FloatArray, split: int, slots: IndexArray, weights: FloatArray
) -> float:
    """Return the hinge over rankings of whole bins, and fill `weights` with its gradient.

    The first `split` bins hold positives, and `offsets[i]` counts the rows before bin i. `slots[b]`
    becomes the number of positive bins before the b-th negative bin, counted from 1.
    """
    P, N = offsets[split], offsets[len(means)] - offsets[split]
    negative_bin_count = len(means) - split
    slots[0], slots[negative_bin_count + 1] = 0, split

    # The best slot never decreases with b. So solve the middle bin, then the quartiles, and so on.
    stride = 1
    while 2 * stride <= negative_bin_count:
        stride *= 2
    while stride:
        for b in range(stride, negative_bin_count + 1, 2 * stride):
            first_j, last_j = offsets[split + b - 1] - P, offsets[split + b] - P
            slots[b] = slots[b + stride if b + stride <= negative_bin_count else -1]
            gain = best_gain = 0.0
            for i in range(slots[b] - 1, slots[b - stride] - 1, -1):
                k = (offsets[i] + offsets[i + 1] + 1) / 2  # the rank of the bin's middle positive
                precision_loss = k / ((k + first_j) * (k + last_j))  # per pair
                score_loss = (means[i] - means[split + b - 1]) * (2 / N)
                gain += (offsets[i + 1] - offsets[i]) * (precision_loss - score_loss)
                if gain > best_gain:
                    slots[b], best_gain = i, gain
        stride //= 2

    value, b = 0.0, 0
    for i in range(len(means)):
        count = offsets[i + 1] - offsets[i]
        if i < split:
            while slots[b + 1] <= i:
                b += 1
            j = offsets[split + b] - P
            weights[i] = -2 / (P * N) * count * j
            # j / (k + j) is convex in k, so its value at the middle is a lower bound on its mean.
            value += count / P * j / (offsets[i] + (count + 1) / 2 + j)
        else:
            weights[i] = 2 / (P * N) * count * (P - offsets[slots[i - split + 1]])
        value += weights[i] * means[i]
    return value
