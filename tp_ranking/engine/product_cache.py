"""A view of the training matrix that caches its products during `SRanking.fit`.

In each step, `lai` and `predict` both need X @ w, and psi of the ground truth never changes.
Reading X dominates the time, so caching these two products halves it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tp_common.arrays import Array


class CachingMatrix(np.ndarray):
    """``X.view(CachingMatrix)`` is X, with no copy. Its entries must not change afterwards."""

    def __array_finalize__(self, original: Any) -> None:
        self._cache: dict[str, tuple[Array, Array]] = {}

    def get_cached(self, name: str, key: Array, compute: Callable[[], Array]) -> Array:
        """Return ``compute()``. It is called only if `key` differs from the last one for `name`."""
        if name not in self._cache or not np.array_equal(key, self._cache[name][0]):
            self._cache[name] = key.copy(), compute()
        return self._cache[name][1].copy()

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """Return the results of arithmetic as plain arrays."""
        return array[()] if return_scalar else np.asarray(array)
