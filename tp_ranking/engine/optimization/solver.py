"""Minimise alpha/2 ‖w‖² plus the hinge, or plus a tighter loss from the hinge's solution."""

import math
from functools import partial

import numpy as np

from tp_common.arrays import FloatArray
from tp_ranking.engine.histogram import choose_bin_count
from tp_ranking.engine.optimization.default_alpha import compute_hinge_alpha
from tp_ranking.engine.optimization.descent import LBFGSState
from tp_ranking.engine.optimization.hinge_solver import HingeSolver, SolverResult
from tp_ranking.engine.optimization.line_search import Loss, Point
from tp_ranking.engine.optimization.plan import choose_plan
from tp_ranking.engine.preprocessing.design_matrix import DesignMatrix
from tp_ranking.engine.smooth_ap import compute_binned_smoothed_loss, compute_smoothed_loss

_SMOOTH_ALPHA_FACTOR = 0.05  # smoothed AP is tight only for larger weights than the hinge's
_WARM_START_TOL = 0.03  # for a solution that only serves as a start
# The ramp is tight only for large weights, which overfit unless there are many rows.
_RAMP_ROWS, _MIN_RAMP_ALPHA_FACTOR = 500, 1e-4
_N_ITER_NO_CHANGE = {"smooth": 3, "ramp": 10}  # the `window` of `_has_stopped_decreasing`
_MAX_TRIALS = 12  # per line search; a local loss has no cutting planes to fall back on
_SCALE_FACTOR, _MAX_SCALINGS = 3.0, 5  # from the hinge's weights towards those of smoothed AP
_MIN_BINNED_TOL = 1e-4  # a smaller tol needs the exact smoothed loss


class Solver:
    """Solves one problem for successive values of alpha, warm-starting each from the previous.

    With `is_search`, many approximate solves are expected. The hinge's gap may then be measured on
    binned scores.
    """

    def __init__(self, design: DesignMatrix, *, is_search: bool = False) -> None:
        self.design, self._queries = design, design.training_set.queries
        self._hinge_alpha = compute_hinge_alpha(design)
        plan = choose_plan(design, is_search=is_search)
        if plan.uses_row_space:
            design.switch_to_row_space()
        self._hinge_solver = HingeSolver(design, plan, certify=not is_search)
        self._local_descents: dict[str, LBFGSState] = {}

    def compute_default_alpha(self, loss: str = "hinge") -> float:
        """Return the hinge's default alpha, or a smaller one for the other losses."""
        alpha = self._hinge_alpha
        if loss == "ramp":
            sizes = (
                self._queries.P + self._queries.N
            ) / self.design.training_set.repeats_per_sample
            factor = (_RAMP_ROWS / sizes[self._queries.is_usable].sum()) ** 2
            return alpha * float(np.clip(factor, _MIN_RAMP_ALPHA_FACTOR, 1))
        return alpha * _SMOOTH_ALPHA_FACTOR if loss == "smooth" else alpha

    def solve(
        self, loss: str, alpha: float, tol: float, max_iter: int, start: FloatArray | None = None
    ) -> SolverResult:
        """Minimise the objective for ``loss="hinge"``, ``"smooth"`` or ``"ramp"``.

        The last two begin at the weights `start`, if given. The hinge would need its planes too.
        """
        if loss == "hinge":
            return self._hinge_solver.solve(alpha, tol, max_iter)
        return self._minimize_locally(loss, alpha, tol, max_iter, start)

    def _build_local_loss(self, name: str, tol: float) -> Loss:
        if name == "ramp":
            return Loss(self._queries.compute_ramp, _MAX_TRIALS)
        if tol >= _MIN_BINNED_TOL and (bin_count := choose_bin_count(self._queries)):
            binned_loss = partial(compute_binned_smoothed_loss, self._queries, bin_count)
            return Loss(binned_loss, _MAX_TRIALS)
        return Loss(partial(compute_smoothed_loss, self._queries), _MAX_TRIALS)

    def _minimize_locally(
        self, name: str, alpha: float, tol: float, max_iter: int, w: FloatArray | None
    ) -> SolverResult:
        """Minimise a non-convex loss, from `w`, the previous solution or the hinge's optimum."""
        loss, n_iter = self._build_local_loss(name, tol), 0
        if w is not None:
            start = Point.evaluate(w, self.design.compute_scores(w), loss)
            self._local_descents[name] = LBFGSState(self.design, loss, start, alpha)
        elif name not in self._local_descents:
            start, n_iter = self._find_start(name, loss, alpha, max_iter)
            self._local_descents[name] = LBFGSState(self.design, loss, start, alpha)
        descent = self._local_descents[name]
        descent.restart(loss, alpha)
        objectives, converged = [descent.objective], False
        while n_iter < max_iter and not converged:
            descent.search_along(descent.compute_direction())
            objectives.append(descent.objective)
            n_iter += 1
            if not descent.step_length and descent.discard_hessian():
                continue  # the failed step may be due to a poor Hessian, and not to a minimum
            converged = _has_stopped_decreasing(objectives, tol, _N_ITER_NO_CHANGE[name])
        return SolverResult(descent.point.w, math.nan, converged, n_iter, objectives, [])

    def _find_start(self, name: str, loss: Loss, alpha: float, max_iter: int) -> tuple[Point, int]:
        """Return a point near the hinge's optimum, and the number of iterations that it took."""
        hinge_alpha = alpha / _SMOOTH_ALPHA_FACTOR
        if name == "ramp":
            hinge_alpha = max(alpha, self.compute_default_alpha())
        point, n_iter = self._hinge_solver.compute_warm_start(
            hinge_alpha, _WARM_START_TOL, max_iter
        )
        start = Point.evaluate(point.w, point.scores, loss)
        if name == "smooth":  # its optimum has much larger weights; scaling them does not read X
            for _ in range(_MAX_SCALINGS):
                scaled = Point.evaluate(_SCALE_FACTOR * start.w, _SCALE_FACTOR * start.scores, loss)
                if scaled.compute_objective(alpha) >= start.compute_objective(alpha):
                    break
                start = scaled
        return start, n_iter


def _has_stopped_decreasing(objectives: list[float], tol: float, window: int) -> bool:
    """Return whether the last k <= `window` iterations decreased the objective too little.

    The threshold is (k / window)² × `tol`, relative to the objective.
    """
    return any(
        objectives[-1 - k] - objectives[-1] <= (k / window) ** 2 * tol * objectives[-1]
        for k in range(1, min(window + 1, len(objectives)))
    )
