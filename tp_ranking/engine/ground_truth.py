"""The ground truth of a ranking. It is a task, so the student edition lacks this file."""

import numpy as np

from tp_common.arrays import BoolArray, IndexArray


def sort_relevant_first(relevant: BoolArray) -> IndexArray:
    """Return the relevant rows, then the others, each in index order."""
    return np.concatenate((np.flatnonzero(relevant), np.flatnonzero(~relevant)))
