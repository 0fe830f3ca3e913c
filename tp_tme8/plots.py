"""Figures for your own experiments in the USPS lab."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from tp_common.i18n import _
from tp_common.report import plotting
from tp_common.report.interactive import (
    create_axes,
    plot_curves,
    show_figure,
    show_images,
    show_weights,
    show_with_legend,
    use_lesson_language,
)

__all__ = ["plot_curves", "plot_rejection", "show_confusion", "show_images", "show_weights"]


@use_lesson_language()
def show_confusion(counts: ArrayLike, title: str = "") -> None:
    """Show a table in which counts[t, p] images of the class t were predicted as p."""
    table = np.asarray(counts).astype(int)
    axes = create_axes(title, _("Predicted class"), _("True class"))
    plotting.draw_count_matrix(
        axes, table, [str(label) for label in range(len(table))], plotting.BLUE
    )
    show_figure()


@use_lesson_language()
def plot_rejection(
    is_correct: ArrayLike, rules: Mapping[str, Sequence[ArrayLike]], title: str = ""
) -> None:
    """Plot the accuracy on the images that are kept, against the number rejected.

    `is_correct` says which predictions are correct. Each rule is a list of results of `reject`.
    """
    is_correct = np.asarray(is_correct, bool)
    axes = create_axes(title, _("Images rejected"), _("Accuracy on the others"))
    for name, rejection_masks in rules.items():
        accepted_masks = [
            ~np.asarray(rejected, bool) for rejected in rejection_masks if not np.all(rejected)
        ]
        axes.plot(
            [len(mask) - mask.sum() for mask in accepted_masks],
            [is_correct[mask].mean() for mask in accepted_masks],
            ".-",
            label=name,
        )
    show_with_legend(axes)
