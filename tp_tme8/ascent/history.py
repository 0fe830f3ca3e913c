"""The weights and log-likelihoods of a gradient ascent, and its stopping criterion."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tp_common.arrays import Array, BoolArray

_MIN_DIVERGENCE_LENGTH = 10  # a shorter curve may still be recovering from its first decrease
_DECREASE_TOLERANCE = 1e-3  # a smaller relative decrease does not indicate divergence


@dataclass
class AscentHistory:
    """The latest weights of binary logistic models, and each model's log-likelihood per iteration.

    `overflowed` is True if the ascent ended because a log-likelihood was not finite.
    """

    W: Array
    b: Array
    curves: list[list[float]]
    overflowed: bool = False

    def select_problem(self, index: int) -> Self:
        """Return the history of one problem."""
        return type(self)(self.W[[index]], self.b[[index]], [self.curves[index]], self.overflowed)

    @property
    def diverges(self) -> bool:
        """Whether any log-likelihood overflowed or failed to stabilise."""
        return self.overflowed or any(map(_is_divergent, self.curves))

    def find_converged(self, tol: float) -> BoolArray:
        """Return, for each problem, whether |new − previous| < tol |previous|.

        The absolute value matters: at the lab's step, the first update lowers the log-likelihood.
        """
        return np.array(
            [
                len(curve) > 1 and abs(curve[-1] - curve[-2]) < tol * abs(curve[-2])
                for curve in self.curves
            ]
        )

    def record(
        self, W: Array, b: Array, likelihoods: Array, max_iter: int, tol: float
    ) -> BoolArray:
        """Store an iteration, and return which problems need another update."""
        if not np.isfinite(likelihoods).all():
            if not self.curves[0]:
                raise ValueError("the initial log-likelihood overflows: X or step is too large")
            self.overflowed = True
            return np.zeros(len(W), np.bool_)
        self.W, self.b = W, b
        for index in np.flatnonzero(~self.find_converged(tol)):
            self.curves[index].append(float(likelihoods[index]))
        has_updates_left = np.array([len(curve) <= max_iter for curve in self.curves])
        return has_updates_left & ~self.find_converged(tol)


def _is_divergent(curve: list[float]) -> bool:
    """Return whether `curve` ends below its start, or still decreases in its second half."""
    if curve[-1] < curve[0]:
        return True
    second_half = np.array(curve[len(curve) // 2 :])
    decreases = np.diff(second_half) < -_DECREASE_TOLERANCE * np.abs(second_half[1:])
    return len(curve) > _MIN_DIVERGENCE_LENGTH and bool(decreases.any())
