"""Figures for your own experiments in the ranking lab."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import ArrayLike
from sklearn import metrics

from tp_common.i18n import _
from tp_common.report.interactive import (
    create_axes,
    plot_curves,
    show_figure,
    show_images,
    show_weights,
    show_with_legend,
    use_lesson_language,
)
from tp_common.validation import validate_numbers
from tp_ranking.diagrams import draw_ranking

_MAX_BOXES = 20

__all__ = [
    "plot_curves",
    "plot_interleaving",
    "plot_precision_recall",
    "plot_roc",
    "show_images",
    "show_weights",
]


@use_lesson_language()
def plot_precision_recall(
    labels: ArrayLike, scores: Mapping[str, ArrayLike], title: str = ""
) -> None:
    """Plot a curve, and give its AP, for each model's scores. `labels` is 1 where relevant."""
    relevant = validate_numbers(labels, "labels") > 0
    axes = create_axes(title, _("Recall"), _("Precision"))
    for name, values in scores.items():
        values = validate_numbers(values, name, len(relevant))
        precision, recall, _thresholds = metrics.precision_recall_curve(relevant, values)
        ap = metrics.average_precision_score(relevant, values)
        axes.step(recall, precision, where="post", label=f"{name}, AP {ap:.3f}")
    axes.set(xlim=(0, 1.01), ylim=(0, 1.02))
    show_with_legend(axes)


@use_lesson_language()
def plot_interleaving(
    ranking: ArrayLike, labels: ArrayLike, scores: ArrayLike | None = None
) -> None:
    """Draw the first 20 documents of `ranking`, each with its index, its class and its score."""
    documents = np.asarray(ranking)[:_MAX_BOXES]
    relevant = validate_numbers(labels, "labels") > 0
    captions = [""] * len(documents)
    if scores is not None:
        values = validate_numbers(scores, "scores", len(relevant))
        captions = [f"{score:.2g}" for score in values[documents]]
    figure = plt.figure(figsize=(max(4, 0.5 * len(documents)), 1.8), layout="constrained")
    draw_ranking(
        figure.subplots(), relevant[documents].tolist(), list(map(str, documents)), captions
    )
    show_figure()


@use_lesson_language()
def plot_roc(labels: ArrayLike, scores: Mapping[str, ArrayLike], title: str = "") -> None:
    """Plot a ROC curve, and give the area under it, for each model's scores."""
    relevant = validate_numbers(labels, "labels") > 0
    axes = create_axes(title, _("False positive rate"), _("Recall"))
    for name, values in scores.items():
        values = validate_numbers(values, name, len(relevant))
        false_positive_rate, recall, _thresholds = metrics.roc_curve(relevant, values)
        area = metrics.auc(false_positive_rate, recall)
        axes.plot(false_positive_rate, recall, label=f"{name}, AUC {area:.3f}")
    show_with_legend(axes)
