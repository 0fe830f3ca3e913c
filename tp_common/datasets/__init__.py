"""Load image datasets by name or by path."""

from tp_common.datasets.builtin import BUNDLED_ROWS, list_shadowing_notices, load_dataset
from tp_common.datasets.dataset import Dataset

__all__ = ["BUNDLED_ROWS", "Dataset", "list_shadowing_notices", "load_dataset"]
