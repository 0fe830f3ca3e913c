"""The validation and the prediction methods that both classifiers share."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tp_common.arrays import Array
from tp_common.backend import resolve_backend
from tp_common.frames import convert_data_frame
from tp_common.validation import validate_weights


class BaseClassifier(ClassifierMixin, BaseEstimator, ABC):
    """Predicts from the scores, shape (rows, classes), that a subclass gives."""

    backend: str

    def predict(self, X: ArrayLike) -> Array:
        """Return the class with the highest score. Scores, unlike probabilities, never saturate."""
        best = self._compute_scores(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return a probability per class, shape (rows, classes). Each row sums to 1."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: ArrayLike) -> Array:
        """Return the logarithm of `predict_proba`."""
        return log_softmax(self._compute_scores(X), axis=1)

    @abstractmethod
    def _compute_scores(self, X: ArrayLike) -> Array:
        """Return a score per row and class, the highest being the prediction."""

    def _validate_training_set(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None, **checks: Any
    ) -> tuple[Array, Array, Array | None]:
        """Return X in float64, the class indices and the weights, without rows of weight 0.

        This also sets `classes_`.
        """
        resolve_backend(self.backend)
        X = convert_data_frame(X, allow_missing=False)
        images, labels = validate_data(self, X, y, dtype=np.float64, **checks)
        if labels.dtype.kind not in "biu":
            check_classification_targets(labels)
        weights = validate_weights(sample_weight, "sample_weight", len(labels))
        if weights is not None and not weights.all():
            images, labels, weights = (array[weights > 0] for array in (images, labels, weights))
        self.classes_ = np.unique(labels)
        return images, np.searchsorted(self.classes_, labels), weights

    def _validate_inputs(self, X: ArrayLike, **checks: Any) -> Array:
        """Return X in float64, after checking it against the training data."""
        check_is_fitted(self)
        X = convert_data_frame(X, allow_missing=False)
        return validate_data(self, X, dtype=np.float64, reset=False, **checks)

    def _uses_keras(self) -> bool:
        return resolve_backend(self.backend) == "keras"
