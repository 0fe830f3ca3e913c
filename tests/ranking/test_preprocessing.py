"""The compiled loops that measure and multiply X, against NumPy."""

import numpy as np
import pytest
from scipy import sparse

from tp_ranking.engine.preprocessing.column_sample import sample_columns
from tp_ranking.engine.preprocessing.column_statistics import compute_column_statistics
from tp_ranking.engine.preprocessing.design_matrix import DesignMatrix
from tp_ranking.engine.preprocessing.training_set import TrainingSet


@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_column_statistics_match_the_definition_with_rows_and_queries_of_weight_0(rng, convert):
    X = rng.normal(size=(60, 1100)) * (rng.random((60, 1100)) < 0.6)
    query, weights = np.arange(60) // 10, np.float64(rng.integers(3, size=60))
    weights[np.isin(query, [0, 3, 5])] = 0
    X[0, :2] = 1e9, np.nan
    actual = compute_column_statistics(convert(X), np.arange(60), np.arange(10, 61, 10), weights)
    assert np.isnan(actual.variance[1])

    X, query, weights = X[weights > 0], query[weights > 0], weights[weights > 0]
    means = np.array([np.average(X[query == q], 0, weights[query == q]) for q in query])
    variance = np.average((X - means) ** 2, 0, weights)
    np.testing.assert_allclose(np.delete(actual.variance, 1), np.delete(variance, 1))
    deviation = np.average(np.abs(X - means), 0, weights)
    np.testing.assert_allclose(actual.mean_absolute_deviation, deviation)
    squared_offset = np.average(means**2, 0, weights)
    np.testing.assert_allclose(actual.mean_squared_offset, squared_offset, atol=1e-15)
    assert np.array_equal([actual.minimum, actual.maximum], [X.min(axis=0), X.max(axis=0)])


@pytest.mark.parametrize(("dtype", "index_dtype"), [("float32", "int32"), ("float64", "int64")])
def test_sparse_products_match_numpy_in_float64(rng, dtype, index_dtype):
    dense = (rng.normal(size=(50, 20)) * (rng.random((50, 20)) < 0.15)).astype(dtype)
    X = sparse.csr_array(dense)
    X.indices, X.indptr = X.indices.astype(index_dtype), X.indptr.astype(index_dtype)
    w, row_weights = rng.normal(size=20), rng.normal(size=50).round()
    design = DesignMatrix(TrainingSet(X, row_weights > 0), robust=False)
    np.testing.assert_allclose(design.compute_scores(w), dense @ w, atol=1e-14)
    np.testing.assert_allclose(
        design.sum_weighted_rows(row_weights), row_weights @ dense, atol=1e-14
    )


@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_column_sample_matches_the_definition(rng, convert):
    X = rng.normal(size=(41, 300)).round(1) * (rng.random((41, 300)) < rng.uniform(0.3, 1, 300))
    X[rng.random(X.shape) < 0.1] = np.nan
    sample = sample_columns(convert(X), np.arange(41))
    for index, column in enumerate(X.T):
        values = np.sort(column[np.isfinite(column)])
        octiles = np.quantile(values, np.arange(9) / 8, method="lower")
        assert sample.median[index] == values[len(values) // 2]
        assert sample.varying_fraction[index] == np.mean(values != sample.median[index])
        assert sample.min_quarter_range[index] == min(octiles[2:] - octiles[:-2])
        assert sample.valid_fraction[index] == len(values) / 41


@pytest.mark.parametrize("shape", [(30_001, 9), (7000, 64)])
def test_products_match_numpy_when_rows_are_summed_in_chunks(rng, shape):
    X, weights = rng.normal(size=shape), rng.normal(size=shape[0])
    design = DesignMatrix(TrainingSet(X, weights > 0), robust=False)
    np.testing.assert_allclose(design.sum_weighted_rows(weights), weights @ X)
