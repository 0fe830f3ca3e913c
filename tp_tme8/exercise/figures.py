"""The lesson's figure."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse

from tp_common.i18n import N_, _
from tp_common.report.plotting import BLACK, BLUE, ORANGE

_CLASS_MEANS = {BLUE: (-1.5, -0.8), ORANGE: (1.5, 0.8)}
_DEVIATIONS = np.array([1.0, 0.7])
_POINTS_PER_CLASS = 40


def draw_two_models(figure: Figure) -> None:
    """Draw two classes of two-pixel images, with each class's density and with their boundary."""
    generative_axes, discriminative_axes = all_axes = figure.subplots(1, 2)
    rng = np.random.default_rng(0)
    for colour, mean in _CLASS_MEANS.items():
        points = rng.normal(mean, _DEVIATIONS, (_POINTS_PER_CLASS, 2))
        for axes in all_axes:
            axes.scatter(*points.T, s=8, color=colour)
        for radius in (1, 2):  # in standard deviations
            width, height = 2 * radius * _DEVIATIONS
            generative_axes.add_patch(Ellipse(mean, width, height, fill=False, color=colour))
    w = np.array(_CLASS_MEANS[ORANGE]) / _DEVIATIONS**2
    discriminative_axes.axline((0, 0), slope=-w[0] / w[1], color=BLACK)
    for axes in all_axes:
        axes.set(
            xlabel="pixel 1", ylabel="pixel 2", xlim=(-4, 4), ylim=(-3, 3), xticks=[], yticks=[]
        )
    generative_axes.set_title(_("Generative: a density per class"))
    discriminative_axes.set_title(_("Discriminative: a boundary"))


FIGURES = {"two_models": (draw_two_models, N_("A generative and a discriminative model"))}
