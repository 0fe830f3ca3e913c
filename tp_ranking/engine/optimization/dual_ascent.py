"""Raise the hinge's lower bound by projected gradient steps on the dual problem.

The dual variables are the row weights g of the planes' weighted mean. The bound's gradient in g is
the scores of the planes' minimiser. Its curvature is X Xᵀ / alpha, whose diagonal is about the
rows' variance / alpha. Each step

1. evaluates a *trial*, a fraction of the way from the best point to that minimiser;
2. moves g along the gradient;
3. projects g onto the permutohedron of the trial's most violating ranking, to get a valid plane.

The bundle then finds the best mean of all planes, which acts as momentum.
"""

from tp_ranking.engine.optimization.cutting_planes import CuttingPlaneBundle
from tp_ranking.engine.optimization.line_search import Point, compute_derivative
from tp_ranking.engine.permutohedron import find_closest_plane
from tp_ranking.engine.preprocessing.design_matrix import DesignMatrix
from tp_ranking.engine.vectors import dot

_STEP_SIZE_FACTOR = 2.0  # times the inverse of the curvature's diagonal
# The trial stays short of the minimiser, where scores tie and rounding would decide the ranking.
_MIN_FRACTION, _INITIAL_FRACTION, _MAX_FRACTION = 0.02, 0.5, 0.8
_MAX_FRACTION_RATIO = 3.0  # of the secant's estimate to the current fraction, and its inverse
_UPHILL_RATIO = 0.5  # replaces that ratio if the objective does not decrease towards the minimiser
_FRACTION_DAMPING = 0.5  # the exponent of the ratio


class DualAscent:
    """Adds planes to a bundle that stores their row weights. A step takes two products with X."""

    def __init__(self, design: DesignMatrix, planes: CuttingPlaneBundle, alpha: float) -> None:
        self._design, self._planes, self._alpha = design, planes, alpha
        self._fraction = _INITIAL_FRACTION
        training_set = design.training_set
        step_size = (
            _STEP_SIZE_FACTOR * alpha / (design.variance or 1.0) / training_set.repeats_per_sample
        )
        self._step_sizes = step_size * training_set.repeat_counts

    def take_step(self, best: Point) -> Point:
        """Add a plane. Return a trial between `best` and the planes' minimiser, with its hinge."""
        minimizer = self._planes.get_minimizer(self._alpha)
        direction = minimizer - best.w
        score_direction = self._design.compute_scores(minimizer) - best.scores
        w = best.w + self._fraction * direction
        scores = best.scores + self._fraction * score_direction

        # Take the gradient the same fraction again of the way from the trial to the minimiser. On
        # an ill-conditioned problem, the fraction is small, and this damps its oscillation.
        gradient = scores + self._fraction * (1 - self._fraction) * score_direction
        target = self._planes.get_mean_row_weights() + self._step_sizes * gradient
        queries = self._design.training_set.queries
        ranking = queries.solve_inference(scores)
        row_weights = queries.compute_violations(ranking)  # before the projection overwrites it
        projection = find_closest_plane(queries, ranking, target)
        self._planes.add_cutting_plane(
            self._design.sum_weighted_rows(projection), ranking.loss, projection
        )

        trial = Point(w, scores, ranking.loss + dot(row_weights, scores), row_weights, dot(w, w))
        self._adapt_fraction(
            compute_derivative(best, self._alpha, direction, score_direction),
            compute_derivative(trial, self._alpha, direction, score_direction),
        )
        return trial

    def _adapt_fraction(self, initial_derivative: float, trial_derivative: float) -> None:
        """Move the fraction towards the zero of the derivatives' secant, for the next step."""
        ratio = _UPHILL_RATIO
        if initial_derivative < min(trial_derivative, 0):
            ratio = initial_derivative / (initial_derivative - trial_derivative)
        ratio = min(max(ratio, 1 / _MAX_FRACTION_RATIO), _MAX_FRACTION_RATIO)
        fraction = self._fraction * ratio**_FRACTION_DAMPING
        self._fraction = min(max(fraction, _MIN_FRACTION), _MAX_FRACTION)
