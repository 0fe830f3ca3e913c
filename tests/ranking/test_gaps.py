"""The invariants of gaps and NaN, as properties over many kinds of column."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import StandardScaler

from tp_ranking import APClassifier, APRanker, APRankerCV
from tp_ranking.engine.preprocessing import gaps
from tp_ranking.engine.preprocessing.design_matrix import DesignMatrix
from tp_ranking.engine.preprocessing.training_set import TrainingSet

ROW_COUNT = 4000
TRAIN, TEST = slice(ROW_COUNT), slice(ROW_COUNT, None)
FOR_EACH_FORMAT = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])

COLUMNS_WITHOUT_GAP = {
    "normal": lambda rng, n: rng.normal(size=n),
    "temperature": lambda rng, n: rng.normal(37, 0.5, n),
    "amount": lambda rng, n: rng.gamma(2, 30, n),
    "income": lambda rng, n: rng.lognormal(10.5, 0.5, n),
    "long tail": lambda rng, n: rng.permutation(stats.lognorm(2).ppf(np.arange(n) / n)),
    "timestamp": lambda rng, n: 1.7e9 + 3e7 * rng.random(n),
    "flag": lambda rng, n: 1.0 * (rng.random(n) < 0.4),
    "rare flag": lambda rng, n: 1.0 * (rng.random(n) < 0.05),
    "rating": lambda rng, n: 1.0 * rng.integers(1, 6, n),
    "rare count": lambda rng, n: (rng.random(n) < 0.03) * (1.0 + rng.poisson(2, n)),
    "rare signed": lambda rng, n: (rng.random(n) < 0.1) * rng.normal(size=n),
    "word weight": lambda rng, n: (rng.random(n) < 0.05) * rng.normal(0.2, 0.002, n),
}
COLUMNS_WITH_GAP = {
    "two modes": lambda rng, n: np.where(
        rng.random(n) < 0.8, rng.uniform(1, 10, n), rng.uniform(1000, 20_000, n)
    ),
    "equal modes": lambda rng, n: rng.normal(size=n) + 1000 * (rng.random(n) < 0.5),
    "wrong unit": lambda rng, n: rng.integers(18, 70, n) * np.where(rng.random(n) < 0.05, 365.0, 1),
    "flag and noise": lambda rng, n: np.where(
        rng.random(n) < 0.02, rng.uniform(1e3, 1e4, n), rng.random(n) < 0.6
    ),
}
COLUMNS = COLUMNS_WITHOUT_GAP | COLUMNS_WITH_GAP
FOR_EACH_COLUMN = pytest.mark.parametrize("kind", COLUMNS)


def draw_problem(rng, kind):
    """Return a training and a test half. The label increases with the rank of column 0."""
    X = rng.normal(size=(2 * ROW_COUNT, 4))
    X[:, 0] = COLUMNS[kind](rng, len(X))
    scores = 2 * stats.zscore(stats.rankdata(X[:, 0])) + X[:, 1] / 2 + rng.normal(size=len(X)) / 2
    return X, scores > np.quantile(scores, 0.9)


def compute_test_ap(X, y, form=np.asarray, qid=None, model=None):
    train_qid, test_qid = (None, None) if qid is None else (qid[TRAIN], qid[TEST])
    model = (model or APRanker()).fit(form(X[TRAIN]), y[TRAIN], train_qid)
    return model.score(form(X[TEST]), y[TEST], test_qid)


def replace_cells(X, rows, value):
    X = X.copy()
    X[rows, 0] = value
    return X


@FOR_EACH_FORMAT
@pytest.mark.parametrize("kind", COLUMNS_WITHOUT_GAP)
def test_without_gap_or_nan_the_score_of_any_row_is_linear(rng, form, kind):
    X, y = draw_problem(rng, kind)
    rows = X[:300] * 10.0 ** rng.integers(-3, 12, (300, 4)) * rng.choice([-1, 1], (300, 4))
    for model in (APRanker().fit(form(X), y), APClassifier().fit(form(X), y)):
        expected = rows @ model.coef_.ravel() + getattr(model, "intercept_", 0)
        np.testing.assert_allclose(model.decision_function(form(rows)), expected, 1e-9, 1e-9)


@FOR_EACH_FORMAT
@FOR_EACH_COLUMN
def test_score_is_monotone_beyond_the_training_range(rng, form, kind):
    X, y = draw_problem(rng, kind)
    X[:40, 0] = rng.choice([np.nan, -999_999, 1e12, 3e12, X[0, 0]], 2).repeat(20)
    model, distances = APRanker().fit(form(X), y), np.r_[0, np.geomspace(1e-3, 1e16, 60)]
    for values in (np.nanmax(X[:, 0]) + distances, np.nanmin(X[:, 0]) - distances):
        rows = replace_cells(X[[50] * len(values)], slice(None), values)
        steps = np.diff(model.predict(form(rows)))
        assert (steps >= 0).all() or (steps <= 0).all()


@FOR_EACH_FORMAT
@FOR_EACH_COLUMN
@pytest.mark.parametrize("code", [-999_999, 1e30])
def test_code_ranks_as_well_as_nan_at_any_frequency(rng, form, kind, code):
    X, y = draw_problem(rng, kind)
    for frequency in (0.001, 0.05, 0.3, 0.55, 0.9):
        is_coded = rng.random(len(y)) < frequency
        coded, missing = (replace_cells(X, is_coded, value) for value in (code, np.nan))
        assert compute_test_ap(coded, y, form) > compute_test_ap(missing, y, form) - 0.01


@FOR_EACH_FORMAT
@pytest.mark.parametrize("kind", ["normal", "flag", "rating", "rare count"])
@pytest.mark.parametrize("codes", [(-999, -999_999), (-9999, 9999), (997, 998, 999)])
def test_several_codes_rank_as_well_as_nan(rng, form, kind, codes):
    X, y = draw_problem(rng, kind)
    for frequency in (0.02, 0.7):
        is_coded = rng.random(len(y)) < frequency
        coded = replace_cells(X, is_coded, rng.choice(codes, is_coded.sum()))
        missing = replace_cells(X, is_coded, np.nan)
        assert compute_test_ap(coded, y, form) > compute_test_ap(missing, y, form) - 0.015


@FOR_EACH_FORMAT
@FOR_EACH_COLUMN
@pytest.mark.parametrize(("value", "frequency"), [(np.nan, 0), (np.nan, 0.99), (-999_999, 0.4)])
def test_row_order_and_units_do_not_change_ap(rng, form, kind, value, frequency):
    X, y = draw_problem(rng, kind)
    X[:, 2:] = X[:, 2:] > 1.5  # other rare columns
    X[rng.random(len(y)) < frequency, 0] = value
    expected = compute_test_ap(X, y, form)
    for order in (rng.permutation(ROW_COUNT), np.argsort(X[TRAIN, 0]), np.argsort(y[TRAIN])):
        rows = np.r_[order, ROW_COUNT : len(y)]
        assert compute_test_ap(X[rows], y[rows], form) == pytest.approx(expected, abs=0.01)
    for unit in (1e-6, 0.2, -5, 1e6):
        assert compute_test_ap(X * [unit, 1, 1, 1], y, form) == pytest.approx(expected, abs=0.01)


@FOR_EACH_FORMAT
@pytest.mark.parametrize("kind", COLUMNS_WITHOUT_GAP)
def test_constant_added_within_a_query_does_not_change_ap(rng, form, kind):
    X, y = draw_problem(rng, kind)
    qid = np.arange(len(y)) // 100
    expected = compute_test_ap(X, y, form, qid)
    for offsets in (1000 * (rng.random(80) < 0.3), 10.0 ** rng.integers(6, size=80)):
        shifted = replace_cells(X, slice(None), X[:, 0] + X[:, 0].std() * offsets[qid])
        assert compute_test_ap(shifted, y, form, qid) == pytest.approx(expected, abs=0.01)


@FOR_EACH_COLUMN
def test_default_ranks_as_well_as_a_plain_linear_model(rng, kind):
    X, y = draw_problem(rng, kind)
    assert compute_test_ap(X, y) > compute_test_ap(X, y, model=APRanker(units="raw")) - 0.01
    scaled = StandardScaler().fit_transform(X)
    scores = LogisticRegression().fit(scaled[TRAIN], y[TRAIN]).decision_function(scaled[TEST])
    assert compute_test_ap(X, y) > average_precision_score(y[TEST], scores) - 0.01


@pytest.mark.parametrize("spikes", [[], [50_000], [40_000, 90_000]])
def test_larger_amounts_score_higher(rng, spikes):
    X, y = draw_problem(rng, "amount")
    X[np.flatnonzero(y)[: len(spikes)], 0] = spikes
    rows = replace_cells(np.zeros((5, 4)), slice(None), [300, 2500, 5000, 50_000, 1e6])
    assert (np.diff(APClassifier().fit(X, y).decision_function(rows)) > 0).all()


@FOR_EACH_FORMAT
@pytest.mark.parametrize("model", [APRanker(), APRankerCV(3)], ids=repr)
def test_each_mode_has_its_own_slope(rng, form, model):
    x = COLUMNS["two modes"](rng, 2 * ROW_COUNT)
    y = ((x < 2) | (x > 15_000)) & (rng.random(len(x)) < 0.95)
    assert compute_test_ap(x[:, None], y, form, model=model) > 0.9


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_screening_misses_no_gap_of_the_definition(rng, form):
    X = np.column_stack([draw(rng, ROW_COUNT) for draw in 8 * list(COLUMNS.values())])
    is_coded = rng.random(X.shape) < rng.choice([0, 0.001, 0.1, 0.6, 0.98], X.shape[1])
    X = np.where(is_coded, rng.choice([-999_999, -99, 0, 999, np.nan], X.shape[1]), X)
    actual = APRanker().fit(form(X), rng.random(ROW_COUNT) < 0.1).outlier_bounds_
    for index, column in enumerate(X.T):
        values, counts = map(np.float64, np.unique_counts(column[~np.isnan(column)]))
        expected = gaps.choose_bounds(gaps.find_gaps(values, counts), values, counts)
        assert tuple(actual[:, index]) == expected, index


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("query_count", [1, 5])
def test_encoded_products_match_the_stored_features(rng, form, query_count):
    X = np.column_stack([draw(rng, 700) for draw in COLUMNS.values()])
    X = np.where(rng.random(X.shape) < 0.1, rng.choice([np.nan, 0, -1e6, -2e6], X.shape), X)
    query, w = np.int32(np.arange(700) % query_count), rng.normal(size=200)
    design = DesignMatrix(TrainingSet(form(X), rng.random(700) < 0.2, query), robust=True)
    features = sparse.csr_array(design.X.copy_columns(slice(None))).toarray()
    features = np.float64(features) * design.unscale_weights(np.ones(design.shape[1]))
    w, row_weights = w[: design.shape[1]], stats.zscore(rng.normal(size=700))
    assert np.ptp(design.compute_scores(w) - features @ w) < 1e-4
    np.testing.assert_allclose(design.sum_weighted_rows(row_weights), row_weights @ features, 1e-4)
    variances = np.mean([features[query == q].var(axis=0) for q in range(query_count)], axis=0)
    np.testing.assert_allclose(design.column_variances, variances, 1e-4)


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("value", [np.nan, -999_999])
def test_gaps_and_nan_cost_less_than_one_copy(rng, form, value):
    X = rng.normal(size=(10_000, 150))
    y, size = X[:, 0] > 1, X.nbytes
    X = form(np.where(rng.random(X.shape) < 0.5, value, X))
    APRanker().fit(X, y).predict(X)
    tracemalloc.start()
    APRanker().fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size


def test_wide_matrix_with_nan_has_the_same_optimum_in_its_row_space(rng):
    X, y = rng.normal(size=(80, 7000)), np.arange(80) % 5 == 0
    X[rng.random(X.shape) < 0.01] = np.nan
    dense, csr = (APRanker().fit(data, y) for data in (X, sparse.csr_array(X)))
    assert dense.history_["objective"][-1] == pytest.approx(csr.history_["objective"][-1], 2e-3)
    assert dense.score(X, y) == 1


@FOR_EACH_FORMAT
@pytest.mark.parametrize("flag_count", [2, 9])
def test_code_in_a_flag_with_few_ones_has_a_gap(rng, form, flag_count):
    X, y = draw_problem(rng, "normal")
    X[:, 0] = np.where(rng.random(len(y)) < 0.1, -999_999, 0)
    X[np.flatnonzero(y)[:flag_count], 0] = 1
    assert -999_999 < APRanker().fit(form(X), y).outlier_bounds_[0, 0] < 0


@pytest.mark.parametrize("kind", ["normal", "amount"])
@pytest.mark.parametrize("is_relevant", [False, True])
def test_code_that_occurs_once_does_not_continue_the_line(rng, kind, is_relevant):
    X, y = draw_problem(rng, kind)
    X[np.argmax(y == is_relevant), 0] = -999_999
    assert np.abs(APRanker().fit(X, y != is_relevant).predict(X)).max() < 100
    assert np.abs(APRanker().fit(X, y == is_relevant).predict(X)).max() < 100
