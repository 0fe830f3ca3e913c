"""Accuracy against the size of the training set, for classes numbered from 0."""

import warnings

import numpy as np

from tp_common.arrays import Array
from tp_common.i18n import _
from tp_common.logistic.tuning import draw_stratified_positions
from tp_common.progress import ProgressTracker
from tp_tme8.classifiers import GaussianClassifier, LogisticClassifier
from tp_tme8.lab.results import LearningCurves

SMOOTHING, REPEAT_COUNT = 0.1, 3


def compute_learning_curves(
    X: Array, y: Array, X_test: Array, y_test: Array, seed: int, track: ProgressTracker
) -> LearningCurves:
    """Return test accuracies on growing training samples, as in Ng and Jordan (NIPS 2001)."""
    models = {
        "gaussian": GaussianClassifier(var_smoothing=0),
        "gaussian_smoothed": GaussianClassifier(var_smoothing=SMOOTHING),
        "logistic_converged": LogisticClassifier("lbfgs", tol=1e-3),
    }
    rng, max_class_size = np.random.default_rng(seed), int(np.bincount(y).max())
    shuffles = [draw_stratified_positions(y, rng) for _repeat in range(REPEAT_COUNT)]
    class_sizes = [2 * 3**i for i in range(20) if 4 * 3**i <= max_class_size] + [max_class_size]
    curves = LearningCurves([], {name: [] for name in models})
    for count in track(class_sizes, _("Accuracy against training-set size")):
        subsets = [
            positions < count
            for positions in (shuffles if count < min(max_class_size, 100) else shuffles[:1])
        ]
        curves.sizes.append(int(subsets[0].sum()))
        for name, model in models.items():
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # the smallest samples are too small on purpose
                predictions = [model.fit(X[rows], y[rows]).predict(X_test) for rows in subsets]
            curves.accuracies[name].append(float(np.mean(np.equal(predictions, y_test))))
    return curves
