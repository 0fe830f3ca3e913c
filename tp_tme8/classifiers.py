"""Both models as scikit-learn estimators. Their fitted state is NumPy arrays on either backend."""

import warnings
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import assert_all_finite, check_random_state
from sklearn.utils.validation import check_is_fitted

from tp_common.arrays import Array
from tp_common.backend import resolve_backend
from tp_common.logistic import likelihood
from tp_common.logistic.model import compute_logits, encode_one_hot
from tp_common.logistic.solver import fit_lbfgs
from tp_common.validation import check_count, check_positive
from tp_tme8 import gaussian
from tp_tme8.ascent import run_ascent, step_size
from tp_tme8.ascent.history import AscentHistory
from tp_tme8.classifier_base import BaseClassifier
from tp_tme8.naive_bayes import GaussianParameters, fit_gaussians


class GaussianClassifier(BaseClassifier):
    """A Gaussian per column and class (naive Bayes), whose predictions do not depend on units.

    Parameters
    ----------
    backend : "numpy", "keras" or "auto"
    var_smoothing : "auto" or float
        "auto" gives each class its prior, and shrinks the class variances towards the pooled
        variance. A number gives the lab's model, which has no prior: that fraction of
        the largest variance is added to all, and a variance of exactly 0 counts as 1. The lab's own
        is 0.

    Attributes
    ----------
    classes_, class_log_prior_ : ndarray, shape (classes,)
    means_, variances_ : ndarray, shape (classes, pixels)
    pixel_range_ : ndarray, shape (2,)
        The darkest and brightest training pixels, to which samples are clipped.

    Examples
    --------
    >>> model = GaussianClassifier().fit([[0], [1], [4], [6]], ["a", "a", "b", "b"])
    >>> model.predict([[0.2], [5]]).tolist()
    ['a', 'b']
    """

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickle. Version 0.1 had uniform priors, and sampled from `variances_`."""
        if "means_" in state:
            class_count = len(state["classes_"])
            state.setdefault("class_log_prior_", np.full(class_count, -np.log(class_count)))
            state.setdefault("_true_variances", state["variances_"])
        super().__setstate__(state)

    def __init__(self, backend: str = "numpy", var_smoothing: float | str = "auto") -> None:
        self.backend = backend
        self.var_smoothing = var_smoothing

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Estimate each pixel's mean and variance by class. A row counts `sample_weight` times."""
        images, class_indices, weights = self._validate_training_set(
            X, y, sample_weight, ensure_all_finite=False
        )
        fitted = fit_gaussians(images, class_indices, self.var_smoothing, weights)
        self.means_, self.variances_ = fitted.means, fitted.variances
        self.pixel_range_, self._true_variances = fitted.pixel_range, fitted.sampling_variances
        self.class_log_prior_ = log_softmax(fitted.log_priors)
        return self

    def log_likelihood(self, X: ArrayLike) -> Array:
        """Return log p(x | class), shape (rows, classes)."""
        images = self._validate_inputs(X, ensure_all_finite=False)
        if self._uses_keras():
            layer = self._build_layer(log_priors=np.zeros(len(self.classes_)))
            scores = layer.compute_numpy_outputs(images)
        else:
            with np.errstate(invalid="ignore"):
                scores = gaussian.compute_log_densities(images, self.means_, self.variances_)
        assert_all_finite(scores, input_name="X")  # NaN in X shows here, which saves a pass over X
        return scores

    def _compute_scores(self, X: ArrayLike) -> Array:
        return self.log_likelihood(X) + self.class_log_prior_

    def sample(self, y: ArrayLike, random_state: Any = None) -> Array:
        """Draw one image for each label in `y`, shape (len(y), pixels)."""
        check_is_fitted(self)
        labels = np.atleast_1d(y)
        if not (known := np.isin(labels, self.classes_)).all():
            raise ValueError(f"{labels[~known][0]} is not among the classes {self.classes_}")
        k = np.searchsorted(self.classes_, labels)
        noise = check_random_state(random_state).standard_normal(self.means_[k].shape)
        return gaussian.transform_noise(
            self.means_[k], self._true_variances[k], noise, *self.pixel_range_
        )

    def to_layer(self) -> Any:
        """Return a `tp_tme8.layers.GaussianLayer` whose highest output is this model's class."""
        check_is_fitted(self)
        has_priors = self.var_smoothing == "auto"
        return self._build_layer(
            self.class_log_prior_ if has_priors else np.zeros(len(self.classes_))
        )

    def _build_layer(self, log_priors: Array) -> Any:
        from tp_tme8.layers import GaussianLayer

        parameters = GaussianParameters(
            self.means_, self.variances_, self.pixel_range_, log_priors, self._true_variances
        )
        return GaussianLayer.from_weights(parameters, var_smoothing=self.var_smoothing)


class LogisticClassifier(BaseClassifier):
    """Logistic regression. Two classes need one model, and more need one each.

    Parameters
    ----------
    solver : "softmax", "lbfgs" or "ascent"
        "softmax" converges to the minimum of ‖w‖² / (2 C) − log-likelihood, as scikit-learn's
        `LogisticRegression` does, and "lbfgs" does so for each class against the others. Both
        train in NumPy. "ascent" is the lab's: each class against the others, by fixed steps along
        the summed gradient, with no penalty.
    backend : "numpy", "keras" or "auto"
    step : float or None
        The ascent's step. By default it is fitted to X, which gives the lab's 5e-5 on USPS.
    C : float
        The inverse strength of the penalty, as in scikit-learn.
    max_iter : int or None
        By default 120 for "ascent" and 1,000 otherwise.
    tol : float or None
        A class stops when its objective changes by less than this fraction. By default 0 (never)
        for "ascent" and 1e-5 otherwise.
    random_state : int, RandomState or None
        Draws the ascent's small starting weights.

    Attributes
    ----------
    classes_ : ndarray, shape (classes,)
    coef_, intercept_ : ndarray, shapes (models, pixels) and (models,)
    likelihoods_ : list of ndarray
        Each model's log-likelihood, at the start and after each of its updates. Except for
        "ascent", the start predicts the class frequencies, or is a subsample's solution.
    n_iter_ : int
    solver_, step_ : str, and float or None
        The solver and the step used.

    Examples
    --------
    >>> model = LogisticClassifier().fit([[0], [1], [4], [6]], ["a", "a", "b", "b"])
    >>> model.predict([[0.2], [5]]).tolist()
    ['a', 'b']
    """

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickle. Version 0.1 had no `solver_`, and 0.2 accepted ``solver="auto"``."""
        if state["solver"] == "auto":
            state["solver"] = "softmax" if state["step"] is None else "ascent"
        if state["solver"] != "ascent":
            state["step"] = None  # earlier versions ignored it
        if "coef_" in state:
            state.setdefault("solver_", state["solver"])
        super().__setstate__(state)

    def __init__(
        self,
        solver: str = "softmax",
        backend: str = "numpy",
        step: float | None = None,
        C: float = 1.0,
        max_iter: int | None = None,
        tol: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.solver = solver
        self.backend = backend
        self.step = step
        self.C = C
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the weights of each class. A row counts `sample_weight` times."""
        solver, max_iter, tol = self._resolve_settings()
        images, class_indices, weights = self._validate_training_set(X, y, sample_weight)
        if len(self.classes_) < 2:
            raise ValueError("y holds one class only, and there must be at least two")
        targets = encode_one_hot(class_indices)
        self.solver_, self.step_ = solver, None
        train = self._fit_by_ascent if solver == "ascent" else self._fit_by_lbfgs
        warning = train(
            images, targets[1:] if len(targets) == 2 else targets, weights, max_iter, tol
        )
        self.n_iter_ = max(map(len, self.likelihoods_)) - 1
        if warning:
            warnings.warn(warning, ConvergenceWarning, stacklevel=2)
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        """Return the logits, shape (rows, classes), or (rows,) for the second of two classes."""
        images = self._validate_inputs(X)
        if self._uses_keras():
            z = self.to_layer().compute_numpy_outputs(images)
        else:
            z = compute_logits(images, self.coef_, self.intercept_).T
        return z[:, 0] if len(self.coef_) == 1 else z

    def predict_log_proba(self, X: ArrayLike) -> Array:
        """Return the logarithm of the softmax, or of the sigmoids scaled to sum to 1."""
        scores = self._compute_scores(X)
        return log_softmax(scores if self._is_softmax else -likelihood.softplus(-scores), axis=1)

    @property
    def _is_softmax(self) -> bool:
        """With two classes, the softmax is a sigmoid."""
        return self.solver_ == "softmax" and len(self.classes_) > 2

    def to_layer(self) -> Any:
        """Return the fitted model as a `tp_tme8.layers.LogisticLayer`."""
        from tp_tme8.layers import LogisticLayer

        check_is_fitted(self)
        return LogisticLayer.from_weights([self.coef_, self.intercept_])

    def _compute_scores(self, X: ArrayLike) -> Array:
        z = self.decision_function(X)
        return np.column_stack((-z, z)) if z.ndim == 1 else z

    def _resolve_settings(self) -> tuple[str, int, float]:
        """Check the settings; return the solver, max_iter and tol, with defaults filled in."""
        if self.solver not in (solvers := ("softmax", "lbfgs", "ascent")):
            raise ValueError(f"solver must be one of {solvers}, got {self.solver!r}")
        check_positive(self.C, "C")
        solver = self.solver
        if self.step is not None:
            check_positive(self.step, "step")
            if solver != "ascent":
                raise ValueError(f"step={self.step!r} needs solver='ascent', got solver={solver!r}")
        max_iter, tol = (step_size.LAB_ITERATIONS, 0.0) if solver == "ascent" else (1000, 1e-5)
        if self.max_iter is not None:
            max_iter = check_count(self.max_iter, "max_iter", minimum=1)
        if self.tol is not None:
            tol = check_positive(self.tol, "tol", zero_allowed=True)
        return solver, max_iter, tol

    def _fit_by_ascent(
        self, X: Array, targets: Array, weights: Array | None, max_iter: int, tol: float
    ) -> str | None:
        """Train by the lab's gradient ascent. Return a warning if it did not converge."""

        @cache
        def run_at_step(step: float) -> AscentHistory:
            rng = check_random_state(self.random_state)
            initial_weights = step_size.draw_initial_weights(len(targets), X.shape[1], step, rng)
            backend = resolve_backend(self.backend)
            return run_ascent(X, targets, initial_weights, step, max_iter, tol, backend, weights)

        step = self.step or step_size.find_default_step(
            X, lambda step: run_at_step(step).diverges, weights
        )
        self.step_, history = step, run_at_step(step)
        self.coef_, self.intercept_ = history.W, history.b
        self.likelihoods_ = [np.array(curve) for curve in history.curves]
        if history.diverges:
            return f"the ascent diverges at step={step:g}: lower it, or use solver='softmax'"
        if tol and not history.find_converged(tol).all():
            return f"the ascent did not converge in max_iter={max_iter}: raise max_iter"
        return None

    def _fit_by_lbfgs(
        self, X: Array, targets: Array, weights: Array | None, max_iter: int, tol: float
    ) -> str | None:
        """Train to convergence by L-BFGS. Return a warning if it did not converge."""
        solution = fit_lbfgs(
            X,
            targets,
            self.C,
            row_weights=weights,
            softmax=self._is_softmax,
            tol=tol,
            max_iter=max_iter,
        )
        self.coef_, self.intercept_ = solution.W, solution.b
        self.likelihoods_ = list(solution.likelihoods.T)
        if solution.converged:
            return None
        n_iter = len(solution.likelihoods) - 1
        fix = (
            "raise max_iter" if n_iter >= max_iter else "scale X, remove its outliers, or raise tol"
        )
        return f"no convergence in {n_iter} iterations: {fix}"
