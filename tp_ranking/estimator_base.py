"""The training and scoring that `APRanker`, `APRankerCV` and `APClassifier` share."""

import math
import warnings
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from tp_common.arrays import Array, FloatArray
from tp_common.frames import convert_data_frame
from tp_common.validation import check_count, check_positive
from tp_ranking.engine.optimization.solver import Solver
from tp_ranking.engine.piecewise_linear import PiecewiseLinear, check_no_infinity
from tp_ranking.engine.preprocessing.design_matrix import DesignMatrix
from tp_ranking.engine.preprocessing.training_set import TrainingSet

LOSSES = ("hinge", "smooth", "ramp")
# NaN is allowed, and `check_no_infinity` gives the position of an infinity.
_X_CHECKS = {"accept_sparse": "csr", "dtype": ["float64", "float32"], "ensure_all_finite": False}


class LinearAPModel(BaseEstimator):
    """A weight per column, trained for Average Precision."""

    tol: float
    max_iter: int
    units: str

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickle, and migrate those of versions 0.1 to 0.3."""
        if state.get("units", "auto") == "auto":
            has_default_alpha = state.get("alpha") == "scale" or np.isscalar(state.get("alphas"))
            state["units"] = "robust" if has_default_alpha else "raw"
        if "coef_" in state and "outlier_bounds_" not in state:
            column_count = state["coef_"].size
            state["outlier_bounds_"] = np.full((2, column_count), [[-np.inf], [np.inf]])
            state["outlier_coef_"] = np.full((3, column_count), np.nan)
        if "coef_" in state:
            state.setdefault("outlier_slope_", np.zeros_like(state["outlier_bounds_"]))
        state.pop("_is_far", None)
        state.pop("_needs_float64", None)
        super().__setstate__(state)

    def _check_parameters(self, loss: str, losses: tuple[str, ...] = LOSSES) -> None:
        if loss not in losses:
            raise ValueError(f"loss must be one of {losses}, got {loss!r}")
        if self.units not in ("robust", "raw"):
            raise ValueError(f"units must be 'robust' or 'raw', got {self.units!r}")
        check_positive(self.tol, "tol")
        check_count(self.max_iter, "max_iter", minimum=1)

    def _validate_training_data(self, X: Any, y: Any) -> tuple[Any, Array]:
        X = convert_data_frame(X, allow_missing=True)
        X, y = validate_data(self, X, y, ensure_min_samples=2, **_X_CHECKS)
        if isinstance(X, np.ndarray) and min(X.strides) < 0:  # BLAS cannot multiply a reversed view
            X = np.ascontiguousarray(X)
        return X, y

    def _validate_inputs(self, X: Any) -> Any:
        check_is_fitted(self)
        X = convert_data_frame(X, allow_missing=True)
        return validate_data(self, X, reset=False, **_X_CHECKS)

    def _build_solver(self, training_set: TrainingSet, *, is_search: bool = False) -> Solver:
        if not training_set.queries.usable_count:
            relevant_count = np.count_nonzero(training_set.relevant)
            raise ValueError(
                "y must have a relevant and an irrelevant row of positive weight in at least one "
                f"query, got only one class in each ({relevant_count} of "
                f"{len(training_set.relevant)} rows are relevant)"
            )
        return Solver(
            DesignMatrix(training_set, robust=self.units == "robust"), is_search=is_search
        )

    def _fit_weights(self, solver: Solver, loss: str, alpha: float | str) -> None:
        """Solve for `loss` and `alpha`, and set the fitted attributes."""
        if alpha == "scale":
            alpha = solver.compute_default_alpha(loss)
        self.alpha_ = check_positive(alpha, "alpha, unless 'scale',")
        result = solver.solve(loss, self.alpha_, self.tol, self.max_iter)
        if not result.converged:
            advice = "Raise max_iter or alpha."
            if result.n_iter < self.max_iter:
                advice = (
                    f"tol={self.tol:g} is below the rounding error of X.dtype="
                    f"{solver.design.X.dtype}: use float64, or raise tol or alpha."
                )
            gap = "" if math.isnan(result.gap) else f", with a gap of {result.gap:.2g} > tol"
            message = f"stopped after {result.n_iter} iterations at alpha={self.alpha_:.3g}{gap}."
            warnings.warn(f"{message} {advice}", ConvergenceWarning, stacklevel=3)
        function = solver.design.build_function(result.w)
        self.coef_, self.outlier_bounds_, self.outlier_coef_, self.outlier_slope_ = function
        self.units_ = solver.design.get_scales()
        self.gap_ = result.gap
        self.n_iter_ = result.n_iter
        self.history_ = {"objective": result.objectives, "lower_bound": result.bounds}

    def _compute_scores(self, X: Any) -> FloatArray:
        """Return the score of each row of a validated X."""
        lines = self.coef_.ravel(), self.outlier_bounds_, self.outlier_coef_, self.outlier_slope_
        scores = PiecewiseLinear(*lines).compute_scores(X)
        if not np.isfinite(scores).all():
            check_no_infinity(X)
            if np.isnan(self.outlier_coef_).any():
                raise ValueError("X contains NaN, which a model of version 0.1 or 0.2 cannot score")
            row = np.isfinite(scores).argmin()
            raise ValueError(f"the score of row {row} of X overflows float64: rescale X")
        return scores

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags
