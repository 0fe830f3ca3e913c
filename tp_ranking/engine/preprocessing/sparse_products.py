"""Products of a CSR matrix and a vector. Unlike `@`, they convert nothing and skip zero weights."""

from typing import Any

import numpy as np

from tp_common.arrays import Array, FloatArray
from tp_ranking.engine.jit import compile_lazily


def compute_scores(X: Any, coefficients: FloatArray) -> FloatArray:
    """Return ``X @ coefficients``, in float64."""
    scores = np.empty(X.shape[0])
    _fill_scores(X.data, X.indices, X.indptr, coefficients, scores)
    return scores


def sum_weighted_rows(X: Any, row_weights: FloatArray) -> FloatArray:
    """Return ``row_weights @ X``, in float64."""
    total = np.zeros(X.shape[1])
    _sum_weighted_rows(X.data, X.indices, X.indptr, row_weights, total)
    return total


# The indices are unsigned, so that numba does not test for a negative one.
@compile_lazily(fastmath={"contract"})
def _fill_scores(
    data: Array, columns: Array, row_pointers: Array, coefficients: FloatArray, scores: FloatArray
) -> None:
    for row in range(len(scores)):
        score = 0.0
        for entry in range(np.uint64(row_pointers[row]), np.uint64(row_pointers[row + 1])):
            score += data[entry] * coefficients[np.uint64(columns[entry])]
        scores[row] = score


@compile_lazily(fastmath={"contract"})
def _sum_weighted_rows(
    data: Array, columns: Array, row_pointers: Array, row_weights: FloatArray, total: FloatArray
) -> None:
    for row in range(len(row_weights)):
        weight = row_weights[row]
        if weight:  # most rows that are ranked correctly have none
            for entry in range(np.uint64(row_pointers[row]), np.uint64(row_pointers[row + 1])):
                total[np.uint64(columns[entry])] += weight * data[entry]
