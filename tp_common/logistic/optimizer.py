"""L-BFGS iterations on several logistic regressions at once. Shapes are as in `model.py`."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from tp_common.arrays import Array, BoolArray, FloatArray
from tp_common.logistic.lbfgs import LBFGSMemory, Preconditioner
from tp_common.logistic.likelihood import compute_gradient, compute_log_likelihoods, log_softmax
from tp_common.logistic.model import compute_logits, sigmoid

MIN_CURVATURE = 1e-12  # keeps the Hessian positive definite
_MIN_CLASS_FRACTION = 1e-3  # for the initial intercept; a lower one would flatten the Hessian
_LBFGS_MEMORY_SIZE = 10
_BLOCK_ENTRIES, _MIN_BLOCK_ROWS = 2**14, 512  # a block's temporary arrays stay in the cache
_ARMIJO_C1 = 1e-4  # required fraction of the decrease that the gradient predicts
_MAX_HALVINGS = 60  # an outlier can make the first step 2**60 times too long


class LBFGSOptimizer:
    """The optimiser's state. Each row of `theta` holds w, then the unpenalised intercept b."""

    def __init__(
        self,
        X: Array,
        targets: Array,
        C: ArrayLike,
        row_weights: Array | None,
        softmax: bool,
        initial_theta: FloatArray | None = None,
    ):
        self.X, self._targets, self._softmax = X, targets.astype(X.dtype), softmax
        self._row_weights = (
            np.ones((1, len(X)), X.dtype) if row_weights is None else row_weights.astype(X.dtype)
        )
        self.penalty = np.zeros((len(targets), X.shape[1] + 1))
        self.penalty[:, :-1] = 1 / np.reshape(C, (-1, 1))
        self.history: list[FloatArray] = []
        block_size = max(_BLOCK_ENTRIES // len(targets), _MIN_BLOCK_ROWS)
        self._blocks = [slice(start, start + block_size) for start in range(0, len(X), block_size)]
        self._residuals = np.empty_like(self._targets)
        if initial_theta is None:
            theta, z = np.zeros_like(self.penalty), np.empty_like(self._targets)
            theta[:, -1] = self._fit_intercepts()
            z[:] = theta[:, -1:]
        else:
            theta, z = initial_theta, self._compute_logits(initial_theta)
        self._set_point(theta, z, *self._evaluate_objective(theta, z))

    @property
    def n_iter(self) -> int:
        return len(self.history) - 1

    def flatten_by_problem(self, values: Array) -> Array:
        """Reshape `values` to one row per independent problem."""
        return values.reshape(1 if self._softmax else len(values), -1)

    def _fit_intercepts(self) -> FloatArray:
        """Return the intercepts that predict each target's frequency, once clipped, at w = 0."""
        totals = self._row_weights.sum(axis=-1, dtype=np.float64)
        fractions = np.vecdot(self._targets, self._row_weights) / totals
        fractions = fractions.clip(_MIN_CLASS_FRACTION, 1 - _MIN_CLASS_FRACTION)
        if self._softmax:
            return np.log(fractions) - np.log(fractions).mean()
        return np.log(fractions / (1 - fractions))

    def _compute_logits(self, theta: FloatArray) -> Array:
        parameters = theta.astype(self.X.dtype)
        return compute_logits(self.X, parameters[:, :-1], parameters[:, -1])

    def _evaluate_objective(self, theta: FloatArray, z: Array) -> tuple[FloatArray, FloatArray]:
        """Return each problem's log-likelihood and objective."""
        likelihood = np.zeros(1 if self._softmax else len(z))
        for rows in self._blocks:
            if self._softmax:
                terms = self._targets[:, rows] * log_softmax(z[:, rows])
            else:
                terms = compute_log_likelihoods(z[:, rows], self._targets[:, rows])
            terms *= self._row_weights[..., rows]
            likelihood += self.flatten_by_problem(terms).sum(axis=1, dtype=np.float64)
        penalties = self.flatten_by_problem(self.penalty * theta**2).sum(axis=1) / 2
        return likelihood, penalties - likelihood

    def _set_point(
        self, theta: FloatArray, z: Array, likelihood: FloatArray, objective: FloatArray
    ) -> None:
        """Set the parameters `theta` and their logits `z`, and compute the gradient there."""
        self.theta, self._z, self.objective = theta, z, objective
        self.history.append(likelihood)
        self.total_curvature = np.full((len(z), 1), MIN_CURVATURE)
        for rows in self._blocks:
            f, weights = self._compute_probabilities(z[:, rows]), self._row_weights[..., rows]
            self._residuals[:, rows] = (self._targets[:, rows] - f) * weights
            self.total_curvature[:, 0] += np.einsum("ij,ij->i", f * weights, 1 - f)
        dW, db = compute_gradient(self.X, self._residuals)
        self.gradient = self.penalty * theta - np.column_stack((dW, db))

    def _compute_probabilities(self, z: Array) -> Array:
        return np.exp(log_softmax(z)) if self._softmax else sigmoid(z)

    def compute_row_curvatures(self) -> Array:
        """Return f (1 − f) for each problem and row: the row's weight in the Hessian."""
        f = self._compute_probabilities(self._z)
        return self._row_weights * f * (1 - f)

    def run_iterations(
        self, get_preconditioner: Callable[[], Preconditioner], tol: float, max_iter: int
    ) -> None:
        """Take L-BFGS steps until each expected decrease is below `tol`, or the step fails."""
        memory, shape = LBFGSMemory(_LBFGS_MEMORY_SIZE), self.theta.shape
        active = np.ones(len(self.objective), np.bool_)
        while self.n_iter < max_iter:
            theta, gradient, preconditioner = self.theta, self.gradient, get_preconditioner()
            direction = memory.compute_direction(
                self.flatten_by_problem(gradient),
                lambda g: self.flatten_by_problem(preconditioner(g.reshape(shape))),  # noqa: B023
            )
            expected_decrease = -np.vecdot(self.flatten_by_problem(gradient), direction)
            active &= expected_decrease > tol * self.objective
            if not active.any():
                return
            active &= self._backtrack(direction.reshape(shape), expected_decrease, active)
            memory.add_correction_pair(
                self.flatten_by_problem(self.theta - theta),
                self.flatten_by_problem(self.gradient - gradient),
            )

    def _backtrack(
        self, direction: FloatArray, expected_decrease: FloatArray, active: BoolArray
    ) -> BoolArray:
        """Halve each step until Armijo's condition holds, and return which objectives decreased."""
        dz = self._compute_logits(direction)
        step = active.astype(self.X.dtype)
        for halvings in range(_MAX_HALVINGS + 1):
            theta, z = self.theta + step[:, None] * direction, self._z + step[:, None] * dz
            likelihood, objective = self._evaluate_objective(theta, z)
            satisfies_armijo = objective <= self.objective - _ARMIJO_C1 * step * expected_decrease
            if (satisfies_armijo | (step == 0)).all():
                break
            step[~satisfies_armijo] *= 0.5 if halvings < _MAX_HALVINGS - 1 else 0
        has_decreased = objective < self.objective
        self._set_point(theta, z, likelihood, objective)
        return has_decreased
