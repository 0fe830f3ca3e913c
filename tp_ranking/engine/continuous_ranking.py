"""The most violating ranking of rows whose repeats are too many to rank one by one.

The arguments are as in `most_violating.py`, but the counts k and j are now real numbers. The
positives from k = a to b, with j negatives before them, lose

    ∫ j / (k + j) dk = j log((b + j) / (a + j))

of precision. Each positive row is cut into *pieces*, whose repeats stay together. The objective is
again a sum of concave functions of the pieces' j, which must not decrease, and pool adjacent
violators maximises it. The time depends on the number of rows, and not on their weights.

`J` has a row for each pool: the k at which it ends, and its j.
"""

import math

import numpy as np
from numba.extending import register_jitable

from tp_common.arrays import FloatArray, IndexArray
from tp_ranking.engine.jit import compile_lazily

RANK_SHIFT = 0.5  # the k-th repeat spans k − 1/2 to k + 1/2, so an integral matches the sum
_MIN_PIECES, _TOTAL_PIECES = 32, 2**12  # per query, and over all; the error falls with the square
_MAX_ROOT_STEPS, _ROOT_TOLERANCE = 20, 1e-6
_END, _J = range(2)  # the columns of `J`
_SCORE_SUM, _NEGATIVE = range(2)  # those of `pools`


def allocate_buffers(bounds: IndexArray) -> tuple[FloatArray, FloatArray]:
    """Return `J` and `pools`, with a row for each piece."""
    positive_row_counts = np.diff(bounds)[::2]
    extra_count = len(positive_row_counts) * (_count_pieces(len(positive_row_counts)) + 1)
    J, pools = np.empty((2, positive_row_counts.sum() + extra_count, 2))
    return J, pools


@register_jitable
def _count_pieces(query_count: int) -> int:
    return max(_MIN_PIECES, _TOTAL_PIECES // query_count)


@register_jitable
def _compute_precision_slope(a: float, b: float, j: float) -> float:
    """Return the derivative in j of the precision that the positives from `a` to `b` lose."""
    k = a + RANK_SHIFT
    ratio = (b - a) / (k + j)
    return math.log1p(ratio) - ratio / (1 + ratio) + ratio / (1 + ratio) * k / (k + j)


@register_jitable
def _solve_slope(a: float, b: float, low: float, high: float, cost: float) -> float:
    """Return the j between `low` and `high` at which the slope falls to `cost`.

    The slope's inverse square root is almost linear in j, so the secant converges in a few steps.
    """
    target = cost**-0.5
    low_error = _compute_precision_slope(a, b, low) ** -0.5 - target
    high_error = _compute_precision_slope(a, b, high) ** -0.5 - target
    j = low
    for _ in range(_MAX_ROOT_STEPS):
        if not low_error < 0 < high_error:
            break
        j = low + (high - low) * low_error / (low_error - high_error)
        error = _compute_precision_slope(a, b, j) ** -0.5 - target
        if abs(error) <= _ROOT_TOLERANCE * target:
            break
        if error < 0:
            low, low_error = j, error
        else:
            high, high_error = j, error
    return j


@compile_lazily()
def solve_isotonic_ranking(
    scores: FloatArray,
    offsets: IndexArray,
    bounds: IndexArray,
    query_fractions: FloatArray,
    J: FloatArray,
    pools: FloatArray,
) -> float:
    """Fill `J` with the pools of each query of non-zero weight, and return the mean of 1 − AP."""
    loss, top = 0.0, 0
    for query in range(len(query_fractions)):
        if not query_fractions[query]:
            continue
        start, middle, end = bounds[2 * query], bounds[2 * query + 1], bounds[2 * query + 2]
        origin, bottom, negative = offsets[middle], top, middle
        P, N = origin - offsets[start], offsets[end] - origin
        for positive in range(start, middle):
            row_end = offsets[positive + 1] - offsets[start]
            count = offsets[positive + 1] - offsets[positive]
            piece_count = math.ceil(count / P * _count_pieces(len(query_fractions)))
            for remaining in range(piece_count - 1, -1, -1):
                a, b = (
                    J[top - 1, _END] if top > bottom else 0.0,
                    row_end - count * remaining / piece_count,
                )
                score_sum = (b - a) * scores[positive]
                while True:
                    # Find the negative row in which passing this pool stops gaining.
                    while negative < end:
                        j = float(offsets[negative + 1] - origin)
                        cost = (score_sum - (b - a) * scores[negative]) * (2 / N)
                        if _compute_precision_slope(a, b, j) < cost:
                            break
                        negative += 1
                    first_negative = pools[top - 1, _NEGATIVE] - 1 if top > bottom else -1.0
                    while negative > max(middle, first_negative):
                        j = float(offsets[negative] - origin)
                        cost = (score_sum - (b - a) * scores[negative - 1]) * (2 / N)
                        if _compute_precision_slope(a, b, j) >= cost:
                            break
                        negative -= 1
                    j = float(offsets[negative] - origin)
                    if negative < end:
                        cost = (score_sum - (b - a) * scores[negative]) * (2 / N)
                        j = _solve_slope(a, b, j, float(offsets[negative + 1] - origin), cost)

                    if top == bottom or J[top - 1, _J] < j:
                        break
                    top -= 1  # absorb the previous pool
                    a = J[top - 1, _END] if top > bottom else 0.0
                    score_sum += pools[top, _SCORE_SUM]
                    if J[top, _J] == j:
                        break
                J[top, _END], J[top, _J] = b, j
                pools[top, _SCORE_SUM], pools[top, _NEGATIVE] = score_sum, negative
                top += 1

        a = 0.0
        for pool in range(bottom, top):
            j = J[pool, _J] = np.rint(J[pool, _J])  # a negative may have few repeats
            b = J[pool, _END]
            loss += query_fractions[query] / P * j * math.log1p((b - a) / (a + RANK_SHIFT + j))
            a = b
    return loss


@compile_lazily()
def fill_inversion_weights(
    rows: IndexArray,
    offsets: IndexArray,
    bounds: IndexArray,
    query_fractions: FloatArray,
    J: FloatArray,
    weights: FloatArray,
) -> None:
    """Set the row weights of psi − psi(y*), which count each row's inverted pairs."""
    bottom = 0
    for query in range(len(query_fractions)):
        start, middle, end = bounds[2 * query], bounds[2 * query + 1], bounds[2 * query + 2]
        for position in range(start, end):
            weights[rows[position]] = 0.0
        if not query_fractions[query]:
            continue
        origin = offsets[middle]
        P, N = origin - offsets[start], offsets[end] - origin
        pair_weight = 2 * query_fractions[query] / P / N

        top, k = bottom, 0.0
        for positive in range(start, middle):
            row_end = offsets[positive + 1] - offsets[start]
            while k < row_end:
                next_k = min(J[top, _END], row_end)
                weights[rows[positive]] -= pair_weight * (next_k - k) * J[top, _J]
                top, k = top + (next_k == J[top, _END]), next_k

        pool, k = bottom, 0.0
        for negative in range(middle, end):
            first_j, last_j = offsets[negative] - origin, offsets[negative + 1] - origin
            inversions = 0.0
            while pool < top and J[pool, _J] < last_j:  # this pool is before some repeats
                inversions += (J[pool, _END] - k) * (J[pool, _J] - first_j)
                pool, k = pool + 1, J[pool, _END]
            weights[rows[negative]] = pair_weight * (inversions + (P - k) * (last_j - first_j))
        bottom = top
