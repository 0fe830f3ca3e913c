"""Invariance to column scale and format, and the handling of outliers."""

import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.metrics import average_precision_score

from tp_ranking import APClassifier, APRanker, APRankerCV, reference
from tp_ranking.engine.preprocessing.column_statistics import compute_column_statistics
from tp_ranking.engine.preprocessing.design_matrix import DesignMatrix
from tp_ranking.engine.preprocessing.training_set import TrainingSet

FOR_EACH_FORMAT = pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])


@FOR_EACH_FORMAT
@pytest.mark.parametrize("loss", ["hinge", "smooth"])
@pytest.mark.parametrize("column", [0, 2, 3])
@pytest.mark.parametrize("factor", [1e6, 1e-6])
def test_fit_is_invariant_to_feature_scale(table, form, loss, column, factor):
    X, y, _ = table
    units = np.where(np.arange(5) == column, factor, 1)
    original, scaled = (APRanker(loss=loss).fit(form(data), y) for data in (X, X * units))
    assert scaled.score(form(X * units), y) == pytest.approx(original.score(form(X), y), abs=0.003)


@FOR_EACH_FORMAT
@pytest.mark.parametrize("value", [-999999, 999999, 1e30])
def test_outlier_does_not_disable_its_column(table, form, value):
    X, y, _ = table
    outliers = X.copy()
    outliers[[0, np.argmax(y)], 0] = value
    expected = APRanker().fit(X, y).score(X, y)
    assert APRanker().fit(form(outliers), y).score(X, y) == pytest.approx(expected, abs=0.003)


@FOR_EACH_FORMAT
@pytest.mark.parametrize("model", [APRanker(), APRankerCV(3), APClassifier()], ids=repr)
@pytest.mark.parametrize("value", [999, -1e6])
def test_a_huge_value_that_marks_the_rare_class_is_learnt(rng, form, model, value):
    for _ in range(4):
        X, y = rng.normal(size=(2000, 4)), np.arange(2000) % 50 == 7
        X[y & (rng.random(2000) < 0.8), 3] = value
        scores = model.fit(form(X), y).decision_function(form(X))
        assert average_precision_score(y, scores) >= np.mean(X[y, 3] == value)


@FOR_EACH_FORMAT
def test_huge_values_among_the_common_class_do_not_come_first(rng, form):
    X = rng.normal(size=(2000, 3))
    y = X[:, 0] + X[:, 1] / 10 > 2
    X[~y & (rng.random(2000) < 0.03), 1] = 9999
    assert APRanker().fit(form(X), y).score(form(X), y) > 0.9


@FOR_EACH_FORMAT
def test_long_tail_is_not_an_outlier(rng, form):
    tail = stats.lognorm(3).ppf(np.linspace(0, 1, 20_000, endpoint=False))
    X = np.column_stack([rng.permutation(tail) for _ in range(3)])
    X[5, 1] = 1e12
    lower, upper = APRanker().fit(form(X), X[:, 0] > 9).outlier_bounds_
    assert np.argwhere((lower > X) | (upper < X)).tolist() == [[5, 1]]


@FOR_EACH_FORMAT
@pytest.mark.parametrize("code", [999999, -999999, np.nan])
@pytest.mark.parametrize("fraction", [0.03, 0.3])
def test_coded_values_are_treated_alike_in_fit_and_predict(rng, form, code, fraction):
    X = rng.normal(size=(6000, 8))
    y = X[:, :3] @ [2, 1, 1] - 5 + rng.logistic(size=6000) > 0
    is_coded = rng.random(6000) < fraction
    X[is_coded, 0] = 0
    imputed_ap = APRanker().fit(X[:3000], y[:3000]).score(X[3000:], y[3000:])
    X[is_coded, 0] = code
    original = X.copy()
    model = APRanker().fit(form(X[:3000]), y[:3000])
    assert model.score(form(X[3000:]), y[3000:]) > imputed_ap - 0.015
    np.testing.assert_array_equal(X, original)


@FOR_EACH_FORMAT
@pytest.mark.parametrize("estimator_class", [APRanker, APClassifier])
def test_scores_follow_the_public_attributes(rng, form, estimator_class):
    X = rng.normal(size=(500, 3)) + np.array([0, 5000, 0])
    y = X[:, 0] + rng.normal(size=500) < 1
    X[:10, 0], X[10:20, 1], X[20:30, 2] = np.nan, 0, 1e9
    model = estimator_class().fit(form(X), y)
    X[30, 0], X[31, 2] = 1e7, np.nan  # kinds that training did not see
    lower, upper = model.outlier_bounds_
    below, above = model.outlier_coef_[:2, None] + model.outlier_slope_[:, None] * X
    choices = [below, above, model.outlier_coef_[2]]
    terms = np.select([lower > X, upper < X, np.isnan(X)], choices, X * model.coef_)
    expected = terms.sum(axis=1) + getattr(model, "intercept_", 0)
    np.testing.assert_allclose(model.decision_function(form(X)), expected, 1e-6, 0.01)
    assert lower[1] > 0 and np.ptp(expected[:30]) < 100


@FOR_EACH_FORMAT
@pytest.mark.parametrize("units", ["robust", "raw"])
def test_infinity_is_refused_by_position(table, form, units):
    X, y, _ = table
    model = APRanker(units=units).fit(X, y)
    X = X.copy()
    X[7, 2] = -np.inf
    for method in (model.fit, model.score):
        with pytest.raises(ValueError, match="infinity at row 7, column 2"):
            method(form(X), y)


def test_numeric_alpha_gives_the_same_model(table):
    X, y = table[0] * [1, 1e4, 1e-4, 1, 5], table[1]
    default = APRanker().fit(X, y)
    assert np.array_equal(APRanker(default.alpha_).fit(X, y).coef_, default.coef_)


@FOR_EACH_FORMAT
def test_missing_value_codes_in_every_column(rng, form):
    X = rng.normal(size=(3000, 6))
    y = X.sum(axis=1) > 3
    coded = np.where(rng.random(X.shape) < 0.03, -9999, X)
    assert APRanker().fit(form(coded), y).score(X, y) > 0.98


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("start", "span"), [(1.7e9, 7200), (20240301, 31)])
def test_float32_keeps_a_column_that_varies_only_in_its_last_digits(rng, form, start, span):
    time, other = rng.random((2, 1000))
    X, y = np.float32(np.c_[start + span * time, other]), time + other > 1.5
    expected = APRanker().fit(np.float64(X), y).score(np.float64(X), y)
    assert expected > 0.95
    assert APRanker().fit(form(X), y).score(form(X), y) == pytest.approx(expected, abs=0.002)


def test_rescaled_predictive_rare_column_keeps_its_ap(rng):
    X = (rng.random((1000, 300)) < 0.05) * np.geomspace(0.2, 1, 300)
    y = (X[:, -1] > 0) & (rng.random(1000) < 0.7)
    expected = APRanker().fit(X, y).score(X, y)
    X[:, -1] *= 1e6
    assert APRanker().fit(X, y).score(X, y) == pytest.approx(expected, abs=0.01)


def test_sparse_rows_in_any_order_are_not_copied_and_repeated_cells_add_up(table):
    X, y, _ = table
    columns, pointers = np.tile([4, 2, 0, 1, 3], 600), np.arange(0, 3001, 5)
    unsorted = sparse.csr_array((X[:, columns[:5]].ravel(), columns, pointers))
    halves = sparse.csr_array((unsorted.data.repeat(2) / 2, columns.repeat(2), 2 * pointers))
    assert DesignMatrix(TrainingSet(unsorted, y > 0), robust=True).X is unsorted
    expected = APRanker().fit(sparse.csr_array(X), y).coef_
    for same in (unsorted, halves):
        np.testing.assert_allclose(APRanker().fit(same, y).coef_, expected, atol=1e-6)


@FOR_EACH_FORMAT
def test_uninformative_columns_do_not_lower_ap(table, rng, form):
    X, y, _ = table
    almost_constant = np.where(rng.random(600) < 0.5, 0.3, 0.1 + 0.2)
    more = form(np.c_[X, 1.7e9 + 3e7 * rng.random(600), 1e5 * rng.random(600), almost_constant])
    assert APRanker().fit(more, y).score(more, y) == pytest.approx(
        APRanker().fit(X, y).score(X, y), abs=0.01
    )


def test_the_gap_bounds_the_objective_in_the_units_chosen(table):
    X, y = table[0][:150] * [1, 1e3, 1e-3, 1, 5], table[1][:150]
    model = APRanker().fit(X, y)
    exact = APRanker(model.alpha_, tol=1e-8, units="raw").fit(X / model.units_, y)
    reached, lowest = (
        model.alpha_ / 2 * w @ w + reference.hinge(X / model.units_ @ w, y)
        for w in (model.coef_ * model.units_, exact.coef_)
    )
    assert -1e-8 <= reached / lowest - 1 <= model.gap_ <= 1e-3


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("query_count", [1, 4])
@pytest.mark.parametrize("offset", [5, 500])
def test_the_row_space_of_a_wide_matrix_has_the_same_optimum(rng, dtype, query_count, offset):
    X = dtype(rng.normal(size=(80, 7000)) * rng.uniform(1, 9, 7000) + offset)
    X[1] = X[0]  # so that X Xᵀ is singular
    y, qid = np.arange(80) % 5 == 0, np.arange(80) % query_count
    model = APRanker().fit(X, y, qid)
    exact = APRanker(model.alpha_, tol=1e-6, units="raw")
    exact.fit(sparse.csr_array(np.float64(X) / model.units_), y, qid)
    w, scores = model.coef_ * model.units_, np.float64(X) @ model.coef_
    hinges = [reference.hinge(scores[qid == q], y[qid == q]) for q in range(query_count)]
    objective = model.alpha_ / 2 * w @ w + np.mean(hinges)
    assert -1e-6 <= objective / exact.history_["objective"][-1] - 1 <= model.gap_ <= 1e-3


@FOR_EACH_FORMAT
def test_column_range_ignores_nan_and_rows_of_weight_zero(rng, form):
    X = np.where(rng.random((203, 600)) < 0.3, np.nan, rng.integers(-99, 99, (203, 600)))
    weights = np.float64(rng.integers(2, size=203))
    statistics = compute_column_statistics(form(X), np.arange(203), np.array([50, 203]), weights)
    np.testing.assert_array_equal(statistics.minimum, np.nanmin(X[weights > 0], axis=0))
    np.testing.assert_array_equal(statistics.maximum, np.nanmax(X[weights > 0], axis=0))
    assert np.isnan(statistics.variance).all()


def test_empty_columns_change_nothing(table):
    X, y, _ = table
    narrow = sparse.csr_array(X)
    wide = sparse.csr_array((narrow.data, narrow.indices * 1000, narrow.indptr), (600, 2**20))
    coef = APRanker().fit(wide, y).coef_
    np.testing.assert_allclose(coef[:5000:1000], APRanker().fit(narrow, y).coef_)
    assert np.count_nonzero(coef) == 5


@FOR_EACH_FORMAT
def test_column_statistics_match_the_definition(table, rng, form):
    X, _, qid = table
    X = X * (rng.random(X.shape) < 0.4)
    copies = rng.integers(3, size=600) * (qid != 2)
    spread = compute_column_statistics(
        form(X), np.arange(600), np.arange(50, 601, 50), copies.astype(float)
    )
    X, qid = X.repeat(copies, axis=0), qid.repeat(copies)
    means = np.array([X[qid == q].mean(axis=0) for q in qid])
    np.testing.assert_allclose(spread.variance, np.mean((X - means) ** 2, axis=0), 1e-5)
    np.testing.assert_allclose(
        spread.mean_absolute_deviation, np.mean(np.abs(X - means), axis=0), 1e-5
    )
    np.testing.assert_allclose(spread.mean_squared_offset, np.mean(means**2, axis=0), 1e-5)
