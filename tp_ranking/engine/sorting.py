"""A stable argsort at the speed of a plain sort.

NumPy sorts integers several times faster than it argsorts floats, and its fast argsort breaks ties
differently on each processor. So each row is packed into one integer key,

    | group | score, quantised to a level | row index |

and the keys are sorted. Equal scores stay in row order. The few rows whose scores differ but share
a level are then reordered by an exact sort.
"""

import math

import numpy as np

from tp_common.arrays import Array, BoolArray, FloatArray, GroupArray, IndexArray
from tp_ranking.engine.jit import compile_lazily

_KEY_BITS = 63  # those of an int64, less its sign
_MAX_LEVEL_BITS = 50  # a float64 has 53, so a level computed in it cannot round up past the last
_MIN_SCORE_RANGE = 1e-290  # keeps the scale finite when all scores are equal


def sort_rows(
    scores: Array,
    groups: GroupArray | None = None,
    group_count: int = 1,
    buffer: IndexArray | None = None,
) -> tuple[IndexArray, FloatArray]:
    """Sort rows by group, then by descending score, then by index. Return them and their scores.

    The rows equal ``np.lexsort((-scores, groups))``. If `buffer`, shape (3, rows), is given, the
    results are views of it.
    """
    n = len(scores)
    is_ready = scores.dtype == np.float64 and scores.flags.carray  # one compiled signature suffices
    float_scores = scores if is_ready else np.array(scores, np.float64)
    max_score, min_score = float(scores.max()), float(scores.min())
    if not (math.isfinite(max_score) and math.isfinite(min_score)):
        raise ValueError("the scores hold NaN or infinity: X or w does, or their product overflows")
    row_bits = (n - 1).bit_length()
    group_bits = (group_count - 1).bit_length()
    level_bits = min(_MAX_LEVEL_BITS, _KEY_BITS - row_bits - group_bits)
    half_range = max_score / 2 - min_score / 2  # the whole span could overflow
    scale = (2**level_bits - 1) / max(half_range, _MIN_SCORE_RANGE)

    keys, score_buffer, flag_buffer = (
        [np.empty(n, np.int64) for _ in range(3)] if buffer is None else buffer
    )
    sorted_scores, needs_exact_sort = score_buffer.view(np.float64), flag_buffer.view(np.bool_)[:n]
    needs_exact_sort[:] = False
    groups = np.zeros(n, np.int32) if groups is None else groups
    _pack_keys(float_scores, groups, max_score, scale, level_bits, row_bits, keys)
    keys.sort()
    if _gather_scores(keys, float_scores, row_bits, sorted_scores, needs_exact_sort):
        positions = np.flatnonzero(needs_exact_sort)
        exact_order = positions[
            np.lexsort((-sorted_scores[positions], keys[positions] >> row_bits))
        ]
        keys[positions], sorted_scores[positions] = keys[exact_order], sorted_scores[exact_order]
    keys &= (1 << row_bits) - 1
    return keys, sorted_scores


@compile_lazily()
def _pack_keys(
    scores: FloatArray,
    groups: GroupArray,
    max_score: float,
    scale: float,
    level_bits: int,
    row_bits: int,
    keys: IndexArray,
) -> None:
    """Fill `keys` with each row's group, quantised score and index."""
    for row in range(len(scores)):
        level = np.int64((max_score / 2 - scores[row] / 2) * scale)
        keys[row] = (((np.int64(groups[row]) << level_bits) | level) << row_bits) | row


@compile_lazily()
def _gather_scores(
    keys: IndexArray,
    scores: FloatArray,
    row_bits: int,
    sorted_scores: FloatArray,
    needs_exact_sort: BoolArray,
) -> bool:
    """Fill `sorted_scores` in key order. Flag the levels with an inversion; return if any has."""
    n, has_inversion = len(keys), False
    for i in range(n):
        sorted_scores[i] = scores[keys[i] & ((1 << row_bits) - 1)]
    for i in range(1, n):
        level = keys[i] >> row_bits
        if (
            sorted_scores[i] > sorted_scores[i - 1]
            and level == keys[i - 1] >> row_bits
            and not needs_exact_sort[i]
        ):
            has_inversion = True
            j = i
            while j > 0 and keys[j - 1] >> row_bits == level:
                j -= 1
            while j < n and keys[j] >> row_bits == level:
                needs_exact_sort[j] = True
                j += 1
    return has_inversion
