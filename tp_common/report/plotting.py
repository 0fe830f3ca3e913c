"""Shared style and layout. Each figure has one panel, so that a page can reflow on a phone.

Figures are created without pyplot, so no display is needed. Margins are fixed, because automatic
layout renders each figure twice.
"""

import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.figure import Figure

from tp_common.arrays import Array
from tp_common.i18n import _

# Okabe and Ito's palette, which is distinguishable under common colour-vision deficiencies.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
SKY, PURPLE, GREY, BLACK = "#56B4E9", "#CC79A7", "#777777", "#000000"

_STYLE: Any = {
    "font.size": 10,
    "figure.dpi": 150,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.fontsize": 9,
    "legend.framealpha": 0.85,
    "legend.edgecolor": "none",
    "text.parse_math": False,  # file names may contain dollar signs
}
_FIGURE_SIZE = (4.4, 3.9)  # inches
_LABEL_HEIGHT = 0.3  # space above an image, relative to its height
MAX_LABELLED_CLASSES = 14  # with more, ticks and counts would overlap


@dataclass(frozen=True)
class ModelStyle:
    """The name, colour and line style of one model in every table and figure."""

    message: str
    colour: str
    linestyle: str = "-"

    @property
    def name(self) -> str:
        return _(self.message)

    def get_plot_options(self, suffix: str = "") -> dict[str, Any]:
        """Return the arguments of `Axes.plot`."""
        return {"label": self.name + suffix, "color": self.colour, "linestyle": self.linestyle}


@contextmanager
def use_style() -> Iterator[None]:
    """Within the block, use the project's matplotlib settings instead of the user's."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        yield


def create_panel(
    title: str, subtitle: str, x_label: str = "", y_label: str = "", figure: Figure | None = None
) -> tuple[Figure, Axes]:
    """Return a figure, which is new unless one is given, and its titled axes."""
    figure = figure or Figure()
    figure.set_size_inches(_FIGURE_SIZE)
    figure.text(0.02, 0.945, title, size=11, weight="bold")
    figure.text(0.02, 0.895, textwrap.fill(subtitle, 62).partition("\n")[0], size=9, color="#444")
    axes = figure.add_axes((0.17, 0.13, 0.79, 0.73), xlabel=x_label, ylabel=y_label)
    axes.locator_params(nbins=5)
    return figure, axes


def draw_image_grid(
    title: str,
    subtitle: str,
    images: Array,
    column_count: int,
    figure: Figure | None = None,
    label_height: float = 0.0,
    **imshow_options: Any,
) -> tuple[Figure, Axes]:
    """Draw flat square images in a grid. Tile (row, column) is centred on x = column, y = row."""
    side, row_count = math.isqrt(images.shape[1]), math.ceil(len(images) / column_count)
    top = 1 + math.ceil(label_height * side)
    height, width = top + side + 1, side + 2
    tiles = np.full((row_count * column_count, height, width), np.nan)
    tiles[: len(images), top:-1, 1:-1] = images.reshape(-1, side, side)
    grid = (
        tiles.reshape(row_count, column_count, height, width)
        .swapaxes(1, 2)
        .reshape(row_count * height, -1)
    )
    figure, axes = create_panel(title, subtitle, figure=figure)
    axes.set_position((0.11, 0.11, 0.85, 0.76))
    extent = (-0.5, column_count - 0.5, row_count - 0.5, -0.5)
    image_options = {"cmap": "gray_r", "aspect": height / width, **imshow_options}
    axes.imshow(grid, extent=extent, interpolation="nearest", **image_options)
    axes.set(xticks=[], yticks=[], frame_on=False)
    axes.tick_params(length=0)
    return figure, axes


def draw_labelled_images(
    title: str, subtitle: str, images: Array, labels: Sequence[Any], **options: Any
) -> tuple[Figure, Axes]:
    """Draw one image per label, with the label above it when there are several."""
    visible_labels = list(labels) if len(images) > 1 else []
    label_height = _LABEL_HEIGHT if visible_labels else 0.0
    column_count = math.ceil(math.sqrt(len(images) * (1 + label_height)))
    figure, axes = draw_image_grid(
        title, subtitle, images, column_count, label_height=label_height, **options
    )
    font_size = min(10.0, 50 / column_count)
    for i, label in enumerate(visible_labels):
        axes.text(
            i % column_count,
            i // column_count - 0.25,
            str(label)[:8],
            ha="center",
            va="bottom",
            size=font_size,
        )
    return figure, axes


def draw_weight_maps(
    title: str, subtitle: str, weights: Array, labels: Sequence[Any], figure: Figure | None = None
) -> Figure:
    """Draw each row of `weights` as an image, scaled to its own largest weight."""
    scaled = weights / np.maximum(np.abs(weights).max(axis=1, keepdims=True), 1e-300)
    image_options = {"cmap": "RdBu_r", "vmin": -1, "vmax": 1}
    figure, axes = draw_labelled_images(
        title, subtitle, scaled, labels, figure=figure, **image_options
    )
    axes.set_position((0.04, 0.17, 0.92, 0.70))
    colorbar_axes = figure.add_axes((0.2, 0.12, 0.6, 0.03))
    colorbar = figure.colorbar(
        axes.images[0], colorbar_axes, orientation="horizontal", ticks=[-1, 0, 1]
    )
    colorbar.set_label(_("Weight of the pixel / largest weight"), labelpad=1)
    return figure


def draw_count_matrix(axes: Axes, counts: Array, names: list[str], colour: str) -> None:
    """Draw a square table of counts, darker where they are higher."""
    colormap = LinearSegmentedColormap.from_list("counts", ["white", colour])
    axes.imshow(counts, cmap=colormap, norm=PowerNorm(0.5, 0, 1.6 * counts.max()), aspect="auto")
    if len(counts) <= MAX_LABELLED_CLASSES:
        axes.set_xticks(range(len(counts)), names)
        axes.set_yticks(range(len(counts)), names)
        for row, column in zip(*np.nonzero(counts), strict=True):
            axes.text(column, row, counts[row, column], ha="center", va="center", size=8)
