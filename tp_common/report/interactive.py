"""Figures for students' experiments, shown with pyplot."""

import itertools
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from tp_common.i18n import _, use_language
from tp_common.report import plotting

_MAX_IMAGES = 144
_FIGURE_DIRECTORY = "lesson_figures"
_figure_numbers = itertools.count(1)


def use_lesson_language() -> Any:
    """Return a decorator that selects the language of the exercise in the working directory."""
    return use_language(directory=Path())


def show_figure() -> None:
    """Show the current figure. If there is no display, save it under ``lesson_figures``."""
    has_no_display = plt.get_backend() == "agg" and "MPLBACKEND" not in os.environ
    if not has_no_display:
        plt.show()
        return
    path = Path(_FIGURE_DIRECTORY, f"figure_{next(_figure_numbers)}.png")
    path.parent.mkdir(exist_ok=True)
    plt.savefig(path)
    plt.close()
    print(_("Wrote {}").format(path))


def _validate_images(images: ArrayLike) -> Any:
    """Return `images` as rows of square images, or raise a ValueError."""
    rows = np.atleast_2d(np.asarray(images, float))
    rows = rows.reshape(len(rows), -1)
    if math.isqrt(rows.shape[1]) ** 2 != rows.shape[1] or not 0 < len(rows) <= _MAX_IMAGES:
        message = _("expected up to {count} square images, one per row, but got shape {shape}")
        raise ValueError(message.format(count=_MAX_IMAGES, shape=np.shape(images)))
    return rows


@use_lesson_language()
def show_images(images: ArrayLike, labels: Sequence[Any] = (), title: str = "") -> None:
    """Show each row of `images` as a square image, under its label."""
    plotting.draw_labelled_images(title, "", _validate_images(images), labels, figure=plt.figure())
    show_figure()


@use_lesson_language()
def show_weights(weights: ArrayLike, labels: Sequence[Any] = (), title: str = "") -> None:
    """Show one vector of weights, or one per row, as images: red above 0, blue below."""
    plotting.draw_weight_maps(title, "", _validate_images(weights), labels, figure=plt.figure())
    show_figure()


@use_lesson_language()
def plot_curves(
    curves: Mapping[Any, ArrayLike],
    x: str = "",
    y: str = "",
    title: str = "",
    scale: str = "linear",
) -> None:
    """Plot each list of values against its position. `scale`, such as "log", is the y axis's."""
    axes = create_axes(title, x or _("Updates"), y)
    axes.set_yscale(scale)
    for name, values in curves.items():
        axes.plot(np.ravel(values), label=str(name))
    show_with_legend(axes)


def create_axes(title: str, x: str, y: str) -> Axes:
    """Return the axes of a new pyplot figure, with the axis labels `x` and `y`."""
    return plotting.create_panel(title, "", x, y, figure=plt.figure())[1]


def show_with_legend(axes: Axes) -> None:
    """Add a legend to `axes`, and show the figure."""
    axes.legend()
    show_figure()
