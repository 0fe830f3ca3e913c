"""The validated inputs of a fit: rows, relevance, queries and weights."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from tp_common.arrays import BoolArray, FloatArray, GroupArray, IndexArray
from tp_ranking.engine.inference import Queries

_MAX_MEAN_REPEATS, _MIN_REPEAT_BUDGET = 16, 2**16  # whole weights within either are exact repeats
_SCALED_TOTAL = 2.0**50  # of fractional weights; float64 adds integers exactly up to 2**53


@dataclass(frozen=True)
class TrainingSet:
    """A dense or CSR matrix X, and the other inputs of a fit, each of shape (rows,).

    A sample weight is a number of repeats of its row. Fractional weights are scaled up to so many
    repeats that rounding them has no effect.
    """

    X: Any
    relevant: BoolArray
    query: GroupArray | None = None
    sample_weight: FloatArray | None = None
    query_weight: FloatArray | None = None

    @cached_property
    def repeat_counts(self) -> FloatArray:
        """How many times each row counts in the losses."""
        weights = self.sample_weight
        if weights is None:
            return np.ones(len(self.relevant))
        is_whole = weights.max() <= _SCALED_TOTAL / len(weights) and not (weights % 1).any()
        if is_whole and weights.sum() <= self._repeat_budget:
            return weights
        if np.ptp(weights[weights > 0]) == 0:
            return (weights > 0).astype(np.float64)
        if is_whole:
            return weights
        fractions = weights / weights.max()
        return np.ceil(fractions * (_SCALED_TOTAL / fractions.sum())).clip(min=weights > 0)

    @property
    def _repeat_budget(self) -> int:
        return max(_MAX_MEAN_REPEATS * len(self.relevant), _MIN_REPEAT_BUDGET)

    @cached_property
    def has_whole_repeats(self) -> bool:
        """Whether the repeats are so few that each is a sample, and is ranked on its own."""
        return self.sample_weight is None or float(self.repeat_counts.sum()) <= self._repeat_budget

    @cached_property
    def repeats_per_sample(self) -> float:
        """How many repeats represent one sample."""
        if self.has_whole_repeats:
            return 1.0
        return float(self.repeat_counts.sum() / np.count_nonzero(self.repeat_counts))

    @cached_property
    def queries(self) -> Queries:
        """The relevance, the queries and the weights, in the form that the losses use."""
        has_repeats = self.sample_weight is not None and (self.repeat_counts != 1).any()
        query_weights = None
        if self.query is not None and self.query_weight is not None:
            query_weights = np.empty(int(self.query.max()) + 1)
            query_weights[self.query] = self.query_weight
        repeat_counts = self.repeat_counts if has_repeats else None
        return Queries(
            self.relevant, self.query, query_weights, repeat_counts, self.has_whole_repeats
        )

    @cached_property
    def usable_counts(self) -> FloatArray:
        """`repeat_counts`, with 0 for the rows of an unusable query."""
        if self.query is None:
            return self.repeat_counts
        return self.repeat_counts * self.queries.is_usable[self.query]

    @cached_property
    def usable_rows(self) -> IndexArray:
        """The indices of the rows that affect the loss."""
        if self.query is None and self.sample_weight is None:
            return self.rows_by_query[0]
        return np.flatnonzero(self.usable_counts)

    def sample_usable_rows(self, max_count: int) -> IndexArray:
        """Return at most `max_count` row indices, evenly spaced among the usable repeats."""
        total = int(self.usable_counts.sum())
        positions = np.arange(0, total, 1 + (total - 1) // max_count)
        if self.query is None and self.sample_weight is None:
            return positions
        return np.searchsorted(self.usable_counts.cumsum(), positions, side="right")

    def compute_statistics_weights(self) -> FloatArray:
        """Return each row's weight in the column statistics, which is 0 in an unusable query."""
        if self.query is None or self.query_weight is None:
            return self.usable_counts
        return self.usable_counts * self.query_weight

    @cached_property
    def rows_by_query(self) -> tuple[IndexArray, IndexArray]:
        """The row indices sorted by query, and the position at which each query ends."""
        if self.query is None:
            return np.arange(len(self.relevant)), np.array([len(self.relevant)])
        return np.argsort(self.query, kind="stable"), np.cumsum(np.bincount(self.query))

    def select_rows(self, rows: IndexArray) -> Self:
        """Return a copy of `rows`, with their queries renumbered from 0."""
        query = None
        if self.query is not None:
            query = np.unique(self.query[rows], return_inverse=True)[1].astype(np.int32)
        sample_weight = None if self.sample_weight is None else self.sample_weight[rows]
        query_weight = None if self.query_weight is None else self.query_weight[rows]
        return type(self)(self.X[rows], self.relevant[rows], query, sample_weight, query_weight)
