"""A classifier for one rare class, on the ranker's training."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, type_of_target

from tp_common.arrays import Array, BoolArray, FloatArray, IndexArray
from tp_common.validation import validate_weights
from tp_ranking.engine.jit import compile_lazily
from tp_ranking.engine.preprocessing.training_set import TrainingSet
from tp_ranking.engine.sorting import sort_rows
from tp_ranking.estimator_base import LinearAPModel


class APClassifier(ClassifierMixin, LinearAPModel):
    """A linear classifier of two classes, trained to rank the rarer one first.

    Its threshold is the one with the best F1 for that class on the training rows.

    Parameters
    ----------
    alpha, loss, tol, max_iter, units
        As in `APRanker`.
    pos_label : label or None
        The class whose Average Precision is optimised. By default it is the one with fewer rows,
        whatever their weights, and the second of `classes_` if they have as many.

    Attributes
    ----------
    classes_ : ndarray, shape (2,)
    pos_label_ : label
    coef_, intercept_ : ndarray, shapes (1, features) and (1,)
        As everywhere in scikit-learn, a decision above 0 stands for ``classes_[1]``.
    alpha_, units_, outlier_bounds_, outlier_coef_, outlier_slope_, gap_, n_iter_, history_
        As in `APRanker`.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3], [9]], ["ham", "ham", "ham", "ham", "spam"]
    >>> APClassifier().fit(X, y).predict([[1], [8]]).tolist()
    ['ham', 'spam']
    """

    def __init__(
        self,
        alpha: float | str = "scale",
        loss: str = "hinge",
        tol: float = 1e-3,
        max_iter: int = 1000,
        *,
        units: str = "robust",
        pos_label: Any = None,
    ) -> None:
        self.alpha = alpha
        self.loss = loss
        self.tol = tol
        self.max_iter = max_iter
        self.units = units
        self.pos_label = pos_label

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the ranking, then the threshold. A row counts `sample_weight` times."""
        self._check_parameters(self.loss)
        X, y = self._validate_training_data(X, y)
        if y.dtype.kind not in "biu":
            check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) > 2:
            raise ValueError(
                f"Only binary classification is supported, and y is {type_of_target(y)}. "
                "Use OneVsRestClassifier(APClassifier())."
            )
        class_indices = y != self.classes_[0]
        weights = validate_weights(sample_weight, "sample_weight", len(y))
        positive_index = self._find_positive_class(np.bincount(class_indices, minlength=2))
        training_set = TrainingSet(X, class_indices == positive_index, sample_weight=weights)
        self._fit_weights(self._build_solver(training_set), self.loss, self.alpha)

        row_weights = np.ones(len(y)) if weights is None else weights
        threshold = _find_f1_threshold(self._compute_scores(X), training_set.relevant, row_weights)
        sign = 1 if positive_index == 1 else -1
        self.pos_label_ = self.classes_[positive_index]
        self.coef_ = sign * self.coef_[None]
        self.outlier_coef_ *= sign
        self.outlier_slope_ *= sign
        self.intercept_ = np.array([-sign * threshold])
        return self

    def _find_positive_class(self, row_counts: Array) -> int:
        """Return the index in `classes_` of `pos_label`, or else of the rarer class."""
        if self.pos_label is None:
            return int(row_counts[1] <= row_counts[0])
        if self.pos_label not in self.classes_.tolist():
            raise ValueError(f"pos_label={self.pos_label!r} is not among {self.classes_.tolist()}")
        return self.classes_.tolist().index(self.pos_label)

    def decision_function(self, X: Any) -> Array:
        """Return a score per row, shape (rows,), which is above 0 for ``classes_[1]``."""
        return self._compute_scores(self._validate_inputs(X)) + self.intercept_

    def predict(self, X: Any) -> Array:
        """Return a class per row."""
        is_second = self.decision_function(X) > 0
        return self.classes_[is_second.astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _find_f1_threshold(scores: Array, relevant: BoolArray, row_weights: FloatArray) -> float:
    """Return the threshold, midway between two consecutive scores, that maximises F1."""
    rows, sorted_scores = sort_rows(scores)
    return _scan_thresholds(rows, sorted_scores, relevant, row_weights, row_weights[relevant].sum())


@compile_lazily()
def _scan_thresholds(
    rows: IndexArray,
    sorted_scores: FloatArray,
    relevant: BoolArray,
    row_weights: FloatArray,
    relevant_total: float,
) -> float:
    """Do the work of `_find_f1_threshold`. If all scores are equal, no row is above the result."""
    retrieved = hits = previous_score = 0.0
    best_f1, threshold = -1.0, sorted_scores[0] + 1
    for i in range(len(rows)):
        weight = row_weights[rows[i]]
        if weight > 0:
            f1 = 2 * hits / (retrieved + relevant_total)
            if retrieved > 0 and sorted_scores[i] < previous_score and f1 > best_f1:
                best_f1 = f1
                threshold = (previous_score + sorted_scores[i]) / 2
            previous_score = sorted_scores[i]
            retrieved += weight
            hits += weight * relevant[rows[i]]
    return threshold
