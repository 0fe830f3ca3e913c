"""Draw a ranking as a row of boxes."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.patches import Patch, Rectangle

from tp_common.i18n import _
from tp_common.report.plotting import BLUE

_NEGATIVE_COLOUR = "#dddddd"
_BOX_SIZE = 0.86  # of the distance between two boxes


def draw_ranking(
    axes: Axes, ranked_labels: Sequence[int], names: Sequence[str], captions: Sequence[str]
) -> None:
    """Draw one box per document from first to last, with its name inside and a caption below."""
    for position, (label, name, caption) in enumerate(
        zip(ranked_labels, names, captions, strict=True)
    ):
        corner = position - _BOX_SIZE / 2, -_BOX_SIZE / 2
        axes.add_patch(
            Rectangle(corner, _BOX_SIZE, _BOX_SIZE, color=BLUE if label else _NEGATIVE_COLOUR)
        )
        axes.text(position, 0, name, ha="center", va="center", color="white" if label else "black")
        axes.text(position, -0.6, caption, ha="center", va="top", size=9)
    axes.set(xlim=(-0.5, len(names) - 0.5), ylim=(-1.2, 1.2), aspect="equal")
    axes.set_axis_off()
    handles = [
        Patch(color=BLUE, label=_("positive")),
        Patch(color=_NEGATIVE_COLOUR, label=_("negative")),
    ]
    axes.legend(handles=handles, loc="upper center", ncols=2, frameon=False, borderpad=0)
