"""L-BFGS on alpha/2 ‖w‖² + a loss on the scores. An iteration takes two products with X."""

import numpy as np

from tp_common.arrays import FloatArray
from tp_common.logistic.lbfgs import LBFGSMemory, Preconditioner
from tp_ranking.engine.optimization import preconditioner
from tp_ranking.engine.optimization.line_search import Loss, Point, search_line
from tp_ranking.engine.preprocessing.design_matrix import DesignMatrix
from tp_ranking.engine.vectors import dot

_LBFGS_MEMORY_SIZE = 12  # correction pairs
_MAX_CHEAP_HESSIAN_FEATURES = 128  # with more, an estimate costs as much as several iterations
_FIRST_HESSIAN_DELAY = 3  # iterations from w = 0 to the first costly estimate
_HESSIAN_INTERVAL = 8  # minimum iterations between costly estimates
_MAX_SCORE_CHANGE = 0.7  # relative; beyond it, the Hessian is estimated again


class LBFGSState:
    """The state of an L-BFGS run. `step_length` is the norm of the last step to `point`."""

    def __init__(self, design: DesignMatrix, loss: Loss, start: Point, alpha: float) -> None:
        self._design, self.point, self.step_length = design, start, 0.0
        self._loss_gradient: FloatArray | None = None
        self._uses_hessian = preconditioner.can_estimate_hessian(design)
        self._hessian_w: FloatArray | None = None  # where the Hessian was estimated
        self._is_hessian_costly = design.shape[1] > _MAX_CHEAP_HESSIAN_FEATURES
        is_delayed = self._is_hessian_costly and not start.squared_norm
        self._hessian_delay = _FIRST_HESSIAN_DELAY if is_delayed else 0
        self.restart(loss, alpha)

    def restart(self, loss: Loss, alpha: float) -> None:
        """Continue from `point` with another alpha, or another approximation of the same loss."""
        self.loss, self._alpha = loss, alpha
        self._memory = LBFGSMemory(_LBFGS_MEMORY_SIZE)
        self._preconditioner: Preconditioner | None = None

    @property
    def objective(self) -> float:
        return self.point.compute_objective(self._alpha)

    @property
    def loss_gradient(self) -> FloatArray:
        """The loss's gradient in w at `point`."""
        if self._loss_gradient is None:
            self._loss_gradient = self._design.sum_weighted_rows(self.point.row_weights)
        return self._loss_gradient

    def compute_direction(self) -> FloatArray:
        """Return the next L-BFGS search direction."""
        gradient = self._alpha * self.point.w + self.loss_gradient
        if self._uses_hessian and self._hessian_delay <= 0 and self._is_hessian_outdated():
            self._update_hessian()
        self._hessian_delay -= 1
        self._preconditioner = self._preconditioner or self._build_preconditioner(gradient)
        return self._memory.compute_direction(gradient, self._preconditioner)

    def _update_hessian(self) -> None:
        self._hessian = preconditioner.estimate_hessian(self._design, self.point, self.loss)
        self._hessian_w = self.point.w
        self._hessian_delay = _HESSIAN_INTERVAL if self._is_hessian_costly else 0
        self.restart(self.loss, self._alpha)

    def _build_preconditioner(self, gradient: FloatArray) -> Preconditioner:
        if self._uses_hessian and self._hessian_w is not None:
            return preconditioner.factorize_hessian(self._hessian, self._alpha)
        return preconditioner.build_diagonal_preconditioner(self._design, gradient, self._alpha)

    def discard_hessian(self) -> bool:
        """Continue with a diagonal preconditioner. Return whether that changes anything."""
        used_hessian, self._uses_hessian = self._uses_hessian, False
        self.restart(self.loss, self._alpha)
        return used_hessian

    def _is_hessian_outdated(self) -> bool:
        """Return whether w has moved far since the Hessian's estimate, in units of the scores."""
        if self._hessian_w is None:
            return True
        variances, w = self._design.column_variances, self.point.w
        squared_change = dot(np.square(w - self._hessian_w), variances)
        return squared_change > _MAX_SCORE_CHANGE**2 * dot(np.square(w), variances)

    def search_along(self, direction: FloatArray) -> tuple[Point, FloatArray]:
        """Run a line search, and return its trial and the loss's gradient there."""
        start, start_gradient = self.point, self.loss_gradient
        score_direction = self._design.compute_scores(direction)
        trial = search_line(self.loss, self._alpha, start, direction, score_direction)
        loss_gradient = self._design.sum_weighted_rows(trial.row_weights)
        self.move_if_better(trial, loss_gradient)
        if self.step_length and start.squared_norm:  # at w = 0, the curvature is atypical
            step = trial.w - start.w
            gradient_change = self._alpha * step + loss_gradient - start_gradient
            self._memory.add_correction_pair(step, gradient_change)
        return trial, loss_gradient

    def move_if_better(self, trial: Point, loss_gradient: FloatArray | None = None) -> None:
        """Move to `trial`, unless the objective rises by `loss.relative_error` or more."""
        self.step_length = 0.0
        if trial.compute_objective(self._alpha) < self.objective * (1 + self.loss.relative_error):
            step = trial.w - self.point.w
            self.point, self._loss_gradient = trial, loss_gradient
            self.step_length = dot(step, step) ** 0.5
