"""The experiments beyond the lab. They need the package's own classifiers."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from joblib.externals.loky import ProcessPoolExecutor

from tp_common.i18n import _
from tp_common.progress import ProgressTracker, track_silently
from tp_tme8.lab import tuned_models
from tp_tme8.lab.half_precision import HalfPrecisionGaussian
from tp_tme8.lab.learning_curves import compute_learning_curves
from tp_tme8.lab.results import ExperimentResult, LearningCurves, Score

_IDLE_SECONDS = 60  # after which the process ends, in case its parent was killed
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@contextmanager
def add_extensions(
    outcome: ExperimentResult, seed: int, track: ProgressTracker, in_background: bool
) -> Iterator[None]:
    """Add the extensions to `outcome` after the block, or compute them in a process during it."""
    empty = ExperimentResult(
        outcome.data, outcome.labels, outcome.pair, outcome.step, outcome.max_iter
    )
    if in_background:
        executor = ProcessPoolExecutor(
            1, timeout=_IDLE_SECONDS, initializer=_ignore_sigint, env=_ONE_THREAD
        )
        try:
            future = executor.submit(_run_extensions, empty, seed, track_silently)
            yield
            scores, outcome.zero_variances, outcome.learning = future.result()
        finally:
            executor.shutdown(kill_workers=True)
    else:
        yield
        scores, outcome.zero_variances, outcome.learning = _run_extensions(empty, seed, track)
    scores = outcome.scores | scores
    gaussians = [name for name in ("gaussian", "gaussian_float16") if name in scores]
    outcome.scores = {name: scores[name] for name in (*gaussians, *scores)}


def _ignore_sigint() -> None:
    """Leave Ctrl-C to the parent process, which ends this one."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _run_extensions(
    outcome: ExperimentResult, seed: int, track: ProgressTracker
) -> tuple[dict[str, Score], dict[str, int], LearningCurves]:
    """Fit the float16 Gaussian and the two tuned models, and compute the learning curves."""
    data = outcome.data
    if data.name == "usps":
        _fit_half_precision_gaussian(outcome)
    for run_part in track((_fit_converged_logistic, _fit_full_gaussian), _("Stronger models")):
        run_part(outcome, seed)
    learning_curves = compute_learning_curves(
        data.x_train, outcome.y_train, data.x_test, outcome.y_test, seed, track
    )
    return outcome.scores, outcome.zero_variances, learning_curves


def _fit_half_precision_gaussian(outcome: ExperimentResult) -> None:
    X, y = outcome.data.x_train, outcome.y_train
    model = HalfPrecisionGaussian(X, y)
    outcome.add_score("gaussian_float16", model.predict(X), model.predict(outcome.data.x_test))
    is_constant = [np.ptp(X[y == label], axis=0) == 0 for label in model.classes]
    outcome.zero_variances["float64"] = int(np.sum(is_constant))
    outcome.zero_variances["float16"] = int(np.sum(model.variances == 0))


def _fit_converged_logistic(outcome: ExperimentResult, seed: int) -> None:
    X, X_test = outcome.data.x_train, outcome.data.x_test
    model, C = tuned_models.tune_logistic(X, outcome.y_train, seed)
    outcome.add_score("logistic_converged", model.predict(X), model.predict(X_test), C=C)


def _fit_full_gaussian(outcome: ExperimentResult, seed: int) -> None:
    X, X_test = tuned_models.reduce_dimension(outcome.data.x_train, outcome.data.x_test, seed)
    if fitted := tuned_models.tune_full_gaussian(X, outcome.y_train, seed):
        model, shrinkage = fitted
        predictions = model.predict(X), model.predict(X_test)
        outcome.add_score("gaussian_full", *predictions, shrinkage=shrinkage)
