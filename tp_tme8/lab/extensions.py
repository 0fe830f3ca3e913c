"""The experiments beyond the lab. They need the package's own classifiers."""

import numpy as np

from tp_common.i18n import _
from tp_common.progress import ProgressTracker
from tp_tme8.lab import stronger_models
from tp_tme8.lab.half_precision import HalfPrecisionGaussian
from tp_tme8.lab.learning_curves import compute_learning_curves
from tp_tme8.lab.results import ExperimentResult


def run_extensions(outcome: ExperimentResult, seed: int, track: ProgressTracker) -> None:
    """Add the float16 Gaussian, the two stronger models and the learning curves to `outcome`."""
    data = outcome.data
    if data.name == "usps":
        _fit_half_precision_gaussian(outcome)
    for run_part in track((_fit_converged_logistic, _fit_full_gaussian), _("Stronger models")):
        run_part(outcome, seed)
    outcome.learning = compute_learning_curves(
        data.x_train, outcome.y_train, data.x_test, outcome.y_test, seed, track
    )


def _fit_half_precision_gaussian(outcome: ExperimentResult) -> None:
    X, y = outcome.data.x_train, outcome.y_train
    model = HalfPrecisionGaussian(X, y)
    outcome.add_score("gaussian_float16", model.predict(X), model.predict(outcome.data.x_test))
    outcome.scores["logistic"] = outcome.scores.pop("logistic")  # list both Gaussians first
    is_constant = [np.ptp(X[y == label], axis=0) == 0 for label in model.classes]
    outcome.zero_variances["float64"] = int(np.sum(is_constant))
    outcome.zero_variances["float16"] = int(np.sum(model.variances == 0))


def _fit_converged_logistic(outcome: ExperimentResult, seed: int) -> None:
    X, X_test = outcome.data.x_train, outcome.data.x_test
    model, C = stronger_models.tune_logistic(X, outcome.y_train, seed)
    outcome.add_score("logistic_converged", model.predict(X), model.predict(X_test), C=C)


def _fit_full_gaussian(outcome: ExperimentResult, seed: int) -> None:
    X, X_test = stronger_models.reduce_dimension(outcome.data.x_train, outcome.data.x_test, seed)
    if fitted := stronger_models.tune_full_gaussian(X, outcome.y_train, seed):
        model, shrinkage = fitted
        predictions = model.predict(X), model.predict(X_test)
        outcome.add_score("gaussian_full", *predictions, shrinkage=shrinkage)
