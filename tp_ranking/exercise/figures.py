"""The lesson's figures. Their values are constants, which the tests derive from the solutions."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from tp_common.i18n import N_, _
from tp_common.report.plotting import BLUE, ORANGE
from tp_ranking.diagrams import draw_ranking

RANKED_LABELS = [1, 0, 1, 1, 0, 0]
PRECISIONS = [(1, 1), (2, 3), (3, 4)]  # at each positive, as (numerator, denominator)
ALPHAS = [3, 1, 1, 1, -3, -3]
POSITIVE_SCORES, NEGATIVE_SCORES = [1.3, 0.5, 0.2], [0.4, 0.3, -0.3]
GAINS = [[0.183, 0.217, 0.128, 0], [-0.083, 0.083, 0.072, 0], [-0.55, -0.222, -0.078, 0]]
INTERLEAVING = ["s1", "t1", "t2", "s2", "s3", "t3"]
_POSITIONS = [str(position) for position in range(1, len(RANKED_LABELS) + 1)]


def draw_ap_area(figure: Figure) -> None:
    """Draw a ranking, and its AP as the area of one rectangle per positive."""
    ranking_axes, area_axes = figure.subplots(1, 2)
    fractions = [f"{hits}/{position}" for hits, position in PRECISIONS]
    remaining_fractions = iter(fractions)
    captions = [next(remaining_fractions) if label else "" for label in RANKED_LABELS]
    draw_ranking(ranking_axes, RANKED_LABELS, _POSITIONS, captions)
    ranking_axes.set_title(_("The precision at each positive"))
    heights = [hits / position for hits, position in PRECISIONS]
    width = 1 / len(heights)
    bars = area_axes.bar(
        np.arange(len(heights)) * width, heights, width, align="edge", color=BLUE, edgecolor="white"
    )
    area_axes.bar_label(bars, fractions, label_type="center", color="white")
    area_axes.set(xlabel=_("Recall"), ylabel=_("Precision"), xlim=(0, 1), ylim=(0, 1))
    area_axes.set_title(f"AP = {np.mean(heights):.3f}")


def draw_alphas(figure: Figure) -> None:
    """Draw a ranking with the weight of each document."""
    axes = figure.subplots()
    draw_ranking(axes, RANKED_LABELS, _POSITIONS, [f"$\\alpha = {alpha:+d}$" for alpha in ALPHAS])


def draw_gain_table(figure: Figure) -> None:
    """Draw the gain of each negative in each slot, beside the ranking that results."""
    table_axes, ranking_axes = figure.subplots(1, 2)
    for row, gains in enumerate(GAINS):
        table_axes.add_patch(
            Rectangle((float(np.argmax(gains)) - 0.5, row - 0.5), 1, 1, color=ORANGE)
        )
        for column, gain in enumerate(gains):
            table_axes.text(column, row, f"{gain:.3f}", ha="center", va="center")
    table_axes.set(xlim=(-0.5, 3.5), ylim=(2.5, -0.5), title="$\\delta_j(i)$")
    table_axes.set(xlabel=_("Slot i"), ylabel=_("Negative j"))
    table_axes.set_xticks(range(4), ["1", "2", "3", "4"])
    table_axes.set_yticks(range(3), ["1", "2", "3"])

    scores = {"s": POSITIVE_SCORES, "t": NEGATIVE_SCORES}
    labels = [int(name[0] == "s") for name in INTERLEAVING]
    captions = [str(scores[name[0]][int(name[1]) - 1]) for name in INTERLEAVING]
    draw_ranking(
        ranking_axes, labels, [f"${name[0]}_{name[1]}$" for name in INTERLEAVING], captions
    )
    ranking_axes.set_title(_("The most violating ranking"))


FIGURES = {  # the drawing function and the description of each figure
    "ap_area": (draw_ap_area, N_("The AP of a ranking, as an area")),
    "alphas": (draw_alphas, N_("The weight alpha of each document in a ranking")),
    "gain_table": (draw_gain_table, N_("A table of gains, and the ranking that it yields")),
}
