"""The subsample of a large training set whose solution is a good start for the whole."""

import math

import numpy as np

from tp_ranking.engine.preprocessing.design_matrix import DesignMatrix
from tp_ranking.engine.preprocessing.training_set import TrainingSet

_STRIDE = 16  # each class contributes at most one in this many of the rows of X


def draw_subsample(design: DesignMatrix) -> DesignMatrix:
    """Return evenly spaced rows of each class, with weights that restore its proportion."""
    relevant, counts = design.training_set.relevant, design.training_set.repeat_counts
    classes = [np.flatnonzero(mask & (counts > 0)) for mask in (relevant, ~relevant)]
    strides = [math.ceil(_STRIDE * len(rows) / len(relevant)) for rows in classes]
    samples = [rows[::stride] for rows, stride in zip(classes, strides, strict=True)]
    rows = np.concatenate(samples)
    weights = counts[rows] * np.repeat(strides, [len(sample) for sample in samples])
    subsample = TrainingSet(design.copy_rows(rows), relevant[rows], sample_weight=weights)
    return DesignMatrix(subsample, robust=False)
