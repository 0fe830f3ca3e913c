"""Solve in the row space of a dense X that has many more columns than rows.

The optimal w is a combination of the rows of X. If X Xᵀ = L Lᵀ, then X = L Q, where the rows of Q
are orthonormal. So v = Q w has the norm of w and gives the same scores, L v. The solver then works
on the square matrix L, and w = Xᵀ L⁻ᵀ v.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from tp_common.arrays import FloatArray, IndexArray

_CHUNK_ENTRIES = 2**20
_JITTER = 1e-13  # relative to the trace; keeps X Xᵀ positive definite when rows are dependent


class RowSpace:
    """The row space of ``(X − X[origin_rows]) × multipliers``. `factor` is L, in float64.

    X is an array or an `EncodedMatrix`. Without `origin_rows`, the rows are not centred.
    """

    def __init__(self, X: Any, origin_rows: IndexArray | None, multipliers: FloatArray) -> None:
        self._X, self._origin_rows, self._multipliers = X, origin_rows, multipliers
        gram = np.zeros((X.shape[0], X.shape[0]))
        for chunk in self._iter_chunks():
            gram += chunk @ chunk.T
        gram[np.diag_indices_from(gram)] += _JITTER * np.trace(gram) or 1.0
        self.factor = np.linalg.cholesky(gram)

    def expand_weights(self, v: FloatArray) -> FloatArray:
        """Return the weights, one per column of X, that correspond to `v`."""
        row_weights = solve_triangular(self.factor, v, lower=True, trans="T", check_finite=False)
        is_float64_array = isinstance(self._X, np.ndarray) and self._X.dtype == np.float64
        if self._origin_rows is None and is_float64_array:
            return row_weights @ self._X * self._multipliers
        return np.concatenate([row_weights @ chunk for chunk in self._iter_chunks()])

    def _iter_chunks(self) -> Iterator[FloatArray]:
        """Yield consecutive columns of the matrix. Each chunk overwrites the previous one."""
        X = self._X
        buffer = np.empty((X.shape[0], _CHUNK_ENTRIES // X.shape[0]))
        for start in range(0, X.shape[1], buffer.shape[1]):
            columns = slice(start, start + buffer.shape[1])
            values = X[:, columns] if isinstance(X, np.ndarray) else X.copy_columns(columns)
            chunk = buffer[:, : values.shape[1]]
            if self._origin_rows is not None:
                values = np.subtract(values, values[self._origin_rows], chunk, dtype=np.float64)
            yield np.multiply(values, self._multipliers[columns], chunk)
