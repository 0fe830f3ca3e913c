"""The results of the USPS experiment, as plain data."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from tp_common.arrays import Array
from tp_common.datasets import Dataset
from tp_tme8.ascent.history import AscentHistory


@dataclass(frozen=True)
class Score:
    """One model's accuracies, its test predictions and its tuned hyperparameters."""

    train_accuracy: float
    test_accuracy: float
    predicted: Array
    settings: dict[str, float]


@dataclass(frozen=True)
class Rejection:
    """The number of test images that a rule rejects, and the accuracy on the others, if any."""

    rejected: int
    accuracy: float | None


@dataclass(frozen=True)
class LearningCurves:
    """The test accuracy of each model for each training-set size."""

    sizes: list[int]
    accuracies: dict[str, list[float]]


@dataclass
class ExperimentResult:
    """All results of a run. A class index is a position in `labels`, training classes first."""

    data: Dataset
    labels: list[Any]
    pair: tuple[int, int]
    step: float
    max_iter: int
    scores: dict[str, Score] = field(default_factory=dict)
    zero_variances: dict[str, int] = field(default_factory=dict)
    by_step: dict[float, AscentHistory] = field(default_factory=dict)
    rejection_curves: dict[str, list[Rejection]] = field(default_factory=dict)
    rejection_cases: dict[str, Rejection] = field(default_factory=dict)
    stopping_accuracy: dict[str, float] = field(default_factory=dict)
    means: Array = field(init=False)
    samples: Array = field(init=False)
    logistic: AscentHistory = field(init=False)
    stopped: AscentHistory = field(init=False)
    pair_model: AscentHistory = field(init=False)
    pair_accuracy: float | None = field(init=False)
    learning: LearningCurves | None = None

    @cached_property
    def y_train(self) -> Array:
        """The class index of each training image."""
        return self._encode_labels(self.data.y_train)

    @cached_property
    def y_test(self) -> Array:
        """The class index of each test image."""
        return self._encode_labels(self.data.y_test)

    def add_score(self, model: str, train: Array, test: Array, **settings: float) -> None:
        """Store the accuracies of `model`, given its predicted class indices on both splits."""
        train_accuracy = float(np.mean(train == self.y_train))
        test_accuracy = float(np.mean(test == self.y_test))
        self.scores[model] = Score(train_accuracy, test_accuracy, test, settings)

    def _encode_labels(self, labels: Array) -> Array:
        indices = {label: index for index, label in enumerate(self.labels)}
        return np.array([indices[label] for label in labels.tolist()])
