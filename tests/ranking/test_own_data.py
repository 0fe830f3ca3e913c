"""The estimators with default settings, on realistic tables."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse, stats
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import PrecisionRecallDisplay, average_precision_score, f1_score
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    StratifiedKFold,
    TunedThresholdClassifierCV,
    cross_val_score,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.helpers import draw_binary_labels
from tp_common.logistic.lbfgs import LBFGSMemory
from tp_ranking import APClassifier, APRanker, APRankerCV, reference
from tp_ranking.engine.inference import Queries
from tp_ranking.engine.optimization.solver import Solver
from tp_ranking.engine.smooth_ap import compute_smoothed_loss
from tp_ranking.metrics import mean_average_precision

FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)


def test_common_words_do_not_slow_the_solver(rng):
    cells = np.arange(20_000).repeat(60), rng.zipf(1.2, 60 * 20_000) % 5000
    counts = sparse.csr_array((np.ones(60 * 20_000), np.int32(cells)))
    X = TfidfTransformer().fit_transform(counts)
    scores = stats.zscore(X @ rng.normal(size=5000))
    assert APRanker().fit(X, scores + 0.3 * rng.normal(size=20_000) > 1).n_iter_ < 20


def test_preconditioned_fit_reaches_the_same_optimum(rng):
    X = rng.normal(size=(50_000, 200)).cumsum(axis=1)
    y = X[:, 9] - X[:, 7] + rng.normal(size=50_000) > 2
    fast, plain = APRanker(0.01).fit(X, y), APRanker(0.01).fit(X, y, group=[50_000])
    assert fast.n_iter_ < plain.n_iter_ / 2
    assert plain.history_["lower_bound"][-1] <= fast.history_["objective"][-1]
    assert fast.history_["lower_bound"][-1] <= plain.history_["objective"][-1]


def test_tolerance_is_relative_to_the_decrease_from_zero(table):
    """At a large alpha, w = 0 is within any tol of the optimum."""
    X, y, _ = table
    X = X @ np.random.default_rng(1).normal(size=(5, 5)) ** 3
    model = APRanker(300).fit(X, y)
    at_zero, *_, reached = model.history_["objective"]
    lowest = APRanker(300, tol=1e-9).fit(X, y).history_["objective"][-1]
    assert reached - lowest <= 1e-3 * (at_zero - lowest)


def test_qid_group_and_qid_column_are_equivalent(table):
    X, y, qid = table
    expected, frame = (
        APRanker().fit(X, y, qid),
        pd.DataFrame(X, columns=list("abcde")).assign(qid=qid),
    )
    by_sizes, by_column = APRanker().fit(X, y, group=[50] * 12), APRanker().fit(frame, y)
    np.testing.assert_allclose([by_sizes.coef_, by_column.coef_], [expected.coef_] * 2)
    assert by_column.score(frame, y) == by_sizes.score(X, y, group=[50] * 12)
    assert np.array_equal(by_column.predict(frame), by_column.predict(frame.drop(columns="qid")))
    search = GridSearchCV(APRanker(), {"alpha": [0.1, 1]}, cv=GroupKFold(3), error_score="raise")
    assert search.fit(frame, y, groups=qid).best_score_ > 0.7


@pytest.mark.parametrize(
    ("grades", "relevant_from"), [((-1, 1), None), ((-3, -1), -1), ((2, 4), 4)]
)
def test_which_grades_are_relevant(table, grades, relevant_from):
    X, y, _ = table
    labels = np.take(grades, y) + (np.arange(600) % 2 if relevant_from else 0)
    model, plain = APRanker(relevant_from=relevant_from).fit(X, labels), APRanker().fit(X, y)
    assert np.array_equal(model.coef_, plain.coef_) and model.score(X, labels) == plain.score(X, y)


@pytest.mark.parametrize("loss", ["hinge", "smooth"])
def test_a_weight_is_a_number_of_copies(table, rng, loss):
    X, y, qid = table
    weights = rng.integers(4, size=600)
    weighted = APRanker(0.1, loss, 1e-7).fit(X, y, qid, sample_weight=weights)
    repeated = APRanker(0.1, loss, 1e-7).fit(*(a.repeat(weights, axis=0) for a in table))
    np.testing.assert_allclose(weighted.coef_, repeated.coef_, atol=1e-3)
    fractions = APRanker(0.1, loss).fit(X, y, qid, sample_weight=weights / 7)
    np.testing.assert_allclose(fractions.coef_, repeated.coef_, atol=0.05)


def test_fit_is_invariant_to_row_permutation(rng):
    for _ in range(30):
        X, y, order = rng.random((15, 30)), draw_binary_labels(rng, 15, 6), rng.permutation(15)
        shuffled = APRanker().fit(X[order], y[order]).coef_
        np.testing.assert_allclose(shuffled, APRanker().fit(X, y).coef_, atol=1e-8)


def test_mean_average_precision(table):
    X, y, qid = table
    weights = np.where(qid == 0, 0, 1 + qid % 3 + (X[:, 2] > 0))
    aps = [
        average_precision_score(y[qid == q], X[qid == q, 0], sample_weight=weights[qid == q])
        for q in range(1, 12)
    ]
    actual = mean_average_precision(y, X[:, 0], qid, sample_weight=weights)
    assert actual == pytest.approx(np.mean(aps))


@pytest.mark.parametrize("spread", [0, 0.3, 5, 1000])
def test_smoothed_ap_is_the_double_sum(rng, spread):
    query = rng.permutation(np.arange(45) % 3).astype(np.int32)
    labels, scores = (
        draw_binary_labels(rng, 45, 15) * (query < 2),
        spread * rng.normal(size=45).round(1),
    )

    def plain(s):
        return np.mean([reference.smoothed_loss(s[query == q], labels[query == q]) for q in (0, 1)])

    value, gradient = compute_smoothed_loss(Queries(labels > 0, query), scores)
    assert value == pytest.approx(plain(scores))
    np.testing.assert_allclose(gradient, optimize.approx_fprime(scores, plain, 1e-7), atol=1e-6)


def test_the_smoothed_search_ends_at_a_minimum(table):
    X, y = table[0][:150], table[1][:150]
    model = APRanker(0.01, "smooth", tol=1e-9, units="raw").fit(X, y)
    slope = optimize.approx_fprime(
        model.coef_, lambda w: 0.005 * w @ w + reference.smoothed_loss(X @ w, y)
    )
    assert np.abs(slope).max() < 1e-5 and np.isnan(model.gap_)


def test_lbfgs_matches_the_explicit_update(rng):
    curvature, pairs, gradient = LBFGSMemory(memory=3), [], rng.normal(size=4)
    for _ in range(7):
        step = rng.normal(size=4)
        pairs.append((step, step * [1, 2, 5, 9]))
        curvature.add_correction_pair(*pairs[-1])
        H = np.eye(4) * (step @ pairs[-1][1]) / (pairs[-1][1] @ pairs[-1][1])
        for s, y in pairs[-3:]:
            V = np.eye(4) - np.outer(y, s) / (s @ y)
            H = V.T @ H @ V + np.outer(s, s) / (s @ y)
        np.testing.assert_allclose(
            curvature.compute_direction(gradient, lambda g: g), -H @ gradient
        )


def test_best_params_reproduce_the_model(table):
    for search in (APRankerCV().fit(*table), APRankerCV([1, 0.1]).fit(*table)):
        assert np.array_equal(APRanker(**search.best_params_).fit(*table).coef_, search.coef_)
        assert (np.diff(search.alphas_) < 0).all()


def test_initial_grid_is_descending(table):
    default = APRanker().fit(*table).alpha_
    tried = APRankerCV(5, loss="hinge").fit(*table).alphas_ / default
    assert tried[:5] == pytest.approx([1000, 100, 10, 1, 0.1])


def test_grid_is_extended_when_an_end_is_best(rng):
    shared, signal = rng.normal(size=(2, 400))
    X = np.c_[shared, shared + signal / 300]
    search = APRankerCV(loss="hinge").fit(X, signal > 1)
    assert len(search.alphas_) > search.alphas and search.score(X, signal > 1) > 0.95


def test_held_out_scores_follow_one_rule(table):
    X, y, qid = table
    y = y * (qid % 3 > 0)
    splitter = GroupKFold(4, shuffle=True, random_state=0)
    by_number, by_splitter = (APRankerCV([1], cv).fit(X, y, qid) for cv in (4, splitter))
    assert np.array_equal(by_number.cv_scores_, by_splitter.cv_scores_)


@pytest.mark.parametrize("labels", [("ham", "spam"), ("spam", "ham"), (7, 3)])
def test_classifier_uses_the_best_f1_threshold_of_the_rare_class(table, labels):
    X, y, _ = table
    model, scores = APClassifier().fit(X, np.take(labels, y)), APRanker().fit(X, y).predict(X)
    best = max(f1_score(y, scores >= threshold) for threshold in np.sort(scores)[-200:])
    assert model.pos_label_ == labels[1]
    assert f1_score(y, model.predict(X) == labels[1]) == pytest.approx(best)


def test_classifier_works_with_meta_estimators(table):
    from matplotlib.figure import Figure

    X, y, _ = table
    assert cross_val_score(APClassifier(), X, y, scoring="average_precision").min() > 0.7
    assert CalibratedClassifierCV(APClassifier()).fit(X, y).predict_proba(X)[
        :, 1
    ].mean() == pytest.approx(y.mean(), abs=0.02)
    assert TunedThresholdClassifierCV(APClassifier()).fit(X, y).score(X, y) > 0.8
    shown = PrecisionRecallDisplay.from_estimator(
        APClassifier().fit(X, y), X, y, ax=Figure().add_subplot()
    )
    assert shown.average_precision > 0.8
    X, digits = load_digits(return_X_y=True)
    assert (
        OneVsRestClassifier(APClassifier()).fit(X[::2], digits[::2]).score(X[1::2], digits[1::2])
        > 0.92
    )


@pytest.mark.slow
def test_quality_on_ten_public_tables(real_file):
    default, searched = {}, []
    for path in sorted(real_file("tabular").glob("*.npz")):
        arrays = np.load(path)
        if "X" in arrays:
            X = arrays["X"]
        else:
            parts = tuple(arrays[f"X_{name}"] for name in ("data", "indices", "indptr"))
            X = sparse.csr_array(parts, tuple(arrays["X_shape"]))
        default[path.stem] = cross_val_score(APRanker(), X, arrays["y"], cv=FOLDS).mean()
        searched.append(cross_val_score(APRankerCV(), X, arrays["y"], cv=FOLDS).mean())
    assert np.mean(list(default.values())) >= 0.635 and default["reuters_corn_tfidf"] >= 0.9
    assert len(searched) == 10 and np.mean(searched) >= 0.645


def test_a_passed_through_qid_column_gives_the_queries(rng):
    step = make_column_transformer((StandardScaler(), ["x"]), remainder="passthrough")
    qid, x = np.arange(240) // 40, rng.normal(size=240)
    frame = pd.DataFrame({"x": x + 10 * rng.permutation(6)[qid], "qid": qid})
    pipeline = make_pipeline(step, APRanker()).set_output(transform="pandas")
    assert pipeline.fit(frame, x > 0.5).score(frame, x > 0.5) == 1


@pytest.mark.parametrize("alphas", [4, [0.1, 10, 1, 100]])
def test_the_search_goes_from_the_largest_alpha_down(table, monkeypatch, alphas):
    """Each solution is the start of the next, and a strong penalty is the quickest to solve."""
    tried, solve = [], Solver.solve
    monkeypatch.setattr(Solver, "solve", lambda *given: tried.append(given[2]) or solve(*given))
    APRankerCV(alphas, loss="hinge").fit(*table)
    assert (np.diff(tried[:4]) < 0).all()
