"""The score of a row: a sum over its columns of a function with up to three linear segments."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from tp_common.arrays import Array, FloatArray
from tp_ranking.engine.jit import compile_lazily

BELOW, ABOVE, MISSING = range(3)


class PiecewiseLinear(NamedTuple):
    """The fitted attributes of an estimator that determine its scores.

    The plain version of `compute_scores` is the sum of each row of::

        np.select(
            [X < bounds[BELOW], X > bounds[ABOVE], np.isnan(X)],
            [intercepts[BELOW] + slopes[BELOW] * X,
             intercepts[ABOVE] + slopes[ABOVE] * X,
             intercepts[MISSING]],
            X * coefficients,
        )
    """

    coefficients: FloatArray  # shape (features,)
    bounds: FloatArray  # shape (2, features)
    intercepts: FloatArray  # shape (3, features)
    slopes: FloatArray  # shape (2, features)

    def compute_scores(self, X: Any) -> FloatArray:
        """Return the float64 score of each row of a dense or CSR matrix, which is not copied."""
        scores = np.zeros(X.shape[0])
        if not isinstance(X, np.ndarray):
            _add_sparse_terms(X.data, X.indices, X.indptr, self, scores)
        elif X.strides[1] <= X.strides[0]:
            _add_terms_by_row(X, self, scores)
        else:
            _add_terms_by_column(X, self, scores)
        return scores


def check_no_infinity(X: Any) -> None:
    """Raise a ValueError that gives the position of the first infinity in a dense or CSR matrix."""
    values = X if isinstance(X, np.ndarray) else X.data
    extremes = [reduce(values, axis=None, initial=0) for reduce in (np.fmin.reduce, np.fmax.reduce)]
    if np.isfinite(extremes).all():
        return
    index = np.isinf(values).argmax()
    if isinstance(X, np.ndarray):
        row, column = np.unravel_index(index, X.shape)
    else:
        row, column = np.searchsorted(X.indptr, index, side="right") - 1, X.indices[index]
    raise ValueError(
        f"X contains infinity at row {row}, column {column}. Replace it by a finite number or NaN."
    )


@register_jitable(forceinline=True)
def _load_column(function: PiecewiseLinear, j: int) -> tuple[float, ...]:
    """Return the parameters of column `j`. Once they are loaded, a term needs no branch."""
    coefficients, bounds, intercepts, slopes = function
    below = bounds[BELOW, j], intercepts[BELOW, j], slopes[BELOW, j]
    above = bounds[ABOVE, j], intercepts[ABOVE, j], slopes[ABOVE, j]
    return (coefficients[j], intercepts[MISSING, j]) + below + above  # noqa: RUF005


@register_jitable(forceinline=True)
def _compute_term(column: tuple[float, ...], x: float) -> float:
    """Return what the value `x` adds to a score."""
    coefficient, missing, lower, lower_intercept, lower_slope = column[:5]
    upper, upper_intercept, upper_slope = column[5:]
    term = coefficient * x
    term = lower_intercept + lower_slope * x if x < lower else term
    term = upper_intercept + upper_slope * x if x > upper else term
    return missing if x != x else term


@compile_lazily(fastmath={"reassoc", "contract"})
def _add_terms_by_row(X: Array, function: PiecewiseLinear, scores: FloatArray) -> None:
    for row in range(X.shape[0]):
        score = 0.0
        for j in range(X.shape[1]):
            score += _compute_term(_load_column(function, j), np.float64(X[row, j]))
        scores[row] += score


@compile_lazily()
def _add_terms_by_column(X: Array, function: PiecewiseLinear, scores: FloatArray) -> None:
    for j in range(X.shape[1]):
        column = _load_column(function, j)
        for row in range(X.shape[0]):
            scores[row] += _compute_term(column, np.float64(X[row, j]))


@compile_lazily()
def _add_sparse_terms(
    data: Array, columns: Array, row_pointers: Array, function: PiecewiseLinear, scores: FloatArray
) -> None:
    """Start from the score of a row of zeros, and add the change that each stored value makes."""
    score_of_zeros = 0.0
    for j in range(len(function.coefficients)):
        if not function.bounds[BELOW, j] <= 0 <= function.bounds[ABOVE, j]:
            score_of_zeros += _compute_term(_load_column(function, j), 0.0)
    for row in range(len(scores)):
        score = score_of_zeros
        for entry in range(np.uint64(row_pointers[row]), np.uint64(row_pointers[row + 1])):
            column, x = np.uint64(columns[entry]), np.float64(data[entry])
            lower, upper = function.bounds[BELOW, column], function.bounds[ABOVE, column]
            if lower <= x <= upper and lower <= 0 <= upper:
                score += function.coefficients[column] * x
            else:
                parameters = _load_column(function, column)
                score += _compute_term(parameters, x) - _compute_term(parameters, 0.0)
        scores[row] += score
