"""The lab's operations, implemented by the package."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tp_common.arrays import Array
from tp_common.logistic.model import encode_one_hot
from tp_tme8 import rejection
from tp_tme8.ascent import run_ascent, step_size
from tp_tme8.ascent.history import AscentHistory
from tp_tme8.classifiers import GaussianClassifier


@dataclass(frozen=True)
class PackageAdapter:
    """Implements `LabAdapter` with the package's code, on one backend."""

    backend: str
    seed: int

    def fit_gaussian(self, X: Array, y: Array) -> tuple[Array, Callable[[Array], Array]]:
        model = GaussianClassifier(self.backend, var_smoothing=0).fit(X, y)
        return model.means_, lambda images: model.log_likelihood(images).T

    def generate(self, X: Array, y: Array, count: int) -> Array:
        model = GaussianClassifier(var_smoothing=0).fit(X, y)
        classes = model.classes_.repeat(count)
        source = model.to_layer() if self.backend == "keras" else model
        images = np.asarray(source.sample(classes, self.seed % 2**31))
        return images.reshape(-1, count, X.shape[1])

    def ascend(
        self, X: Array, targets: Array, step: float, max_iter: int, tol: float = 0
    ) -> AscentHistory:
        initial_weights = step_size.draw_initial_weights(
            len(targets), X.shape[1], step, np.random.default_rng(self.seed)
        )
        return run_ascent(X, targets, initial_weights, step, max_iter, tol, self.backend)

    def one_against_all(self, X: Array, y: Array, step: float, max_iter: int) -> AscentHistory:
        return self.ascend(X, encode_one_hot(y), step, max_iter)

    def reject(self, probabilities: Array, min_top: float, min_gap: float) -> Array:
        return rejection.reject(probabilities, min_top, min_gap)
