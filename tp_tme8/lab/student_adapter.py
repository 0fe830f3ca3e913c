"""The operations that the experiment needs, and their implementation by a student's functions."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Protocol

import numpy as np

from tp_common.arrays import Array
from tp_tme8.ascent import step_size
from tp_tme8.ascent.history import AscentHistory


class LabAdapter(Protocol):
    """The lab's operations. Class indices are zero-based; scores have shape (classes, images)."""

    def fit_gaussian(self, X: Array, y: Array) -> tuple[Array, Callable[[Array], Array]]:
        """Return the class means, and the function from images to log-likelihoods."""

    def generate(self, X: Array, y: Array, count: int) -> Array:
        """Draw `count` images of each class, shape (classes, count, pixels)."""

    def ascend(
        self, X: Array, targets: Array, step: float, max_iter: int, tol: float = 0
    ) -> AscentHistory:
        """Train one binary model per row of `targets`."""

    def one_against_all(self, X: Array, y: Array, step: float, max_iter: int) -> AscentHistory:
        """Train each class against the others."""

    def reject(self, probabilities: Array, min_top: float, min_gap: float) -> Array:
        """Return a mask of the images to reject."""


@dataclass(frozen=True)
class StudentAdapter:
    """Implements `LabAdapter` with the functions of a student's ``tme8.py``."""

    namespace: Mapping[str, Any]
    seed: int

    def fit_gaussian(self, X: Array, y: Array) -> tuple[Array, Callable[[Array], Array]]:
        theta = np.asarray(self.namespace["learnGauss"](X, y))
        return theta[:, 0], lambda images: np.asarray(self.namespace["logpobs"](images, theta))

    def generate(self, X: Array, y: Array, count: int) -> Array:
        rng = np.random.default_rng(self.seed)
        return np.array(
            [self.namespace["generate"](X, y, k, count, rng) for k in range(y.max() + 1)]
        )

    def ascend(
        self, X: Array, targets: Array, step: float, max_iter: int, tol: float = 0
    ) -> AscentHistory:
        initial_weights = step_size.draw_initial_weights(
            len(targets), X.shape[1], step, np.random.default_rng(self.seed)
        )
        with np.errstate(all="ignore"):
            runs = [
                self.namespace["ascend"](X, y, w, b, step, max_iter, tol)
                for y, w, b in zip(targets.astype(np.float64), *initial_weights, strict=True)
            ]
        W, b, curves = zip(*runs, strict=True)
        # Without a guard against log 0, the likelihood is NaN once the ascent diverges.
        finite = [list(takewhile(math.isfinite, np.ravel(curve).tolist())) for curve in curves]
        overflowed = sum(map(len, finite)) < sum(map(len, curves))
        return AscentHistory(np.array(W), np.ravel(b), finite, overflowed)

    def one_against_all(self, X: Array, y: Array, step: float, max_iter: int) -> AscentHistory:
        W, b = self.namespace["one_against_all"](X, y, step, max_iter)
        return AscentHistory(np.asarray(W), np.ravel(b), [])

    def reject(self, probabilities: Array, min_top: float, min_gap: float) -> Array:
        return np.asarray(self.namespace["reject"](probabilities, min_top, min_gap), np.bool_)
