"""The solver's plans, the iterations of each phase, and the default alpha."""

from collections import Counter

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from tp_common.sampling import sample_by_weight
from tp_ranking import APRanker
from tp_ranking.engine.optimization.cutting_planes import CuttingPlaneBundle
from tp_ranking.engine.optimization.plan import choose_plan
from tp_ranking.engine.optimization.solver import Solver
from tp_ranking.engine.preprocessing.design_matrix import DesignMatrix
from tp_ranking.engine.preprocessing.training_set import TrainingSet
from tp_ranking.engine.product_cache import cache_products


def draw_labels(rng, X):
    scores = X @ rng.normal(size=X.shape[1])
    return scores / scores.std() + rng.normal(size=X.shape[0]) > 1.5


def build_design(rng, shape, kind="dense"):
    X = rng.normal(size=shape)
    query = np.int32(np.arange(len(X)) // 100) if kind == "queries" else None
    matrix = sparse.csr_array(X) if kind == "sparse" else X
    return DesignMatrix(TrainingSet(matrix, draw_labels(rng, X), query), robust=False)


def draw_text(rng, row_count):
    cells = np.arange(row_count).repeat(40), rng.zipf(1.3, 40 * row_count) % 5000
    return TfidfTransformer().fit_transform(sparse.csr_array((np.ones(40 * row_count), cells)))


def solve_with_default_alpha(design, tol=1e-3, max_iter=1000):
    solver = Solver(design)
    return solver.solve("hinge", solver.compute_default_alpha(), tol, max_iter)


@pytest.mark.parametrize(
    ("shape", "kind", "is_search", "expected"),
    [
        ((500, 10), "dense", False, "uses_lbfgs"),
        ((5000, 10), "dense", False, "bin_count uses_lbfgs"),
        ((50_000, 10), "dense", False, "has_warm_start bin_count uses_lbfgs"),
        ((50_000, 10), "sparse", False, "bin_count uses_lbfgs"),
        ((50_000, 10), "queries", False, "uses_lbfgs"),
        ((2500, 1000), "dense", False, ""),
        ((100, 6000), "dense", False, "uses_row_space"),
        ((100, 6000), "sparse", False, ""),
        ((400, 2000), "dense", False, ""),
        ((400, 2000), "dense", True, "uses_row_space"),
    ],
)
def test_the_plan_of_each_shape(rng, shape, kind, is_search, expected):
    plan = choose_plan(build_design(rng, shape, kind), is_search=is_search)
    assert [name for name, value in plan._asdict().items() if value] == expected.split()


@pytest.mark.parametrize(
    ("shape", "tol", "limits"),
    [
        ((500, 10), 1e-3, {"L-BFGS": 8}),
        ((5000, 40), 1e-3, {"binned L-BFGS": 8}),
        ((100_000, 10), 1e-3, {"binned L-BFGS": 3}),
        ((300, 900), 1e-3, {"dual ascent": 12}),
        ((3000, 10), 1e-7, {"binned L-BFGS": 20, "L-BFGS": 20, "dual ascent": 80}),
    ],
)
def test_the_iterations_of_each_phase(rng, shape, tol, limits):
    result = solve_with_default_alpha(build_design(rng, shape), tol)
    counts = Counter(result.phases)
    assert result.converged and list(counts) == list(limits) and counts <= Counter(limits)
    assert result.phases == sorted(result.phases, key=list(limits).index)


def test_the_warm_start_gains_most_of_the_decrease(rng):
    design = build_design(rng, (50_000, 10))
    first, *_, last = solve_with_default_alpha(design).objectives
    assert first - last < 0.1 * (design.training_set.queries.hinge_at_zero - last)


@pytest.mark.parametrize("shape", [(3000, 10), (500, 60), (100, 6000)])
def test_max_iter_bounds_all_phases_together(rng, shape):
    for max_iter in (1, 2, 5, 14):
        result = solve_with_default_alpha(build_design(rng, shape), 1e-9, max_iter)
        assert result.n_iter == len(result.objectives) - 1 == max_iter


def test_a_bundle_that_shrinks_for_row_weights_keeps_its_bound(rng):
    bundle = CuttingPlaneBundle(50)
    for gradient in rng.normal(size=(60, 50)):
        bundle.add_cutting_plane(gradient, 5.0)
        bound = bundle.compute_lower_bound(10.0)
    bundle.keep_row_weights(np.zeros(400_000))  # only 20 such planes are kept
    assert bundle.compute_lower_bound(10.0) == pytest.approx(bound) and bundle._count == 20


def test_the_default_alpha_matches_logistic_regression_on_noisy_text(rng):
    X = draw_text(rng, 16_000)
    y = draw_labels(rng, X)
    own, baseline = (
        average_precision_score(y[6000:], m.fit(X[:6000], y[:6000]).decision_function(X[6000:]))
        for m in (APRanker(), LogisticRegression())
    )
    assert own > baseline - 0.005


def test_the_alpha_of_text_follows_its_noise_and_not_its_format(rng):
    X, counts = draw_text(rng, 1500), rng.integers(1, 3, size=1500)
    y, rows = draw_labels(rng, X), np.arange(1500).repeat(counts)
    clean, noisy = (APRanker().fit(X, labels).alpha_ for labels in (y, rng.permutation(y)))
    assert noisy > 5 * clean
    csr, dense = (APRanker(units="raw").fit(data, y).alpha_ for data in (X, X.toarray()))
    assert csr == pytest.approx(dense)
    weighted = APRanker().fit(X, y, sample_weight=counts)
    assert weighted.alpha_ == pytest.approx(APRanker().fit(X[rows], y[rows]).alpha_)


def test_each_row_is_sampled_in_proportion_to_its_weight(rng):
    for count in (1, 7, 1000):
        weights = rng.lognormal(0, 2, 50) * (rng.random(50) < 0.7)
        actual = np.bincount(sample_by_weight(weights, count), minlength=50)
        assert np.abs(actual - count * weights / weights.sum()).max() <= 1
        assert not actual[weights == 0].any()


def test_a_cached_product_is_never_stale(rng):
    X, w = rng.normal(size=(6, 3)), rng.normal(size=3)
    view = cache_products(X)
    derived = view.copy()
    for _ in range(3):
        (view @ w)[:] = 0
        np.testing.assert_allclose([view @ w, derived @ w], [X @ w, np.array(derived) @ w])
        w += rng.integers(2)
        derived *= 2
