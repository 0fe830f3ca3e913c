import tracemalloc
import warnings
from itertools import permutations

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import optimize, sparse
from sklearn.datasets import load_svmlight_file
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import average_precision_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.helpers import draw_binary_labels
from tp_ranking import APClassifier, APRanker, APRankerCV, reference
from tp_ranking.engine.optimization.cutting_planes import CuttingPlaneBundle


@pytest.fixture
def problem(rng):
    X, qid = rng.normal(size=(360, 6)), rng.permutation(np.arange(360) % 9)
    return X, (X[:, 0] - X[:, 1] + rng.normal(size=360) > 1).astype(int), qid


def compute_objective(w, alpha, X, y, qid=None):
    qid = np.zeros(len(y)) if qid is None else qid
    return alpha / 2 * w @ w + np.mean(
        [reference.hinge(X[qid == q] @ w, y[qid == q]) for q in set(qid)]
    )


@parametrize_with_checks(
    [APRanker(), APRanker(loss="smooth"), APRankerCV(alphas=2, cv=2), APClassifier()]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def solve_exactly(X, y, qid, alpha):
    """Solve the quadratic programme with one constraint per permutation of each query."""
    d, queries, rows, offsets = X.shape[1], np.unique(qid), [], []
    for q, slack in zip(queries, np.eye(len(queries)), strict=True):
        features, labels = X[qid == q], y[qid == q]
        truth = reference.psi(features, labels, np.argsort(-labels))
        for order in permutations(range(len(labels))):
            rows.append(np.r_[truth - reference.psi(features, labels, order), slack])
            offsets.append(1 - reference.average_precision(labels, order))
    solved = optimize.minimize(
        lambda v: alpha / 2 * v[:d] @ v[:d] + v[d:].mean(),
        np.r_[np.zeros(d), np.ones(len(queries))],
        jac=lambda v: np.r_[alpha * v[:d], np.full(len(queries), 1 / len(queries))],
        constraints=optimize.LinearConstraint(np.array(rows), offsets),
        method="SLSQP",
        options={"ftol": 1e-14, "maxiter": 500},
    )
    return compute_objective(solved.x[:d], alpha, X, y, qid)


@pytest.mark.parametrize("alpha", [10, 0.3, 0.01])
@pytest.mark.parametrize("queries", [1, 3])
def test_the_gap_is_a_true_bound(rng, alpha, queries):
    for _ in range(3):
        X, qid = rng.normal(size=(5 * queries, 3)), np.arange(queries).repeat(5)
        y = np.concatenate([draw_binary_labels(rng, 5) for _ in range(queries)])
        optimum = solve_exactly(X, y, qid, alpha)
        for tol in (0.5, 1e-3, 1e-7):
            model = APRanker(alpha, tol=tol, units="raw").fit(X, y, qid)
            excess = compute_objective(model.coef_, alpha, X, y, qid) / optimum - 1
            assert -1e-6 <= excess <= model.gap_ <= tol


@pytest.mark.parametrize(("alpha", "optimum"), [(1, 0.720051), (0.1, 0.543382), (0.01, 0.320306)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_known_optima(mnist, alpha, optimum, dtype):
    X, y = mnist.x_train.astype(dtype), mnist.y_train == 8
    model = APRanker(alpha, tol=1e-4, units="raw").fit(X, y)
    assert (
        optimum - 1e-6
        <= compute_objective(model.coef_, alpha, X, y)
        <= optimum * (1 + model.gap_) + 1e-6
    )
    assert max(model.history_["lower_bound"]) <= optimum + 1e-6


def test_full_bundle_keeps_a_valid_lower_bound(rng):
    few, many, bounds = CuttingPlaneBundle(20, 4), CuttingPlaneBundle(20, 50), [0.0]
    for _ in range(40):
        plane = rng.normal(size=20), rng.random()
        few.add_cutting_plane(*plane), many.add_cutting_plane(*plane)
        bounds.append(few.compute_lower_bound(1.0))
        assert bounds[-2] - 1e-9 <= bounds[-1] <= many.compute_lower_bound(1.0) + 1e-9


@pytest.mark.parametrize("alpha", [1, 100, 1e6])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_weights_are_accurate_even_where_zero_is_almost_optimal(problem, alpha, dtype):
    X, y, qid = problem
    exact = APRanker(alpha, tol=1e-8, units="raw").fit(X, y, qid).coef_
    found = APRanker(alpha, units="raw").fit(X.astype(dtype), y, qid).coef_
    assert found @ exact > 0.99 * np.linalg.norm(found) * np.linalg.norm(exact)


def test_score_with_weights_agrees_with_scikit_learn(problem, rng):
    X, y, _ = problem
    model, weights = APRanker().fit(X, y), rng.random(len(y))
    expected = average_precision_score(y, model.predict(X), sample_weight=weights)
    assert model.score(X, y, sample_weight=weights) == pytest.approx(expected)


def test_the_gap_holds_in_float32_when_the_objective_is_nearly_zero(rng):
    warnings.simplefilter("ignore", ConvergenceWarning)
    for _ in range(40):
        n, alpha = rng.choice([4, 15, 60]), 10.0 ** -rng.integers(7)
        X, y = (
            rng.normal(size=(n, rng.choice([3, 100]))).astype("float32"),
            draw_binary_labels(rng, n),
        )
        model, closer = (
            APRanker(alpha, units="raw").fit(X, y),
            APRanker(alpha, units="raw", tol=1e-7).fit(np.float64(X), y),
        )
        reached, lowest = (compute_objective(m.coef_, alpha, X, y) for m in (model, closer))
        assert reached / lowest - 1 <= model.gap_


def test_small_problems_of_every_shape_converge(rng):
    for i in range(300):
        n, d = rng.choice([4, 6, 15, 50]), rng.choice([1, 2, 3, 10, 40])
        X, y = (
            rng.normal(size=(n, d)).round(i % 3) * rng.choice([1, 10], d),
            draw_binary_labels(rng, n),
        )
        assert APRanker(0.01 if i % 2 else "scale").fit(X, y).gap_ <= 1e-3


@pytest.mark.parametrize("loss", ["hinge", "smooth", "ramp"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_fit_is_invariant_to_a_per_query_offset(problem, loss, form):
    X, y, qid = problem
    dated = form(np.c_[X, 1.7e9 + 1e5 * qid].astype("float32"))
    plain, other = (APRanker(loss=loss).fit(data, y, qid) for data in (X, dated))
    assert other.alpha_ == pytest.approx(plain.alpha_, rel=1e-4)
    assert other.score(dated, y, qid) == pytest.approx(plain.score(X, y, qid), abs=0.01)


def test_large_nullable_query_ids_stay_distinct(problem):
    X, y, qid = problem
    assert APRanker().fit(X, y, pd.Series(qid + 2**60, dtype="Int64")).n_queries_ == 9


def test_stopping_early_warns(problem):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert APRanker(1e-3, max_iter=2).fit(*problem).gap_ > 1e-3
    with pytest.warns(ConvergenceWarning, match="rounding error"):
        APRanker(tol=1e-9).fit(problem[0].astype("float32"), problem[1])


@pytest.mark.parametrize(
    "convert",
    [
        sparse.csr_array,
        sparse.csc_matrix,
        pd.DataFrame,
        np.asfortranarray,
        np.float32,
        lambda X: X + 1e7,
        lambda X: (X + 1000).astype("float32"),
        lambda X: X.repeat(2, axis=1)[:, ::2],
    ],
)
def test_fit_is_invariant_to_format_and_offset(problem, convert):
    X, y, qid = problem
    plain, other = (APRanker().fit(data, y, qid) for data in (X, convert(X)))
    assert other.alpha_ == pytest.approx(plain.alpha_, rel=1e-4)
    np.testing.assert_allclose(other.coef_, plain.coef_, atol=2e-3)


@pytest.mark.parametrize("loss", ["hinge", "smooth", "ramp"])
@pytest.mark.parametrize("factor", [1e-6, 255, 1e9])
def test_ranking_is_invariant_to_global_scale(problem, loss, factor):
    X, y, _ = problem
    plain, scaled = (
        APRanker(loss=loss).fit(data, y).decision_function(data) for data in (X, X * factor)
    )
    assert np.array_equal(np.argsort(plain), np.argsort(scaled))


@pytest.mark.parametrize(
    "rename", [str, float, lambda q: (q, "a"), lambda q: q if q % 2 else str(q)]
)
def test_fit_is_invariant_to_row_order_and_id_type(problem, rng, rename):
    X, y, qid = problem
    rows = rng.permutation(len(y))
    other = APRanker().fit(X[rows], 3 * y[rows] - 1, [rename(q) for q in qid[rows]])
    np.testing.assert_allclose(other.coef_, APRanker().fit(X, y, qid).coef_, atol=1e-9)


def test_queries_with_one_class_change_nothing_in_training(problem, rng):
    X, y, qid = problem
    more = np.r_[X, 9 * rng.normal(size=(4, 6))], np.r_[y, 0, 0, 1, 1], np.r_[qid, 20, 20, 21, 21]
    model = APRanker().fit(*more)
    np.testing.assert_allclose(model.coef_, APRanker().fit(X, y, qid).coef_, atol=1e-9)
    aps = [average_precision_score(y[qid == q], X[qid == q] @ model.coef_) for q in range(9)]
    assert model.score(*more) == pytest.approx(np.mean([*aps, 0, 1]))


@pytest.mark.parametrize("layout", ["C", "F", "sparse"])
def test_x_is_not_copied(rng, layout):
    X = rng.random((6000, 800), np.float32)
    size, y = X.nbytes, X[:, 0] > 0.8
    X = sparse.csr_array(X) if layout == "sparse" else np.asarray(X, order=layout)
    APRanker().fit(X, y)
    tracemalloc.start()
    APRanker().fit(X, y).decision_function(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size / 4


def test_search_pipeline_routing_and_joblib(problem, tmp_path):
    X, y, qid = problem
    pipeline = make_pipeline(StandardScaler(), APRanker())
    search = GridSearchCV(pipeline, {"apranker__alpha": [0.1, 1]}, cv=GroupKFold(3))
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(X, y, qid=qid, groups=qid)
    train, test = next(GroupKFold(3).split(X, y, qid))
    scaled = StandardScaler().fit(X[train]).transform(X)
    by_hand = APRanker(0.1).fit(scaled[train], y[train], qid[train])
    expected = by_hand.score(scaled[test], y[test], qid[test])
    assert search.cv_results_["split0_test_score"][0] == pytest.approx(expected)
    joblib.dump(search.best_estimator_, tmp_path / "model")
    assert np.array_equal(joblib.load(tmp_path / "model").predict(X), search.predict(X))


def test_cv_equals_separate_fits_on_whole_queries(problem):
    X, y, qid = problem
    model = APRankerCV([0.01, 100], cv=3, loss="hinge", tol=1e-10).fit(X, y, qid)
    for fold, (train, test) in enumerate(
        GroupKFold(3, shuffle=True, random_state=0).split(X, y, qid)
    ):
        for row, alpha in enumerate([100, 0.01]):
            alone = APRanker(alpha, tol=1e-9).fit(X[train], y[train], qid[train])
            expected = alone.score(X[test], y[test], qid[test])
            assert model.cv_scores_[row, fold] == pytest.approx(expected, abs=1e-3)
    assert model.alpha_ == model.alphas_[model.cv_scores_.mean(axis=1).argmax()]


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (lambda X, y, q: APRanker().fit(X, 0 * y), "only one class"),
        (lambda X, y, q: APRanker().fit(X, y, qid=y), "only one class"),
        (lambda X, y, q: APRanker().fit(X, np.where(y, "yes", "no")), "one number per row"),
        (lambda X, y, q: APRanker().fit(X, y, q[1:]), "inconsistent"),
        (lambda X, y, q: APRanker().fit(X, y, np.where(q, q, np.nan)), "missing"),
        (lambda X, y, q: APRanker().fit(X, y, pd.Series(q, dtype="string").shift()), "missing"),
        (lambda X, y, q: APRanker().fit(sparse.csr_array(X * np.inf), y), "infinity"),
        (lambda X, y, q: APRanker().fit(X, y, q).score(X, y), "score needs qid"),
        (lambda X, y, q: APRanker().fit(X, q % 5 + 1), "Set relevant_from"),
        (lambda X, y, q: APRanker().fit(X, (q + 1) / 10), "Set relevant_from"),
        (lambda X, y, q: APRanker().fit(X, 0 * y + 1), "one class"),
        (lambda X, y, q: APRanker().fit(X, y, q / 7), "sample_weight="),
        (lambda X, y, q: APRanker().fit(X, y, group=q), "add up to 360"),
        (lambda X, y, q: APRanker().fit(X, y, q, group=[360]), "different queries"),
        (lambda X, y, q: APRanker().fit(X, y, sample_weight=-y), "negative"),
        (lambda X, y, q: APRanker(0).fit(X, y), "alpha"),
        (lambda X, y, q: APRanker(loss="log").fit(X, y), "loss"),
        (lambda X, y, q: APRankerCV().fit(X[:3], [1, 0, 0]), "2 relevant"),
    ],
)
def test_errors_name_the_cause(problem, action, cause):
    with pytest.raises(ValueError, match=cause):
        action(*problem)


def test_the_ramp_improves_its_own_objective(problem):
    X, y, _ = problem

    def ramp(w):
        scores = X @ w
        inversions = np.maximum(scores[y == 0] - scores[y == 1, None], 0)
        return compute_objective(w, 0.01, X, y) - 2 * inversions.mean()

    refined = APRanker(0.01, "ramp", units="raw").fit(X, y)
    assert ramp(refined.coef_) < ramp(APRanker(0.01, units="raw").fit(X, y).coef_) - 0.01
    assert np.isnan(refined.gap_)


def test_constant_features_give_zero():
    assert not APRanker().fit(np.full((4, 2), 0.1), [0, 1, 0, 1]).coef_.any()


def compute_class_aps(data, **settings):
    X, y = data.x_train, data.y_train
    return [
        APRanker(**settings).fit(X, y == c).score(data.x_test, data.y_test == c) for c in range(10)
    ]


def test_quality_on_the_lab_data(mnist):
    assert np.mean(compute_class_aps(mnist)) >= 0.893
    assert np.mean(compute_class_aps(mnist, loss="smooth")) >= 0.897


@pytest.mark.slow
def test_quality_on_all_of_mnist(full_mnist):
    aps = compute_class_aps(full_mnist)
    assert aps[8] >= 0.855 and np.mean(aps) >= 0.935
    assert np.mean(compute_class_aps(full_mnist, loss="smooth")) >= 0.9455
    assert np.mean(compute_class_aps(full_mnist, loss="ramp")) >= 0.943


@pytest.mark.slow
def test_quality_on_ohsumed(real_file):
    parts = [
        load_svmlight_file(str(real_file(f"ohsumed/S{i}.txt.gz")), query_id=True)
        for i in range(1, 6)
    ]
    default, tuned, searched = [], [], []
    for fold in range(5):
        *train, validation, test = parts[fold:] + parts[:fold]
        X, y, qid = zip(*train, strict=True)
        train = sparse.vstack(X), np.concatenate(y), np.concatenate(qid)
        default.append(APRanker().fit(*train).score(*test))
        searched.append(APRankerCV().fit(*train).score(*test))
        models = [APRanker(alpha, units="raw").fit(*train) for alpha in (0.001, 0.01, 0.1, 1, 10)]
        tuned.append(max(models, key=lambda model: model.score(*validation)).score(*test))
    assert np.mean(default) >= 0.44 and np.mean(tuned) >= 0.445 and np.mean(searched) >= 0.445
