"""A small table for the estimators' tests."""

import numpy as np
import pytest


@pytest.fixture
def table(rng):
    X, qid = rng.normal(size=(600, 5)), np.arange(600) // 50
    X[:, 3:] = X[:, 3:] > 1.2
    return X, (2 * X[:, 0] - X[:, 1] + X[:, 3] + rng.normal(size=600) > 2).astype(int), qid
