"""Find the gaps of one column, and choose the two that bound its main segment.

A *gap* is an interval between two consecutive values that is at least 9 times as wide as the
*cluster* next to it, so that it multiplies the distance from the cluster's far end by 10. A cluster
is either of these:

- the nearest half of the column's distinct values, among which a code counts once;
- all the values on one side, if they hold half of the rows that differ from the mode.
"""

from typing import NamedTuple

import numpy as np

from tp_common.arrays import FloatArray, IndexArray
from tp_ranking.engine.jit import compile_lazily

GAP_RATIO = 9.0
CLUSTER_FRACTION = 0.5
MIN_CLUSTER_ROWS = 10  # that differ from the cluster's mode; fewer do not determine a width
_CODE_RATIO = 500.0  # unless the gap is this many times as wide, and leads to a repeated value
# In a column that is nearly all zeros, such as a word's, a few values can be close by chance.
MOSTLY_ZERO_FRACTION = 0.9
MIN_WIDTH_PER_VALUE = 10.0  # so a cluster there counts as this many times as wide as its edge value


class Gaps(NamedTuple):
    """For each gap, the index of the value below it, and the width of the cluster next to it."""

    indices: IndexArray
    cluster_widths: FloatArray


def find_gaps(values: FloatArray, counts: FloatArray) -> Gaps:
    """Return the gaps between ascending distinct `values`, which occur in `counts` rows.

    The part that varies in the most rows is searched again, so that a code hides no other gap.
    """
    widths, start, end = np.full(len(values), np.inf), 0, len(values)
    while True:
        part_values, part_counts = values[start:end], counts[start:end]
        zero_count = part_counts[part_values == 0].sum()
        is_mostly_zero = zero_count >= MOSTLY_ZERO_FRACTION * part_counts.sum()
        settings = (CLUSTER_FRACTION, CLUSTER_FRACTION), MIN_CLUSTER_ROWS, is_mostly_zero
        if not measure_clusters(part_values, part_counts, *settings, widths[start:end]):
            indices = np.flatnonzero(widths < np.inf)
            return Gaps(indices, widths[indices])
        starts = np.r_[0, np.flatnonzero(widths[start : end - 1] < np.inf) + 1]
        largest = _count_varying_rows(part_counts, starts).argmax()
        start, end = start + np.r_[starts, end - start][largest : largest + 2]


def _count_varying_rows(counts: FloatArray, starts: IndexArray) -> FloatArray:
    """Return, for each part of `counts`, the number of rows that differ from the part's mode."""
    return np.add.reduceat(counts, starts) - np.maximum.reduceat(counts, starts)


@compile_lazily()
def measure_clusters(
    values: FloatArray,
    counts: FloatArray,
    cluster_fractions: tuple[float, float],
    min_cluster_rows: int,
    is_mostly_zero: bool,
    widths: FloatArray,
) -> bool:
    """Set `widths[i]` to the cluster's width if a gap follows `values[i]`, and else to infinity.

    Return whether there is a gap. `cluster_fractions` are those of the values and of the rows.
    """
    last, total_rows, mode_rows = len(values) - 1, 0.0, 0.0
    for i in range(last + 1):
        total_rows += counts[i]
        mode_rows = max(mode_rows, counts[i])
    window = max(int(cluster_fractions[0] * last), 1)
    min_side_rows = cluster_fractions[1] * (total_rows - mode_rows)

    widths[:last], has_gap = np.inf, False
    for first, step in ((0, 1), (last, -1)):  # the clusters below a gap, then those above
        side_rows = side_mode_rows = counts[first]
        for position in range(1, last):
            edge = first + step * position
            side_rows += counts[edge]
            side_mode_rows = max(side_mode_rows, counts[edge])
            varying_rows = side_rows - side_mode_rows
            if position < window and varying_rows < min_side_rows:
                continue
            spacing = abs(values[edge + step] - values[edge])
            width = abs(values[edge] - values[edge - step * min(position, window)])
            is_code = spacing >= _CODE_RATIO * width and counts[edge + step] > 1
            width = max(width, MIN_WIDTH_PER_VALUE * abs(values[edge]) * is_mostly_zero)
            if spacing >= GAP_RATIO * width and (varying_rows >= min_cluster_rows or is_code):
                below = min(edge, edge + step)
                widths[below], has_gap = min(widths[below], width), True
    return has_gap


def drop_gaps_between_queries(
    gaps: Gaps, values: FloatArray, query_minima: FloatArray, query_maxima: FloatArray
) -> Gaps:
    """Keep the gaps that some query spans. A constant added to a query changes no ranking.

    The minimum and the maximum of a query that has NaN are NaN, and it spans every gap.
    """
    edges = values[gaps.indices, None]
    is_spanned = ~((query_maxima <= edges) | (query_minima > edges)).all(axis=1)
    return Gaps(gaps.indices[is_spanned], gaps.cluster_widths[is_spanned])


def choose_bounds(gaps: Gaps, values: FloatArray, counts: FloatArray) -> tuple[float, float]:
    """Return the bounds of the main segment, which is one of the intervals between the gaps.

    The segments below and above it have one line each. So the best choice leaves the most varying
    rows in a segment that holds no further gap.
    """
    starts = np.r_[0, gaps.indices + 1]
    varying_rows = _count_varying_rows(counts, starts)
    neighbour_rows = np.zeros(len(starts))
    if len(starts) > 1:
        neighbour_rows[1] += varying_rows[0]
        neighbour_rows[-2] += varying_rows[-1]
    covered_rows = (varying_rows + neighbour_rows) * (varying_rows >= MIN_CLUSTER_ROWS)
    main = np.lexsort((varying_rows, covered_rows))[-1]

    below, above = values[gaps.indices], values[gaps.indices + 1]
    margins = np.minimum(GAP_RATIO * gaps.cluster_widths, above / 2 - below / 2)
    lower_bounds, upper_bounds = np.r_[-np.inf, above - margins], np.r_[below + margins, np.inf]
    return lower_bounds[main], upper_bounds[main]
