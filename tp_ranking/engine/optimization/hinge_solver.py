"""Minimise alpha/2 ‖w‖² plus the structured hinge, with a duality gap.

With many rows per column, the hinge is almost smooth, and L-BFGS needs few iterations. If it stalls
at a kink, the search moves towards the minimiser of the cutting planes, as Franc and Sonnenburg's
OCAS does. With few rows per column, many rows of a class tie at the optimum. `DualAscent` then
takes over: after the first stall, or from the start if there are very few.

On one long list, the search starts with the binned hinge. Its planes are valid for the exact hinge,
which is then often evaluated only once, to certify the result.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from tp_common.arrays import FloatArray
from tp_ranking.engine.binned_hinge import compute_binned_hinge
from tp_ranking.engine.histogram import choose_bin_count
from tp_ranking.engine.optimization import subsample
from tp_ranking.engine.optimization.cutting_planes import CuttingPlaneBundle
from tp_ranking.engine.optimization.descent import Descent
from tp_ranking.engine.optimization.dual_ascent import DualAscent
from tp_ranking.engine.optimization.line_search import Loss, Point
from tp_ranking.engine.optimization.preconditioner import (
    can_estimate_hessian,
    count_effective_features,
    is_tall,
)
from tp_ranking.engine.preprocessing.design_matrix import DesignMatrix
from tp_ranking.engine.vectors import dot

# A step that closes a smaller fraction of the gap has stalled. The more rows there are per column,
# the smoother the hinge is, and the longer L-BFGS outperforms the cutting planes.
_STALL_FRACTION, _TALL_STALL_FRACTION = 0.004, 0.001
_MAX_TRIALS = 4  # at a kink, the cutting planes find a better direction than more trials
_MIN_LBFGS_ROWS_PER_FEATURE = 4  # per effective feature; with fewer, the hinge has too many kinks
_BINNED_STUCK_WINDOW, _STUCK_WINDOW = 2, 10  # iterations that change nothing, due to rounding
_PLANE_STEP_FRACTION = 0.5  # the first trial; at the minimiser itself, rankings tie
_GAP_DECREASE_RATIO = 0.9  # the gap is decreasing while successive values have a lower ratio
_TRUST_RADIUS_FACTOR = 1.5  # times the last step: the planes' minimiser can be very distant

_BINNED_ERROR = 1e-4  # typical, relative to the objective
_MIN_GAP_PER_ERROR = 20.0  # a gap below this multiple of the measured error needs the exact hinge

_SUBSAMPLE_ALPHA_FACTOR = 2.0  # times alpha: fewer rows need a stronger penalty
_SUBSAMPLE_TOL = 0.1  # the subsample's own sampling error is larger
_SUBSAMPLE_ITERATIONS = 20

_ROUNDING_OPERATIONS = 100  # an upper estimate, from the products to the objective
_ROUNDING_PER_STEP = 4  # scores enter the objective through two rankings, each with two classes


@dataclass(frozen=True)
class SolverResult:
    """A solution, with the objective and the hinge's lower bound at each iteration."""

    w: FloatArray
    gap: float
    converged: bool
    n_iter: int
    objectives: list[float]
    bounds: list[float]


class HingeSolver:
    """Solves for successive values of alpha. Each solve keeps the last `point` and the planes.

    Unless `certify`, the gap may be measured on the binned hinge, which is faster.
    """

    def __init__(self, design: DesignMatrix, *, certify: bool) -> None:
        self._design, self._queries, self._certify = design, design.training_set.queries, certify
        row_count, column_count = design.shape
        self._uses_dual_steps = not is_tall(design)
        min_lbfgs_rows = _MIN_LBFGS_ROWS_PER_FEATURE * count_effective_features(design)
        self._has_many_kinks = row_count < max(column_count, min_lbfgs_rows)
        self._planes = CuttingPlaneBundle(
            column_count, row_count=row_count if self._uses_dual_steps else 0
        )
        self._path_length = 0.0  # the length of the path along which the scores were updated
        self._stall_fraction = _TALL_STALL_FRACTION if is_tall(design) else _STALL_FRACTION
        self._has_warm_start = can_estimate_hessian(design) and subsample.is_large(design)
        self._first_loss = self._exact_loss = Loss(self._queries.compute_hinge, _MAX_TRIALS)
        bin_count = choose_bin_count(self._queries)
        if bin_count and not self._has_many_kinks:  # bins cannot resolve the kinks
            binned_hinge = partial(compute_binned_hinge, self._queries, bin_count)
            self._first_loss = Loss(binned_hinge, _MAX_TRIALS, _BINNED_ERROR)
        self._binning_error: float | None = None  # measured when a solve first stalls
        self._descent: Descent | None = None

    @property
    def point(self) -> Point:
        assert self._descent
        return self._descent.point

    def solve(self, alpha: float, tol: float, max_iter: int) -> SolverResult:
        """Minimise the objective until the relative duality gap is at most `tol`."""
        descent = self._descent or self._start_descent(self._evaluate_start(alpha)[0], alpha)
        descent.restart(self._first_loss, alpha)
        objectives, bounds = [descent.objective], [self._planes.compute_lower_bound(alpha)]
        uses_planes, trust_radius, self._binning_error = self._has_many_kinks, math.inf, None
        ascent = DualAscent(self._design, self._planes, alpha) if self._uses_dual_steps else None
        for n_iter in range(1, max_iter + 1):
            if not uses_planes:
                self._add_cutting_plane(*descent.search_along(descent.compute_direction()))
            elif ascent:
                is_slow = n_iter > 1 and not _is_gap_decreasing(objectives, bounds)
                self._take_dual_step(descent, ascent, needs_tangent=is_slow)
            else:
                max_length = trust_radius if _is_gap_decreasing(objectives, bounds) else math.inf
                self._take_plane_step(descent, alpha, max_length)
            self._path_length += descent.step_length
            trust_radius = _TRUST_RADIUS_FACTOR * descent.step_length or trust_radius
            objectives.append(descent.objective)
            bounds.append(max(bounds[-1], self._planes.compute_lower_bound(alpha)))
            uses_planes = self._should_use_planes(objectives, bounds, uses_planes)
            gap, should_stop = self._compute_gap(objectives[-1], bounds[-1], tol)

            if descent.loss is self._exact_loss:
                needs_exact_loss = False
                should_stop = should_stop or _is_stuck(objectives, bounds, _STUCK_WINDOW)
            elif should_stop or n_iter == max_iter:
                needs_exact_loss = self._certify
            else:
                needs_exact_loss = uses_planes and (
                    self._uses_dual_steps or self._are_bins_too_coarse(objectives, bounds)
                )
            if needs_exact_loss:
                descent.loss = self._exact_loss
                descent.point = Point.evaluate(self.point.w, self.point.scores, descent.loss)
                objectives[-1] = descent.objective
                gap, should_stop = self._compute_gap(objectives[-1], bounds[-1], tol)
            if should_stop:
                break
        return SolverResult(self.point.w, gap, gap <= tol, n_iter, objectives, bounds)

    def solve_roughly(self, alpha: float, tol: float, max_iter: int) -> tuple[Point, int]:
        """Return a start for another loss, and the number of iterations on all rows.

        A subsample's solution suffices if its loss on all rows is within `tol` of its own.
        """
        if self._has_warm_start and not self._descent:
            start, subsample_loss = self._evaluate_start(alpha)
            if start.loss <= (1 + tol) * subsample_loss:
                return start, 0
            self._start_descent(start, alpha)
        n_iter = self.solve(alpha, tol, max_iter).n_iter
        return self.point, n_iter

    def _start_descent(self, start: Point, alpha: float) -> Descent:
        self._descent = Descent(self._design, self._first_loss, start, alpha)
        self._add_cutting_plane(start, self._descent.loss_gradient)
        self._path_length = math.sqrt(start.squared_norm)
        return self._descent

    def _are_bins_too_coarse(self, objectives: list[float], bounds: list[float]) -> bool:
        """Return whether the gap is near the error of binning, or binned steps change nothing."""
        if self._binning_error is None:
            self._binning_error = (
                self._queries.compute_hinge(self.point.scores)[0] - self.point.loss
            )
        gap = objectives[-1] - bounds[-1]
        is_stuck = _is_stuck(objectives, bounds, _BINNED_STUCK_WINDOW)
        return is_stuck or gap < _MIN_GAP_PER_ERROR * self._binning_error

    def _take_plane_step(self, descent: Descent, alpha: float, max_length: float) -> None:
        """Search towards the minimiser of the cutting planes."""
        step = _PLANE_STEP_FRACTION * (self._planes.get_minimizer(alpha) - descent.point.w)
        if (length := math.sqrt(dot(step, step))) > max_length:
            step *= max_length / length
        self._add_cutting_plane(*descent.search_along(step))

    def _take_dual_step(self, descent: Descent, ascent: DualAscent, needs_tangent: bool) -> None:
        """Add an averaged plane. A tangent one costs another product, but ensures convergence."""
        trial, loss_gradient = ascent.take_step(descent.point), None
        if needs_tangent:
            loss_gradient = self._design.sum_weighted_rows(trial.row_weights)
            self._add_cutting_plane(trial, loss_gradient)
        descent.move_if_better(trial, loss_gradient)

    def _should_use_planes(
        self, objectives: list[float], bounds: list[float], used_planes: bool
    ) -> bool:
        """Return whether the next step should use the cutting planes instead of L-BFGS."""
        if used_planes and self._uses_dual_steps:
            return True
        decrease, previous_gap = objectives[-2] - objectives[-1], objectives[-2] - bounds[-2]
        is_decrease_small = decrease < self._stall_fraction * previous_gap
        # Near the optimum, L-BFGS raises the bound by shrinking the gradient, which is progress.
        is_bound_rising = not used_planes and _is_gap_decreasing(objectives, bounds)
        return is_decrease_small and not is_bound_rising

    def _evaluate_start(self, alpha: float) -> tuple[Point, float]:
        """Return w = 0, or for a large X a subsample's solution and its loss on the subsample."""
        n, d = self._design.shape
        if not self._has_warm_start:
            return Point.evaluate(np.zeros(d), np.zeros(n), self._first_loss), math.nan
        design = subsample.draw_subsample(self._design)
        solver = HingeSolver(design, certify=False)
        result = solver.solve(
            _SUBSAMPLE_ALPHA_FACTOR * alpha, _SUBSAMPLE_TOL, _SUBSAMPLE_ITERATIONS
        )
        w = design.unscale_weights(result.w)
        return Point.evaluate(
            w, self._design.compute_scores(w), self._first_loss
        ), solver.point.loss

    def _add_cutting_plane(self, point: Point, loss_gradient: FloatArray) -> None:
        """Store the plane that is tangent to the loss at `point`."""
        offset = point.loss - dot(point.row_weights, point.scores)
        self._planes.add_cutting_plane(loss_gradient, offset, point.row_weights)

    def _compute_gap(self, objective: float, bound: float, tol: float) -> tuple[float, bool]:
        """Return an upper bound on (objective − optimum) / optimum, and whether to stop."""
        if bound <= 0:
            return math.inf, False
        # Each step adds an error of about eps ‖step‖ ‖x‖ to every score. That counts when the
        # objective is nearly zero.
        drift = self._design.radius * self._path_length * self._queries.true_weight_norm
        summation_error = _ROUNDING_OPERATIONS + math.sqrt(self._design.shape[0])
        rounding = self._design.eps * (summation_error + _ROUNDING_PER_STEP * drift / bound)
        gap = max(objective / bound - 1, 0) + rounding
        # On noisy data or at a large alpha, even w = 0 has a small gap. So the gap must also be
        # small relative to the total decrease from w = 0.
        max_relative_decrease = self._queries.worst_loss / bound - 1
        return gap, gap <= max(tol * min(1, max_relative_decrease), 2 * rounding)


def _is_stuck(objectives: list[float], bounds: list[float], window: int) -> bool:
    """Return whether the last `window` iterations improved neither the objective nor the bound."""
    if len(bounds) <= window:
        return False
    return bounds[-1] == bounds[-1 - window] and objectives[-1] >= objectives[-1 - window]


def _is_gap_decreasing(objectives: list[float], bounds: list[float]) -> bool:
    """Return whether the last iteration reduced the duality gap appreciably."""
    return objectives[-1] - bounds[-1] < _GAP_DECREASE_RATIO * (objectives[-2] - bounds[-2])
