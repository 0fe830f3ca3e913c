"""A weighted sum of the rows of a matrix, faster than ``@`` when the rows are many and short."""

import numpy as np

from tp_common.arrays import Array

_SHORT_ROW_BYTES = range(64, 513)  # BLAS would share each such row among its threads, at a loss
_SINGLE_THREAD_ENTRIES = 2**16  # BLAS runs a product of this size on one thread
_MIN_CHUNK_COUNT = 4


def sum_weighted_rows(X: Array, row_weights: Array) -> Array:
    """Return ``row_weights @ X``, for weights of shape (rows,) or (sums, rows)."""
    is_one_long_sum = (
        row_weights.size == len(X) and X.size > _MIN_CHUNK_COUNT * _SINGLE_THREAD_ENTRIES
    )
    if not (is_one_long_sum and X.flags.c_contiguous and X.strides[0] in _SHORT_ROW_BYTES):
        return row_weights @ X
    chunk_size = _SINGLE_THREAD_ENTRIES // X.shape[1]
    split = len(X) % chunk_size
    chunks = X[split:].reshape(-1, chunk_size, X.shape[1])
    chunk_sums = row_weights[..., split:].reshape(-1, 1, chunk_size) @ chunks
    total = chunk_sums.sum(axis=(0, 1), dtype=np.float64) + row_weights[..., :split] @ X[:split]
    return total.astype(chunk_sums.dtype, copy=False)
