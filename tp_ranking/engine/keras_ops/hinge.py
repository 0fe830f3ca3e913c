"""The structured hinge on Keras tensors, in O(n log n) time and O(n) memory.

Every tensor has shape (lists, n), and no shape depends on a value, so all of it can be compiled.
`tp_ranking/reference.py` is the plain version.
"""

from keras import ops

from tp_ranking.engine.keras_ops.segments import (
    Tensor,
    count_cumulatively,
    find_run_ends,
    gather,
    reduce_by_group,
    sort_by_descending_score,
)
from tp_ranking.engine.pair_gain import compute_pair_gain

_MAX_BITS = 31  # of an int32


def compute_hinges(scores: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
    """Return each list's hinge. An item that is neither `positive` nor `negative` is padding.

    If c_k negatives come before the k-th positive in the worst ranking, the hinge is

        1/P Σ_k [ c_k / (k + c_k) − 2 (c_k s_k − (t_1 + ... + t_{c_k})) / N ].

    c is found with no gradient. The formula is linear in the scores, so autodiff does the rest.
    """
    scores, positive, negative = sort_by_descending_score(scores, positive, negative)
    k, j = count_cumulatively(positive), count_cumulatively(negative)
    P, N = (ops.cast(ops.maximum(count[:, -1:], 1), scores.dtype) for count in (k, j))

    # Only differences matter. Measured from the last positive, the sums below lose no digits.
    is_last = ops.logical_and(positive, k == k[:, -1:])
    s = scores - ops.stop_gradient(ops.sum(ops.where(is_last, scores, 0), axis=1, keepdims=True))
    negatives_only = ops.where(negative, s, 0)
    # t[:, j − 1] is t_j, the score of the j-th negative.
    t = reduce_by_group(ops.segment_sum, negatives_only, ops.maximum(j - 1, 0))

    k = ops.cast(ops.maximum(k, 1), scores.dtype)
    ahead = _count_negatives_ahead(
        ops.stop_gradient(s), ops.stop_gradient(t), positive, k, j[:, -1:]
    )
    sums = gather(ops.cumsum(t, axis=1), ops.maximum(ahead - 1, 0))
    c = ops.cast(ahead, scores.dtype)
    terms = c / (k + c) - 2 * (c * s - sums) / N
    return ops.sum(ops.where(ops.logical_and(positive, ahead > 0), terms, 0) / P, axis=1)


def _count_negatives_ahead(s: Tensor, t: Tensor, positive: Tensor, k: Tensor, N: Tensor) -> Tensor:
    """Return c, one binary digit at a time from the highest.

    c never decreases with k, so the items that share the bits found so far form a run.
    Negative c + stride passes the suffix of that run that gains most, and those items add the
    stride.
    """
    size = ops.cast(ops.maximum(N, 1), s.dtype)

    def add_next_bit(c: Tensor, stride: Tensor) -> tuple[Tensor, Tensor]:
        candidate = c + stride
        j = ops.cast(candidate, s.dtype)
        t_j = gather(t, ops.maximum(ops.minimum(candidate, N) - 1, 0))
        # Outside these bounds the choice is already made, and a larger term would only cost digits.
        score_difference = ops.minimum(ops.relu(s - t_j), size / j)
        gains = ops.where(
            candidate <= N, compute_pair_gain(k, j, score_difference, 0, 1, size), -1 / j
        )
        passes = _find_best_suffixes(ops.where(positive, gains, 0), runs=c)
        return ops.where(passes, candidate, c), stride // 2

    highest_bit = ops.floor(ops.log2(ops.cast(ops.max(N), "float32") + 0.5))
    first_stride = ops.cast(ops.round(2 ** ops.relu(highest_bit)), "int32")
    start = ops.zeros_like(positive, "int32"), first_stride
    return ops.while_loop(lambda c, stride: stride > 0, add_next_bit, start, _MAX_BITS)[0]


def _find_best_suffixes(gains: Tensor, runs: Tensor) -> Tensor:
    """Mark, in each run of equal `runs`, the suffix with the highest sum. It may be empty.

    That suffix starts at the cut before which the running total is lowest.
    """
    position = ops.arange(ops.shape(gains)[1], dtype="int32")[None]
    after = ops.cumsum(gains, axis=1)
    before = after - gains
    cut_after = ops.logical_and(find_run_ends(runs), gains <= 0)  # no other item offers that cut
    totals = ops.where(cut_after, after, before)
    cuts = position + ops.cast(cut_after, "int32")
    is_lowest = -totals == gather(reduce_by_group(ops.segment_max, -totals, runs), runs)
    best_cuts = reduce_by_group(ops.segment_max, ops.where(is_lowest, cuts, 0), runs)
    return position >= gather(best_cuts, runs)
