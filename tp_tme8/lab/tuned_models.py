"""A stronger model of each kind: a converged logistic regression, and full covariances.

Classes are numbered from 0. Settings are chosen on a held-out quarter of the training images.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from threadpoolctl import threadpool_limits

from tp_common.arrays import Array
from tp_common.logistic.model import encode_one_hot
from tp_common.logistic.tuning import draw_stratified_positions, select_best_C
from tp_tme8.classifiers import LogisticClassifier

MAX_FULL_PIXELS, COMPONENT_COUNT = 256, 100
_C_GRID = (0.01, 0.1, 1.0, 10.0)
_SHRINKAGES = (0.1, 0.2, 0.4, 0.6, 0.8)
_UNTUNED_SHRINKAGE = 0.2  # for classes too small to spare an image


def _select_held_out(y: Array, seed: int) -> Array:
    """Mark every fourth image of each class, so a class of three or fewer keeps them all."""
    return draw_stratified_positions(y, np.random.default_rng(seed)) % 4 == 3


def _compute_accuracy(targets: Array, logits: Array) -> float:
    """Return the fraction of columns whose highest logit is at their target class."""
    return float(np.mean(logits.argmax(axis=0) == targets.argmax(axis=0)))


def tune_logistic(X: Array, y: Array, seed: int) -> tuple[LogisticClassifier, float]:
    """Return the L2 logistic regression with the best held-out accuracy, and its C."""
    is_held_out = _select_held_out(y, seed)
    C = 1.0
    if is_held_out.any():
        C = select_best_C(
            X.astype(np.float32), encode_one_hot(y), is_held_out[None], _C_GRID, _compute_accuracy
        )
    return LogisticClassifier("lbfgs", C=C).fit(X, y), C


@dataclass(frozen=True)
class FullGaussian:
    """A Gaussian per class. Each covariance is stored as its eigenvectors and eigenvalues."""

    classes: Array
    counts: Array
    means: Array
    variances: Array
    axes: Array

    @classmethod
    def fit(cls, X: Array, y: Array) -> Self:
        """Estimate each class's mean and covariance."""
        classes, counts = np.unique(y, return_counts=True)
        groups = [X[y == k] for k in classes]
        means = np.array([images.mean(axis=0) for images in groups])
        with threadpool_limits(1):  # on matrices this small, threads only wait for each other
            covariances = [np.atleast_2d(np.cov(images.T, bias=True)) for images in groups]
            variances, axes = np.linalg.eigh(covariances)
        return cls(classes, counts, means, variances, axes)

    def shrink(self, shrinkage: float) -> Self:
        """Shrink every covariance towards one multiple of the identity. Eigenvectors are kept."""
        variances = (1 - shrinkage) * self.variances + shrinkage * self.variances.mean()
        return replace(self, variances=variances)

    def predict(self, X: Array) -> Array:
        """Return the class with the highest log p(class) + log p(x | class)."""
        scores = []
        for k, variances in enumerate(self.variances):
            along_axes = (X - self.means[k]) @ self.axes[k]
            distances = along_axes**2 @ (1 / variances)
            scores.append(np.log(self.counts[k]) - (distances + np.log(variances).sum()) / 2)
        return self.classes[np.argmax(scores, axis=0)]


def reduce_dimension(X: Array, X_test: Array, seed: int) -> tuple[Array, Array]:
    """Project large images on their principal components, so that a covariance can be estimated."""
    if X.shape[1] <= MAX_FULL_PIXELS:
        return X, X_test
    from sklearn.decomposition import PCA

    components = PCA(min(COMPONENT_COUNT, len(X)), random_state=seed).fit(X)
    return components.transform(X), components.transform(X_test)


def tune_full_gaussian(X: Array, y: Array, seed: int) -> tuple[FullGaussian, float] | None:
    """Return the full-covariance Gaussian with the best held-out accuracy, and its shrinkage.

    A class whose images are all alike has no covariance and is never predicted. If that leaves
    fewer than two classes, the result is None.
    """
    is_held_out = _select_held_out(y, seed)
    varying_classes = [k for k in np.unique(y) if np.ptp(X[(y == k) & ~is_held_out], axis=0).any()]
    if len(varying_classes) < 2:
        return None
    is_included = np.isin(y, varying_classes)
    best_shrinkage = _UNTUNED_SHRINKAGE
    if is_held_out.any():
        model = FullGaussian.fit(X[is_included & ~is_held_out], y[is_included & ~is_held_out])
        correct_counts = {
            s: np.sum(model.shrink(s).predict(X[is_held_out]) == y[is_held_out])
            for s in _SHRINKAGES
        }
        best_shrinkage = max(_SHRINKAGES, key=lambda shrinkage: correct_counts[shrinkage])
    return FullGaussian.fit(X[is_included], y[is_included]).shrink(best_shrinkage), best_shrinkage
