"""The scale by which each column is divided, so that a fit does not depend on the units of X."""

import numpy as np

from tp_common.arrays import BoolArray, FloatArray
from tp_ranking.engine.preprocessing.column_statistics import ColumnStatistics

RARE_FRACTION = 0.25  # a column is rare if fewer of its values differ from its median
_MIN_RARE_COLUMNS = 50  # so many are words or pixels in one unit, and not the columns of a table
_MAX_SHARED_RATIO = 8.0  # rare columns within this ratio of their median scale share that scale


def compute_robust_scales(
    statistics: ColumnStatistics, varying_fraction: FloatArray, is_constant: BoolArray
) -> FloatArray:
    """Return each column's variance over its mean absolute deviation; infinity if it is constant.

    That is 1.25 standard deviations for a normal column. Unlike the standard deviation, it is the
    same for every 0/1 column, so a rare word or pixel is not amplified. The estimate is noisy for
    rare columns, so if there are many, those of similar scale share their median.
    """
    varies = ~is_constant
    scales = np.full(len(varies), np.inf)
    scales[varies] = statistics.variance[varies] / statistics.mean_absolute_deviation[varies]

    is_rare = varies & (varying_fraction < RARE_FRACTION)
    if is_rare.sum() >= _MIN_RARE_COLUMNS:
        rare_scales = scales[is_rare]
        middle = len(rare_scales) // 2
        shared_scale = np.partition(rare_scales, middle)[middle]
        ratios = rare_scales / shared_scale
        is_similar = (ratios >= 1 / _MAX_SHARED_RATIO) & (ratios <= _MAX_SHARED_RATIO)
        scales[is_rare] = np.where(is_similar, shared_scale, rare_scales)
    return scales
