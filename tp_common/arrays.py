"""Type aliases for the arrays that signatures mention."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
FloatArray = NDArray[np.float64]
BoolArray = NDArray[np.bool_]
IndexArray = NDArray[np.int64]  # row indices or row counts
GroupArray = NDArray[np.int32]  # the zero-based group index of each row
