"""The public data sets that only the benchmarks and the tests read."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from tp_common.datasets.download import get_data_directory


def load_tables() -> dict[str, tuple[Any, Any]]:
    """Return X and y of each binary task, by name."""
    datasets = {}
    for path in sorted((get_data_directory() / "tabular").glob("*.npz")):
        with np.load(path) as file:
            if "X" in file:
                X = file["X"]
            else:
                parts = file["X_data"], file["X_indices"], file["X_indptr"]
                X = sparse.csr_array(parts, tuple(file["X_shape"]))
            datasets[path.stem] = X, file["y"]
    return datasets


def iter_ohsumed_folds() -> Iterator[list[tuple[Any, ...]]]:
    """Yield the training, validation and test parts of each of LETOR's folds."""
    paths = [get_data_directory() / "ohsumed" / f"S{i}.txt.gz" for i in range(1, 6)]
    read = (load_svmlight_file(str(path), query_id=True) for path in paths)
    parts = [(X.toarray(), (y > 0).astype(int), qid) for X, y, qid in read]
    for fold in range(5):
        *train, validation, test = parts[fold:] + parts[:fold]
        X, y, qid = map(np.concatenate, zip(*train, strict=True))
        order = np.argsort(qid, kind="stable")  # the baselines need it
        yield [(X[order], y[order], qid[order]), validation, test]
