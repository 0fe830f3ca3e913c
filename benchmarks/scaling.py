"""APRanker on larger inputs"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.measure import Row, build_cost_row, measure_times
from tp_ranking import APRanker

Problem = tuple[Any, ...]


def add_labels(X: Any, rng: np.random.Generator) -> Problem:
    scores = X @ rng.normal(size=X.shape[1]).astype(X.dtype)
    return X, scores / scores.std() + rng.normal(size=X.shape[0]) > 1.8


def generate_dense(row_count: int) -> Problem:
    rng = np.random.default_rng(1)
    return add_labels(rng.standard_normal((row_count, 100), np.float32), rng)


def generate_queries(row_count: int) -> Problem:
    return *generate_dense(row_count), np.arange(row_count) // 100


def generate_sparse(row_count: int) -> Problem:
    rng = np.random.default_rng(2)
    columns = (2000 * np.arange(50) + rng.integers(2000, size=(row_count, 50))).astype(np.int32)
    pointers = np.arange(0, 50 * row_count + 1, 50, np.int32)
    values = rng.standard_normal(50 * row_count, np.float32)
    return add_labels(
        sparse.csr_array((values, columns.ravel(), pointers), (row_count, 10**5)), rng
    )


def time_products(X: Any) -> float:
    g, w = (np.ones(size, X.dtype) for size in X.shape)
    return measure_times(lambda: (X @ w, g @ X))[0]


def measure_growth(label: str, make: Callable[[int], Problem]) -> Row:
    large, small = APRanker(), APRanker()
    many, few = make(10**6), make(10**5)
    fits = measure_times(partial(large.fit, *many), partial(small.fit, *few), round_count=5)
    times = np.divide(fits, (large.n_iter_, small.n_iter_))
    row = build_cost_row(f"An iteration at 10⁶ rows / at 10⁵, {label}", *times)
    baseline = time_products(many[0]) / time_products(few[0])
    return replace(row, detail=f"{row.detail}; the two products alone grow {baseline:.1f}×")


def measure_empty_columns() -> Row:
    """Hashed features leave most columns empty."""
    rng = np.random.default_rng(3)
    X, y = add_labels(
        sparse.random_array((20_000, 20_000), density=0.002, format="csr", rng=rng), rng
    )
    column_indices = np.sort(rng.choice(2**20, X.shape[1], replace=False)).astype(np.int32)
    wide = sparse.csr_array((X.data, column_indices[X.indices], X.indptr), (X.shape[0], 2**20))
    times = measure_times(partial(APRanker().fit, wide, y), partial(APRanker().fit, X, y))
    return build_cost_row("The same sparse entries in 2²⁰ columns / in 20,000", *times)


def measure_rows() -> Iterator[Row]:
    yield measure_growth("100 features", generate_dense)
    yield measure_growth("sparse, 10⁵ features, 50 a row", generate_sparse)
    yield measure_growth("queries of 100 rows", generate_queries)
    yield measure_empty_columns()
