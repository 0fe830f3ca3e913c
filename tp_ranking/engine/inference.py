"""Exact inference for the structured SVM of Average Precision, on one query or many.

Yue, Finley, Radlinski and Joachims, *A Support Vector Method for Optimizing Average Precision*,
SIGIR 2007. A *ranking* is an array of row indices, best first, query after query.

`tp_ranking/reference.py` is the plain version. To be faster, this module
- sorts once, with each query's positives and negatives in separate blocks;
- merges the two blocks in linear time, in `most_violating.py`;
- computes each row's weight in psi in one pass over the ranking.
"""

import math
from functools import cached_property
from types import ModuleType
from typing import NamedTuple

import numpy as np

from tp_common.arrays import Array, BoolArray, FloatArray, GroupArray, IndexArray
from tp_ranking.engine import continuous_ranking, most_violating
from tp_ranking.engine.jit import compile_lazily
from tp_ranking.engine.sorting import sort_rows
from tp_ranking.engine.vectors import dot


class ViolatingRanking(NamedTuple):
    """A ranking as in `most_violating.py` or `continuous_ranking.py`, with its 1 − AP.

    The next inference overwrites it.
    """

    rows: IndexArray
    offsets: IndexArray
    J: IndexArray
    loss: float


class Queries:
    """The relevance of each row, its zero-based query index (0 by default), and their weights.

    `repeat_counts` holds the number of times that each row occurs in its query. A query is *usable*
    if it has relevant rows, irrelevant rows and a positive weight. Means are over the usable
    queries, with `query_fractions` as weights, which sum to 1. Unless `has_whole_repeats`, the
    repeats are too many to rank one by one, and `continuous_ranking.py` solves the inference.

    Attributes
    ----------
    row_counts : ndarray, shape (queries,)
    block_bounds : ndarray, shape (2 × queries + 1,)
        The limits of the blocks of the sorted rows. Block 2q holds the positives of query q, and
        block 2q + 1 its negatives.
    P, N : ndarray, shape (queries,)
        The numbers of positives and of negatives, repeats included.
    """

    def __init__(
        self,
        relevant: BoolArray,
        query: GroupArray | None = None,
        query_weights: FloatArray | None = None,
        repeat_counts: FloatArray | None = None,
        has_whole_repeats: bool = True,
    ) -> None:
        if query_weights is None:
            query_weights = np.ones(1 if query is None else int(query.max()) + 1)
        self.relevant = np.require(relevant, np.bool_, ["C", "W"])
        self.query, self.repeat_counts = query, repeat_counts
        self.has_whole_repeats = has_whole_repeats
        self._blocks = (~self.relevant).astype(np.int32)
        if query is None:
            relevant_count = np.count_nonzero(relevant)
            sizes = np.array([relevant_count, len(relevant) - relevant_count])
        else:
            self._blocks += 2 * query
            sizes = np.bincount(self._blocks, minlength=2 * len(query_weights))
        self.block_bounds = np.concatenate(([0], sizes.cumsum()))
        self.row_counts = sizes[::2] + sizes[1::2]
        if repeat_counts is not None:
            sizes = np.bincount(self._blocks, repeat_counts, len(sizes)).astype(np.int64)
        self.P, self.N = sizes[::2], sizes[1::2]
        self.is_usable = (self.P > 0) & (self.N > 0) & (query_weights > 0)
        usable_weights = query_weights * self.is_usable
        self.query_fractions = usable_weights / (usable_weights.sum() or 1.0)
        self.usable_count = int(np.count_nonzero(self.is_usable))

    @cached_property
    def true_weights(self) -> FloatArray:
        """The weights of psi(y*), where y* puts each query's relevant rows first."""
        return self.compute_psi_weights(np.argsort(self._blocks, kind="stable"))

    @cached_property
    def true_weight_norm(self) -> float:
        """The Euclidean norm of the row weights of psi(y*). Each repeat has 1/P or −1/N."""
        P, N, fractions = self.get_usable_counts()
        squared_counts = np.diff(self.block_bounds)
        if self.repeat_counts is not None:
            squared_counts = np.bincount(self._blocks, self.repeat_counts**2, len(squared_counts))
        positive_squares, negative_squares = squared_counts.reshape(-1, 2)[self.is_usable].T
        return math.sqrt(fractions**2 @ (positive_squares / P / P + negative_squares / N / N))

    @cached_property
    def hinge_at_zero(self) -> float:
        """1 − AP when every negative comes first, which is the hinge at w = 0."""
        from scipy.special import digamma

        P, N, fractions = self.get_usable_counts()
        harmonic_sums = digamma(N + P + 1) - digamma(N + 1)  # of 1 / (N + k), for k = 1..P
        if not self.has_whole_repeats:
            harmonic_sums = np.log1p(P / (N + continuous_ranking.RANK_SHIFT))
        return float(fractions @ (N / P * harmonic_sums))

    def get_usable_counts(self) -> tuple[Array, Array, FloatArray]:
        """Return P, N and the weight of each usable query."""
        return self.P[self.is_usable], self.N[self.is_usable], self.query_fractions[self.is_usable]

    def compute_hinge(self, scores: FloatArray) -> tuple[float, FloatArray]:
        """Return max over y of [1 − AP(y) + <w, psi(y) − psi(y*)>], and its gradient."""
        ranking = self.solve_inference(scores)
        weights = self.compute_violations(ranking)
        return ranking.loss + dot(weights, scores), weights

    def compute_violations(self, ranking: ViolatingRanking) -> FloatArray:
        """Return the row weights of psi(ranking) − psi(y*)."""
        rows, offsets, J, _ = ranking
        weights = np.empty(len(rows))
        fill_weights = self._algorithm.fill_inversion_weights
        fill_weights(rows, offsets, self.block_bounds, self.query_fractions, J, weights)
        return weights

    def compute_ramp(self, scores: FloatArray) -> tuple[float, FloatArray]:
        """Return the non-convex ramp loss: the hinge with the predicted ranking in place of y*."""
        value, weights = self.compute_hinge(scores)
        predicted = sort_rows(scores, self.query, len(self.row_counts))[0]
        correction = self.true_weights - self.compute_psi_weights(predicted)
        return value + dot(correction, scores), weights + correction

    def find_most_violating(self, scores: Array) -> IndexArray:
        """Return argmax over y of 1 − AP(y) + <w, psi(y)>, for rows without repeats."""
        rows, _, J, _ = self.solve_inference(scores)
        ranking = np.empty_like(rows)
        most_violating.interleave_classes(rows, self.block_bounds, J, ranking)
        return ranking

    def solve_inference(self, scores: Array) -> ViolatingRanking:
        """Return the most violating ranking."""
        rows, offsets, sorted_scores = self._sort_blocks(scores)
        J, pools = self._buffers[2:]
        loss = self._algorithm.solve_isotonic_ranking(
            sorted_scores, offsets, self.block_bounds, self.query_fractions, J, pools
        )
        return ViolatingRanking(rows, offsets, J, loss)

    @property
    def _algorithm(self) -> ModuleType:
        return most_violating if self.has_whole_repeats else continuous_ranking

    def reorder_classes(
        self, ranking: ViolatingRanking, values: FloatArray
    ) -> tuple[ViolatingRanking, FloatArray]:
        """Return `ranking` with each class in descending order of `values`, and the sorted values.

        The result overwrites the arrays of `ranking`.
        """
        rows, offsets, sorted_values = self._sort_blocks(values)
        return ViolatingRanking(rows, offsets, ranking.J, ranking.loss), sorted_values

    def _sort_blocks(self, values: Array) -> tuple[IndexArray, IndexArray, FloatArray]:
        """Return the rows by block and then by descending value, their offsets and their values."""
        sort_buffer, offsets = self._buffers[:2]
        block_count = len(self.block_bounds) - 1
        rows, sorted_values = sort_rows(values, self._blocks, block_count, sort_buffer)
        if self.repeat_counts is not None:
            _fill_offsets(rows, self.repeat_counts, offsets)
        return rows, offsets, sorted_values

    @cached_property
    def _buffers(self) -> tuple[Array, ...]:
        """The arrays that each inference overwrites, as parts of one allocation.

        The allocator keeps one large array for reuse. It would return several smaller ones to the
        system, and page faults cost more than the inference.
        """
        row_count = len(self.relevant)
        pool_count = int(self.P.sum()) if self.has_whole_repeats else 0
        buffer = np.empty(4 * (row_count + pool_count) + 1, np.int64)
        per_row, per_pool = buffer[: 4 * row_count + 1], buffer[4 * row_count + 1 :]
        sort_buffer, offsets = per_row[: 3 * row_count].reshape(3, -1), per_row[3 * row_count :]
        offsets[:] = np.arange(row_count + 1)  # final, unless rows are repeated
        if not self.has_whole_repeats:
            return sort_buffer, offsets, *continuous_ranking.allocate_buffers(self.block_bounds)
        pools = per_pool[pool_count:].view(np.float64).reshape(-1, 3)
        return sort_buffer, offsets, per_pool[:pool_count], pools

    def compute_psi_weights(self, ranking: IndexArray) -> FloatArray:
        """Return the weights for which psi(X, ranking) = weights @ X, averaged over the queries."""
        weights = np.empty(len(ranking))
        scales = self.query_fractions / np.maximum(self.P, 1) / np.maximum(self.N, 1)
        class_sizes = np.column_stack((self.P, self.N))
        _fill_psi_weights(
            ranking,
            self.relevant,
            self.repeat_counts,
            self.block_bounds,
            class_sizes,
            scales,
            weights,
        )
        return weights

    def compute_loss(self, ranking: IndexArray) -> float:
        """Return 1 − AP, averaged over the queries, for rows without repeats."""
        return _average_ap_losses(ranking, self.relevant, self.block_bounds, self.query_fractions)


@compile_lazily()
def _fill_offsets(rows: IndexArray, repeat_counts: FloatArray, offsets: IndexArray) -> None:
    """Count the repeats before each position in `rows`, and after the last."""
    total = offsets[0] = 0
    for position in range(len(rows)):
        total += int(repeat_counts[rows[position]])
        offsets[position + 1] = total


@compile_lazily()
def _fill_psi_weights(
    ranking: IndexArray,
    relevant: BoolArray,
    repeat_counts: FloatArray | None,
    bounds: IndexArray,
    class_sizes: IndexArray,
    scales: FloatArray,
    weights: FloatArray,
) -> None:
    """Give each row (rows of the other class after it − those before it) × its query's scale."""
    for query in range(len(scales)):
        P, N = class_sizes[query, 0], class_sizes[query, 1]
        positives_before = negatives_before = 0
        for position in range(bounds[2 * query], bounds[2 * query + 2]):
            row = ranking[position]
            hit = relevant[row]
            count = 1 if repeat_counts is None else int(repeat_counts[row])
            as_positive = N - 2 * negatives_before
            as_negative = P - 2 * positives_before
            balance = hit * as_positive + (1 - hit) * as_negative  # no branch
            weights[row] = scales[query] * count * balance
            positives_before += hit * count
            negatives_before += (1 - hit) * count


@compile_lazily()
def _average_ap_losses(
    ranking: IndexArray, relevant: BoolArray, bounds: IndexArray, query_fractions: FloatArray
) -> float:
    """Average 1 − AP over the queries, where AP is the mean precision at the positives."""
    total = 0.0
    for block in range(0, len(bounds) - 1, 2):
        start, middle, end = bounds[block], bounds[block + 1], bounds[block + 2]
        hits, precision_loss = 0, 0.0
        for position in range(end - start):
            hit = relevant[ranking[start + position]]
            hits += hit
            precision_loss += hit * (1 - hits / (position + 1))
        if hits:
            total += query_fractions[block // 2] * precision_loss / (middle - start)
    return total
