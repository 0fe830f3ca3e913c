"""The most violating ranking of sorted scores, in linear time.

Once each class is sorted, a ranking is given by J_k, the number of negatives before the k-th
positive. The objective is a sum over k of concave functions of J_k, and J_k must not decrease with
k. That is an isotonic problem, which *pool adjacent violators* solves exactly (Best, Chakravarti
and Ubhaya, SIAM J. Optim. 2000). `tp_ranking/reference.py` is the plain version.

In every function, block 2q of the sorted rows holds the positives of query q and block 2q + 1 its
negatives; `bounds` delimits the blocks. A row may be repeated: `offsets[i]` is the number of
repeats before sorted position i. The counts k, j, P and N include the repeats.
"""

from numba.extending import register_jitable

from tp_common.arrays import FloatArray, IndexArray
from tp_ranking.engine.jit import compile_lazily
from tp_ranking.engine.pair_gain import compute_pair_gain

register_jitable(compute_pair_gain)


@compile_lazily()
def solve_isotonic_ranking(
    scores: FloatArray,
    offsets: IndexArray,
    bounds: IndexArray,
    query_fractions: FloatArray,
    J: IndexArray,
    pools: FloatArray,
) -> float:
    """Fill `J`, which has one entry per positive, and return the mean of 1 − AP.

    A *pool* is a range of positives with the same J. `pools`, shape (positives, 3), stores its
    size, the sum of its scores and the sum of its 1 / (k + j), at the index of its last positive.
    """
    loss, index = 0.0, -1
    for query in range(len(query_fractions)):
        start, middle, end = bounds[2 * query], bounds[2 * query + 1], bounds[2 * query + 2]
        origin = offsets[middle]
        P, N = origin - offsets[start], offsets[end] - origin
        j, positive, negative = 0, start, middle
        for k in range(1, P + 1):
            index += 1
            while offsets[positive + 1] - offsets[start] < k:
                positive += 1
            s_k, previous_j = scores[positive], j

            # Let negatives pass while that gains: all repeats of a row at once, if possible.
            while negative < end:
                last_j, t_j = offsets[negative + 1] - origin, scores[negative]
                if last_j > j and compute_pair_gain(k, last_j, s_k, t_j, P, N) <= 0:
                    while j + 1 < last_j and compute_pair_gain(k, j + 1, s_k, t_j, P, N) > 0:
                        j += 1
                    break
                j, negative = last_j, negative + 1

            # While negative j gains nothing from passing this pool, absorb the previous pool if it
            # has the same J, or else move the negative back. A pool only starts where k > j,
            # because elsewhere a positive gains more than the previous one.
            size, score_sum, harmonic_sum = 1, s_k, 1 / (k + j)
            while 0 < j <= previous_j and (size > 1 or k > j):
                while offsets[negative] - origin >= j:
                    negative -= 1
                harmonic_change = size / ((k - size + j) * (k + j))  # the sum telescopes
                precision_loss = harmonic_sum - (j - 1) * harmonic_change
                if precision_loss > (score_sum - size * scores[negative]) * (2 / N):
                    break
                previous = index - size
                if size < k and J[previous] == j:
                    size += int(pools[previous, 0])
                    score_sum += pools[previous, 1]
                    harmonic_sum += pools[previous, 2]
                else:
                    j, harmonic_sum = j - 1, harmonic_sum + harmonic_change
            J[index], pools[index, 0] = j, size
            pools[index, 1], pools[index, 2] = score_sum, harmonic_sum

        # From the last pool to the first, give each positive the J of its pool.
        pool_start = index + 1
        for member in range(index, index - P, -1):
            if member < pool_start:
                j, pool_start = J[member], member + 1 - int(pools[member, 0])
                loss += query_fractions[query] / P * j * pools[member, 2]
            J[member] = j
    return loss


@compile_lazily()
def fill_inversion_weights(
    rows: IndexArray,
    offsets: IndexArray,
    bounds: IndexArray,
    query_fractions: FloatArray,
    J: IndexArray,
    weights: FloatArray,
) -> None:
    """Set the row weights of psi − psi(y*), which count each row's inverted pairs."""
    last = 0
    for query in range(len(query_fractions)):
        start, middle, end = bounds[2 * query], bounds[2 * query + 1], bounds[2 * query + 2]
        origin = offsets[middle]
        P, N = origin - offsets[start], offsets[end] - origin
        pair_weight = 2 * query_fractions[query] / P / N if P and N else 0.0
        index = last
        for positive in range(start, middle):
            inversions = 0
            for _ in range(offsets[positive], offsets[positive + 1]):
                inversions += J[last]
                last += 1
            weights[rows[positive]] = -pair_weight * inversions
        for negative in range(middle, end):
            first_j, last_j = offsets[negative] - origin, offsets[negative + 1] - origin
            inversions = 0
            while index < last and J[index] < last_j:  # this positive is before some repeats
                inversions += J[index] - first_j
                index += 1
            inversions += (last - index) * (last_j - first_j)
            weights[rows[negative]] = pair_weight * inversions


@compile_lazily()
def interleave_classes(
    rows: IndexArray, bounds: IndexArray, J: IndexArray, ranking: IndexArray
) -> None:
    """Merge each query's sorted positives into its sorted negatives, for rows without repeats."""
    index = 0
    for block in range(0, len(bounds) - 1, 2):
        start, middle, end = bounds[block], bounds[block + 1], bounds[block + 2]
        j = 0
        for position in range(start, middle + 1):
            while j < (J[index] if position < middle else end - middle):
                ranking[position + j] = rows[middle + j]
                j += 1
            if position < middle:
                ranking[position + j] = rows[position]
                index += 1
