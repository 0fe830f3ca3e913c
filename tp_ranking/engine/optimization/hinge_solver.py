"""Minimise alpha/2 ‖w‖² plus the structured hinge, with a duality gap.

Every evaluation of the hinge gives a cutting plane, and the planes bound the optimum from below.
A solve runs the phases of its `Plan` in order, and stops as soon as the gap is small enough:

1. A warm start, from the solution on a subsample.
2. L-BFGS, while it makes progress. With many rows per column, the hinge is almost smooth. On one
   long list it runs on the binned hinge first, whose planes are valid for the exact one.
3. Dual ascent, which handles the kinks where rows of one class tie.
"""

import math
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from tp_common.arrays import FloatArray
from tp_ranking.engine.binned_hinge import compute_binned_hinge
from tp_ranking.engine.optimization import subsample
from tp_ranking.engine.optimization.cutting_planes import CuttingPlaneBundle
from tp_ranking.engine.optimization.descent import LBFGSState
from tp_ranking.engine.optimization.dual_ascent import DualAscent
from tp_ranking.engine.optimization.line_search import Loss, Point
from tp_ranking.engine.optimization.plan import Plan, choose_plan
from tp_ranking.engine.optimization.preconditioner import is_tall
from tp_ranking.engine.preprocessing.design_matrix import DesignMatrix
from tp_ranking.engine.vectors import dot

# A step that closes a smaller fraction of the gap has stalled. The more rows there are per column,
# the smoother the hinge is, and the longer L-BFGS outperforms dual ascent.
_STALL_FRACTION, _TALL_STALL_FRACTION = 0.004, 0.001
_GAP_DECREASE_RATIO = 0.9  # the gap is decreasing while successive values have a lower ratio
_NO_PROGRESS_WINDOW = 10  # iterations that change nothing, due to rounding
_MAX_TRIALS = 4  # per line search; at a kink, more trials do not help
_BINNED_ERROR = 1e-4  # typical, relative to the objective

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
    phases: list[str] = field(default_factory=list)  # the name of each iteration's


@dataclass
class _Run:
    """The settings and the progress of one solve. The lists of values begin with the start's."""

    alpha: float
    tol: float
    max_iter: int
    objectives: list[float]
    bounds: list[float]
    phases: list[str] = field(default_factory=list)
    gap: float = math.inf
    is_gap_small: bool = False

    @property
    def is_finished(self) -> bool:
        return self.is_gap_small or len(self.phases) == self.max_iter

    @property
    def is_gap_decreasing(self) -> bool:
        """Whether the last iteration reduced the duality gap appreciably."""
        previous_gap = self.objectives[-2] - self.bounds[-2]
        return self.objectives[-1] - self.bounds[-1] < _GAP_DECREASE_RATIO * previous_gap

    def has_stalled(self, fraction: float) -> bool:
        """Return whether the last step gained under `fraction` of the gap, and the bound little."""
        decrease = self.objectives[-2] - self.objectives[-1]
        previous_gap = self.objectives[-2] - self.bounds[-2]
        return decrease <= fraction * previous_gap and not self.is_gap_decreasing

    def has_no_progress(self, window: int) -> bool:
        """Return whether `window` iterations have improved neither the objective nor the bound."""
        if len(self.bounds) <= window or self.bounds[-1] > self.bounds[-1 - window]:
            return False
        return self.objectives[-1] >= self.objectives[-1 - window]


class HingeSolver:
    """Solves for successive values of alpha. Each solve keeps the last `point` and the planes.

    Unless `certify`, the gap may be measured on the binned hinge, which is faster.
    """

    _descent: LBFGSState

    def __init__(self, design: DesignMatrix, plan: Plan, *, certify: bool) -> None:
        self._design, self._plan, self._certify = design, plan, certify
        self._queries = design.training_set.queries
        self._planes = CuttingPlaneBundle(design.shape[1])
        if not is_tall(design):  # otherwise they are large, and dual ascent seldom runs
            self._planes.keep_row_weights(np.zeros(design.shape[0]))
        self._path_length = 0.0  # the length of the path along which the scores were updated
        self._has_started = False
        self._first_loss = self._exact_loss = Loss(self._queries.compute_hinge, _MAX_TRIALS)
        if plan.bin_count:
            binned_hinge = partial(compute_binned_hinge, self._queries, plan.bin_count)
            self._first_loss = Loss(binned_hinge, _MAX_TRIALS, _BINNED_ERROR)

    @property
    def point(self) -> Point:
        return self._descent.point

    def solve(self, alpha: float, tol: float, max_iter: int) -> SolverResult:
        """Minimise the objective until the relative duality gap is at most `tol`."""
        if not self._has_started:
            self._start_descent(self._find_start(alpha)[0], alpha)
        self._descent.restart(self._first_loss, alpha)
        bound = self._planes.compute_lower_bound(alpha)
        run = _Run(alpha, tol, max_iter, [self._descent.objective], [bound])

        if self._plan.bin_count:
            self._run_lbfgs(run, "binned L-BFGS")
            if self._certify or not run.is_finished:
                self._switch_to_exact_loss(run)
        if self._plan.uses_lbfgs:
            self._run_lbfgs(run, "L-BFGS")
        if not run.is_finished:
            self._run_dual_ascent(run)

        history = run.objectives, run.bounds, run.phases
        return SolverResult(self.point.w, run.gap, run.gap <= tol, len(run.phases), *history)

    def compute_warm_start(self, alpha: float, tol: float, max_iter: int) -> tuple[Point, int]:
        """Return a start for another loss, and the number of iterations on all rows.

        A subsample's solution suffices if its loss on all rows is within `tol` of its own.
        """
        if self._plan.has_warm_start and not self._has_started:
            start, subsample_loss = self._find_start(alpha)
            if start.loss <= (1 + tol) * subsample_loss:
                return start, 0
            self._start_descent(start, alpha)
        n_iter = self.solve(alpha, tol, max_iter).n_iter
        return self.point, n_iter

    def _find_start(self, alpha: float) -> tuple[Point, float]:
        """Return w = 0, or a subsample's solution with its loss on the subsample."""
        n, d = self._design.shape
        if not self._plan.has_warm_start:
            return Point.evaluate(np.zeros(d), np.zeros(n), self._first_loss), math.nan
        design = subsample.draw_subsample(self._design)
        plan = choose_plan(design)._replace(uses_row_space=False)
        solver = HingeSolver(design, plan, certify=False)
        solver.solve(_SUBSAMPLE_ALPHA_FACTOR * alpha, _SUBSAMPLE_TOL, _SUBSAMPLE_ITERATIONS)
        w = design.unscale_weights(solver.point.w)
        start = Point.evaluate(w, self._design.compute_scores(w), self._first_loss)
        return start, solver.point.loss

    def _start_descent(self, start: Point, alpha: float) -> None:
        self._descent = LBFGSState(self._design, self._first_loss, start, alpha)
        self._add_cutting_plane(start, self._descent.loss_gradient)
        self._path_length = math.sqrt(start.squared_norm)
        self._has_started = True

    def _run_lbfgs(self, run: _Run, phase: str) -> None:
        """Take L-BFGS steps until one stalls."""
        stall_fraction = _TALL_STALL_FRACTION if is_tall(self._design) else _STALL_FRACTION
        while not run.is_finished:
            direction = self._descent.compute_direction()
            self._add_cutting_plane(*self._descent.search_along(direction))
            self._record_iteration(run, phase)
            if run.has_stalled(stall_fraction):
                return

    def _switch_to_exact_loss(self, run: _Run) -> None:
        """Evaluate the current point again, without bins."""
        self._descent.loss = self._exact_loss
        self._descent.point = Point.evaluate(self.point.w, self.point.scores, self._exact_loss)
        run.objectives[-1] = self._descent.objective
        self._update_gap(run)

    def _run_dual_ascent(self, run: _Run) -> None:
        """Add averaged planes, until the gap is small or rounding prevents any progress."""
        self._planes.keep_row_weights(self.point.row_weights)
        ascent = DualAscent(self._design, self._planes, run.alpha)
        while not run.is_finished and not run.has_no_progress(_NO_PROGRESS_WINDOW):
            trial, loss_gradient = ascent.take_step(self.point), None
            if run.phases and not run.is_gap_decreasing:
                # A tangent plane costs another product, but ensures convergence.
                loss_gradient = self._design.sum_weighted_rows(trial.row_weights)
                self._add_cutting_plane(trial, loss_gradient)
            self._descent.move_if_better(trial, loss_gradient)
            self._record_iteration(run, "dual ascent")

    def _record_iteration(self, run: _Run, phase: str) -> None:
        self._path_length += self._descent.step_length
        run.phases.append(phase)
        run.objectives.append(self._descent.objective)
        run.bounds.append(max(run.bounds[-1], self._planes.compute_lower_bound(run.alpha)))
        self._update_gap(run)

    def _add_cutting_plane(self, point: Point, loss_gradient: FloatArray) -> None:
        """Store the plane that is tangent to the loss at `point`."""
        offset = point.loss - dot(point.row_weights, point.scores)
        self._planes.add_cutting_plane(loss_gradient, offset, point.row_weights)

    def _update_gap(self, run: _Run) -> None:
        """Set `run.gap`, an upper bound on (objective − optimum) / optimum, and `is_gap_small`."""
        objective, bound = run.objectives[-1], run.bounds[-1]
        if bound <= 0:
            return
        # Each step adds an error of about eps ‖step‖ ‖x‖ to every score. That counts when the
        # objective is nearly zero.
        drift = self._design.radius * self._path_length * self._queries.true_weight_norm
        summation_error = _ROUNDING_OPERATIONS + math.sqrt(self._design.shape[0])
        rounding = self._design.eps * (summation_error + _ROUNDING_PER_STEP * drift / bound)
        run.gap = max(objective / bound - 1, 0) + rounding
        # On noisy data or at a large alpha, even w = 0 has a small gap. So the gap must also be
        # small relative to the total decrease from w = 0.
        max_relative_decrease = self._queries.hinge_at_zero / bound - 1
        max_gap = run.tol * min(1, max_relative_decrease)
        run.is_gap_small = run.gap <= max(max_gap, 2 * rounding)
