"""A view of the training matrix that remembers its last product, during `SRanking.fit`.

In each step, `lai` and `predict` both need X @ w, and reading X dominates the time.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tp_common.arrays import Array


class _CachingMatrix(np.ndarray):
    """A matrix whose entries do not change. An array that derives from it caches nothing."""

    last_product: tuple[Array, Array] | None = None  # the vector, and the result

    def __matmul__(self, vector: Any) -> Any:
        if self.last_product is None or not isinstance(vector, np.ndarray):
            return np.asarray(self) @ vector
        if not np.array_equal(vector, self.last_product[0]):
            self.last_product = vector.copy(), np.asarray(self) @ vector
        return self.last_product[1].copy()

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """Return the results of arithmetic as plain arrays."""
        return array[()] if return_scalar else np.asarray(array)


def cache_products(X: Array) -> Array:
    """Return a view of X that computes ``X @ w`` only if w differs from the previous one."""
    view = X.view(_CachingMatrix)
    view.last_product = np.empty(0), np.empty(0)
    return view


def convert_to_array(X: ArrayLike) -> Array:
    """Return ``np.asarray(X)``, but keep a view that `cache_products` made."""
    return X if isinstance(X, _CachingMatrix) else np.asarray(X)
