"""Average a cutting plane over reorderings within each class, to approach given row weights.

AP does not change when two positives, or two negatives, swap ranks. So every such permutation of a
plane's row weights gives a plane with the same offset, and so does every average of them. These
averages form a *permutohedron*, and projecting onto it is an isotonic regression (Blondel, Teboul,
Berthet and Djolonga, *Fast Differentiable Sorting and Ranking*, ICML 2020).
"""

import numpy as np

from tp_common.arrays import FloatArray, IndexArray
from tp_ranking.engine.inference import Queries, ViolatingRanking
from tp_ranking.engine.jit import compile_lazily


def find_closest_plane(
    queries: Queries, ranking: ViolatingRanking, target: FloatArray
) -> FloatArray:
    """Return the row weights, nearest to `target`, of an average of permutations of `ranking`.

    A row that is repeated c times counts as c rows, each with 1/c of its target. This overwrites
    the arrays of `ranking`.
    """
    counts = queries.repeat_counts
    target_per_repeat = target if counts is None else target / np.maximum(counts, 1)
    ranking, sorted_targets = queries.reorder_classes(ranking, target_per_repeat)
    weights, pools = queries.compute_violations(ranking), np.empty((len(target), 3))
    rows, offsets = ranking.rows, ranking.offsets
    _project_sorted(rows, offsets, sorted_targets, queries.block_bounds, pools, weights)
    return weights


@compile_lazily()
def _project_sorted(
    rows: IndexArray,
    offsets: IndexArray,
    targets: FloatArray,
    bounds: IndexArray,
    pools: FloatArray,
    weights: FloatArray,
) -> None:
    """Replace `weights` by targets − the non-increasing sequence closest to targets − weights.

    `pools` is a stack of ranges of positions, each with its start, its count and its residual sum.
    """
    for block in range(len(bounds) - 1):
        # A constant added to a block's targets does not change the result, but causes cancellation.
        first, end = bounds[block], bounds[block + 1]
        origin_position = first
        while origin_position < end - 1 and offsets[origin_position + 1] == offsets[first]:
            origin_position += 1
        origin = targets[origin_position] if first < end else 0.0

        depth = 0
        for position in range(first, end):
            start, count = position, float(offsets[position + 1] - offsets[position])
            residual = count * (targets[position] - origin) - weights[rows[position]]
            # Merge while the previous pool's mean residual is not higher, or either count is 0.
            while depth and pools[depth - 1, 2] * count <= residual * pools[depth - 1, 1]:
                depth -= 1
                start = int(pools[depth, 0])
                count, residual = count + pools[depth, 1], residual + pools[depth, 2]
            pools[depth, 0], pools[depth, 1], pools[depth, 2] = start, count, residual
            depth += 1

        for position in range(end - 1, first - 1, -1):
            depth -= position < pools[depth - 1, 0]  # pop a pool once past its start
            mean_residual = pools[depth - 1, 2] / (pools[depth - 1, 1] or 1.0)
            count = offsets[position + 1] - offsets[position]
            weights[rows[position]] = count * (targets[position] - origin - mean_residual)
