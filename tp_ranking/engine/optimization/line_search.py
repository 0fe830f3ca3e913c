"""A line search on the scores. They are linear in w, so it never reads X."""

import math
from collections.abc import Callable
from typing import NamedTuple

from tp_common.arrays import FloatArray
from tp_ranking.engine.vectors import dot

_ARMIJO_C1 = 1e-4  # required fraction of the decrease that the initial derivative predicts
_WOLFE_C2 = 0.5  # the step is too short while the derivative exceeds this fraction of it
_STEP_GROWTH = 3.0  # factor for a step that is too short, until one is too long
_KINK_DAMPING = 0.9  # where two tangents meet, rankings can tie, and rounding would decide
_MIN_FRACTION, _MAX_FRACTION = 0.05, 0.9  # the range of a trial within its interval


class Loss(NamedTuple):
    """A function from scores to a value and its gradient, and how to search along it."""

    evaluate: Callable[[FloatArray], tuple[float, FloatArray]]
    max_trials: int  # per line search
    relative_error: float = 0.0  # of the value


class Point(NamedTuple):
    """A value of w, with its scores and loss. The loss's gradient in w is `row_weights` @ X."""

    w: FloatArray
    scores: FloatArray
    loss: float
    row_weights: FloatArray
    squared_norm: float

    @classmethod
    def evaluate(cls, w: FloatArray, scores: FloatArray, loss: Loss) -> "Point":
        """Return the point at `w`, whose `scores` are already computed."""
        return cls(w, scores, *loss.evaluate(scores), dot(w, w))

    def compute_objective(self, alpha: float) -> float:
        """Return alpha/2 ‖w‖² + the loss."""
        return alpha / 2 * self.squared_norm + self.loss


class _Trial(NamedTuple):
    """A step length, with the objective and its derivative along the line."""

    step: float
    objective: float
    derivative: float


def compute_derivative(
    point: Point, alpha: float, direction: FloatArray, score_direction: FloatArray
) -> float:
    """Return the objective's derivative along `direction`. `score_direction` is X @ direction."""
    return alpha * dot(point.w, direction) + dot(point.row_weights, score_direction)


def search_line(
    loss: Loss, alpha: float, start: Point, direction: FloatArray, score_direction: FloatArray
) -> Point:
    """Search for a step that meets the weak Wolfe conditions. `score_direction` is X @ direction.

    If none is found, return the longest step that meets Armijo's condition, or else the last trial.
    For an approximate loss, Armijo's condition is relaxed by `relative_error`, and the derivative
    must also decrease in magnitude (Hager and Zhang, SIAM J. Optim. 2005).
    """

    def measure_point(point: Point, step: float) -> _Trial:
        derivative = compute_derivative(point, alpha, direction, score_direction)
        return _Trial(step, point.compute_objective(alpha), derivative)

    low = initial = measure_point(start, 0.0)
    max_objective = initial.objective * (1 + loss.relative_error)
    max_derivative = -_WOLFE_C2 * initial.derivative if loss.relative_error else math.inf
    step, high, best_point = 1.0, None, None
    for _ in range(loss.max_trials if initial.derivative < 0 else 1):
        scores = start.scores + (score_direction if step == 1 else step * score_direction)
        point = Point.evaluate(start.w + step * direction, scores, loss)
        trial = measure_point(point, step)
        meets_armijo = trial.objective <= max_objective + _ARMIJO_C1 * step * initial.derivative
        if not meets_armijo or trial.derivative > max_derivative:
            high = trial
        elif trial.derivative < _WOLFE_C2 * initial.derivative:
            low, best_point = trial, point
        else:
            return point
        step = _interpolate_step(low, high) if high else _STEP_GROWTH * step
    return best_point or point


def _interpolate_step(low: _Trial, high: _Trial) -> float:
    """Return a step just before two tangents meet, or else where the derivative's secant is 0."""
    width = high.step - low.step
    mean_derivative = (high.objective - low.objective) / width
    fraction = 0.5
    if low.derivative < mean_derivative < high.derivative:
        fraction = (high.derivative - mean_derivative) / (high.derivative - low.derivative)
        fraction *= _KINK_DAMPING
    elif low.derivative < 0 < high.derivative:
        fraction = low.derivative / (low.derivative - high.derivative)
    return low.step + min(max(fraction, _MIN_FRACTION), _MAX_FRACTION) * width
