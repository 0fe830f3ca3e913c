"""The solver's shortcuts, which start at thousands of rows, against plain computations."""

import numpy as np
import pytest
from scipy import optimize, sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer

from tp_ranking import APRanker
from tp_ranking.engine.inference import Queries
from tp_ranking.engine.optimization.cutting_planes import CuttingPlaneBundle
from tp_ranking.engine.optimization.line_search import Loss, Point
from tp_ranking.engine.optimization.preconditioner import estimate_hessian
from tp_ranking.engine.optimization.simplex_qp import solve_simplex_qp
from tp_ranking.engine.optimization.solver import Solver
from tp_ranking.engine.preprocessing.design_matrix import DesignMatrix
from tp_ranking.engine.preprocessing.training_set import TrainingSet
from tp_ranking.engine.smooth_ap import compute_smoothed_loss

ROW_GENERATORS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "heavy tails": lambda rng, shape: rng.standard_t(2, shape),
    "ties": lambda rng, shape: np.float64(rng.integers(2, size=shape)),
    "offset float32": lambda rng, shape: np.float32(rng.normal(size=shape) + 100),
}


def draw_problem(rng, row_count, kind="normal", positive_fraction=0.1, noise=1.0):
    X = ROW_GENERATORS[kind](rng, (row_count, 8))
    scores = np.float64(X) @ rng.normal(size=8) + noise * rng.logistic(size=row_count)
    return X, scores > np.quantile(scores, 1 - positive_fraction)


def compute_objective(model, X, y, counts=None, compute_loss=Queries.compute_hinge):
    rows = np.arange(len(y)).repeat(1 if counts is None else counts)
    loss = compute_loss(Queries(y[rows]), (np.float64(X) @ model.coef_)[rows])[0]
    return model.alpha_ / 2 * model.coef_ @ model.coef_ + loss


@pytest.mark.parametrize("kind", ROW_GENERATORS)
@pytest.mark.parametrize(
    ("row_count", "positive_fraction", "noise"),
    [(3000, 0.3, 0.01), (3000, 0.003, 1), (3000, 0.1, 30), (45_000, 0.05, 1), (45_000, 0.9, 0.3)],
)
def test_gap_is_a_true_bound_on_long_lists(rng, kind, row_count, positive_fraction, noise):
    X, y = draw_problem(rng, row_count, kind, positive_fraction, noise)
    model = APRanker(units="raw").fit(X, y)
    exact = APRanker(model.alpha_, tol=1e-6, units="raw").fit(np.float64(X), y)
    objective, optimum = compute_objective(model, X, y), compute_objective(exact, X, y)
    assert model.history_["objective"][-1] == pytest.approx(objective, rel=1e-5)
    assert max(model.history_["lower_bound"]) <= optimum * (1 + 1e-5)
    assert objective / optimum - 1 <= model.gap_ <= model.tol


@pytest.mark.parametrize("row_count", [300, 45_000])
def test_gap_is_a_true_bound_with_weights(rng, row_count):
    X, y = draw_problem(rng, row_count)
    counts = rng.integers(12, size=row_count)
    model = APRanker(units="raw").fit(X, y, sample_weight=counts)
    exact = APRanker(model.alpha_, tol=1e-5, units="raw")
    exact.fit(X.repeat(counts, axis=0), y.repeat(counts))
    objective, optimum = (compute_objective(fit, X, y, counts) for fit in (model, exact))
    assert model.history_["objective"][-1] == pytest.approx(objective)
    assert -1e-5 <= objective / optimum - 1 <= model.gap_ <= model.tol


def test_objective_is_exact_when_max_iter_stops_a_binned_fit(rng):
    X, y = draw_problem(rng, 5000)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = APRanker(max_iter=1, units="raw").fit(X, y)
    assert model.history_["objective"][-1] == pytest.approx(compute_objective(model, X, y), 1e-12)


@pytest.mark.parametrize("row_count", [3000, 45_000])
def test_binned_smooth_fit_is_within_tol_of_the_exact_fit(rng, row_count):
    X, y = draw_problem(rng, row_count)
    fits = (APRanker(loss="smooth", tol=tol, units="raw").fit(X, y) for tol in (1e-3, 1e-7))
    binned, exact = (compute_objective(fit, X, y, None, compute_smoothed_loss) for fit in fits)
    assert binned == pytest.approx(exact, rel=1e-3)


def test_hessian_estimate_is_close_to_finite_differences(rng):
    X, y = draw_problem(rng, 45_000)
    design, w = DesignMatrix(TrainingSet(X, y), robust=False), APRanker().fit(X, y).coef_
    loss, step = Loss(Queries(y).compute_hinge, max_trials=1), 0.02
    differences = [
        loss.evaluate(X @ (w + d))[1] - loss.evaluate(X @ (w - d))[1] for d in step * np.eye(8)
    ]
    expected = np.array(differences) @ X / (2 * step)
    actual = estimate_hessian(design, Point.evaluate(w, X @ w, loss), loss)
    eigenvalues = np.linalg.eigvals(np.linalg.solve(actual, expected)).real
    assert 0.6 < eigenvalues.min() <= eigenvalues.max() < 1.5


def test_full_bundle_keeps_both_planes_of_an_iteration():
    bundle = CuttingPlaneBundle(feature_count=6, capacity=4)
    bounds = []
    for gradient in np.eye(6):
        bundle.add_cutting_plane(gradient, 2.0)
        bundle.add_cutting_plane(np.zeros(6), -1.0)  # never active
        bounds.append(bundle.compute_lower_bound(1.0))
    assert (np.diff(bounds) > 0).all()


def test_simplex_qp_matches_slsqp(rng):
    for _ in range(30):
        plane_count = rng.integers(1, 12)
        A, b = rng.normal(size=(plane_count, rng.integers(1, 8))), rng.normal(size=plane_count)
        G, weights = A @ A.T, rng.dirichlet(np.ones(plane_count))
        expected = optimize.minimize(
            lambda x, G, b: x @ G @ x / 2 - b @ x,
            weights,
            args=(G, b),
            bounds=optimize.Bounds(0, 1),
            constraints=optimize.LinearConstraint(np.ones(plane_count), 1, 1),
            method="SLSQP",
            tol=1e-12,
        )
        solve_simplex_qp(G, b, weights)
        assert weights.min() >= 0 and weights.sum() == pytest.approx(1)
        assert weights @ G @ weights / 2 - b @ weights == pytest.approx(expected.fun, abs=1e-7)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("loss", ["hinge", "smooth", "ramp"])
def test_fit_handles_a_step_to_zero_loss(rng, dtype, loss):
    """With one distant negative, the first step makes every row's weight and curvature 0."""
    for row_count in (30, 700, 2500):
        X, y = dtype(rng.normal(size=(row_count, 3))), np.arange(row_count) > 0
        X[0] = 9
        assert APRanker(loss=loss).fit(X, y).score(X, y) == pytest.approx(1)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_dual_steps_solve_a_wide_problem_in_few_iterations(rng, is_weighted):
    X, y = rng.normal(size=(200, 2000)), np.arange(200) % 10 == 0
    counts = rng.integers(1, 4, size=200) if is_weighted else None
    model = APRanker(units="raw").fit(X, y, sample_weight=counts)
    assert model.n_iter_ < 20 and model.gap_ <= model.tol
    assert model.history_["objective"][-1] == pytest.approx(compute_objective(model, X, y, counts))


@pytest.mark.parametrize("offset", [0, 1e6])
def test_wide_fit_in_the_row_space_reaches_the_optimum(rng, offset):
    X = rng.normal(size=(190, 5)) @ rng.normal(size=(5, 3000)) + rng.normal(size=(190, 3000))
    y = X[:, 0] + rng.normal(size=190) > 2
    model = APRanker(1.0, units="raw").fit(X + offset, y)
    exact = APRanker(1.0, tol=1e-5, units="raw").fit(sparse.csr_array(X), y)
    excess = compute_objective(model, X, y) / compute_objective(exact, X, y) - 1
    assert -1e-5 <= excess <= model.gap_ <= model.tol


@pytest.mark.parametrize("seed", range(4))
def test_smooth_fit_recovers_from_a_poor_hessian(seed):
    """With skewed columns and few positives, the first Newton step is far too long."""
    rng = np.random.default_rng(seed)
    X = np.exp(rng.normal(size=(45_000, 10)))
    scores = X @ rng.normal(size=10)
    y = scores > np.quantile(scores, 0.998)
    assert APRanker(loss="smooth").fit(X, y).score(X, y) > 0.998


@pytest.mark.parametrize("scale", [1e-17, 1e17])
def test_raw_float32_fit_is_invariant_to_an_extreme_scale(rng, scale):
    X, y = draw_problem(rng, 3000)
    plain, scaled = (APRanker(units="raw").fit(np.float32(data), y) for data in (X, X * scale))
    assert scaled.history_["objective"][-1] == pytest.approx(plain.history_["objective"][-1], 1e-3)


@pytest.mark.parametrize("period", [2, 4, 8])
def test_units_of_a_periodic_column_do_not_depend_on_the_format(rng, period):
    X, y = draw_problem(rng, 4000)
    X[:, 1] = np.arange(4000) % period == 0
    dense, csr = (APRanker().fit(data, y).units_ for data in (X, sparse.csr_array(X)))
    np.testing.assert_allclose(dense, csr, rtol=0.01)


@pytest.mark.parametrize("row_count", [12, 60, 250])
@pytest.mark.parametrize("alpha_factor", [0.02, 1, 50])
def test_dual_steps_reach_the_optimum_of_plain_planes(rng, row_count, alpha_factor):
    """The oracle keeps every tangent plane, and evaluates each minimiser of their model."""
    X = rng.normal(size=(row_count, 30)) * rng.lognormal(size=(row_count, 1))
    y, query = np.arange(row_count) % 3 == 0, np.int32(np.arange(row_count) // 6 % 2)
    alpha, queries = alpha_factor * X.var(axis=0).sum() / row_count, Queries(y, query)
    bundle, w, upper_bound, lower_bound = CuttingPlaneBundle(30), np.zeros(30), np.inf, 0
    while upper_bound > (1 + 1e-4) * lower_bound:
        hinge, row_weights = queries.compute_hinge(X @ w)
        upper_bound = min(upper_bound, alpha / 2 * w @ w + hinge)
        bundle.add_cutting_plane(row_weights @ X, hinge - row_weights @ X @ w)
        lower_bound = bundle.compute_lower_bound(alpha)
        w = bundle.get_minimizer(alpha)

    model = APRanker(alpha, units="raw").fit(X, y, query)
    objective = alpha / 2 * model.coef_ @ model.coef_ + queries.compute_hinge(X @ model.coef_)[0]
    assert max(model.history_["lower_bound"]) <= upper_bound
    assert objective / upper_bound - 1 <= model.gap_ <= model.tol


@pytest.mark.parametrize("capacity", [4, 50])
def test_mean_row_weights_give_the_minimizer_as_the_bundle_grows_and_merges(rng, capacity):
    X, bundle = rng.normal(size=(9, 40)), CuttingPlaneBundle(40, capacity)
    bundle.keep_row_weights(np.zeros(9))
    for row_weights in rng.normal(size=(70, 9)):
        bundle.add_cutting_plane(row_weights @ X, rng.random(), row_weights)
        bundle.compute_lower_bound(2.0)
        expected = -bundle.get_mean_row_weights() @ X / 2
        np.testing.assert_allclose(bundle.get_minimizer(2.0), expected, atol=1e-12)


@pytest.mark.parametrize("loss", ["smooth", "ramp"])
def test_local_solve_begins_at_the_given_weights(rng, loss):
    design = DesignMatrix(TrainingSet(*draw_problem(rng, 300)), robust=False)
    first = Solver(design).solve(loss, 0.01, 1e-3, 100)
    second = Solver(design).solve(loss, 0.01, 1e-3, 100, start=first.w)
    assert second.objectives[0] == pytest.approx(first.objectives[-1])


@pytest.mark.parametrize("offset", [20_250_101, 1.7e9])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_offset_in_a_sparse_column_changes_neither_the_optimum_nor_the_bound(
    rng, offset, is_weighted
):
    words, days = sparse.random_array((500, 300), density=0.03, rng=rng), rng.integers(4, size=500)
    y, query = days + rng.normal(size=500) > 2.5, np.arange(500) % 2
    weights = rng.integers(3, size=500) if is_weighted else None
    exact, model = (
        APRanker(tol=tol).fit(
            sparse.hstack([words, column[:, None]], format="csr"), y, query, sample_weight=weights
        )
        for column, tol in ((days, 1e-6), (days + offset, 1e-3))
    )
    optimum = exact.history_["objective"][-1]
    assert max(model.history_["lower_bound"]) <= optimum * (1 + 1e-6)
    assert model.history_["objective"][-1] / optimum - 1 <= model.gap_ <= model.tol
    assert model.coef_[-1] == pytest.approx(exact.coef_[-1], rel=0.05)


def test_many_documents_with_frequent_words_need_few_iterations(rng):
    cells = np.arange(20_000).repeat(60), rng.zipf(1.2, 20_000 * 60) % 8000
    X = TfidfTransformer().fit_transform(sparse.csr_array((np.ones(20_000 * 60), cells)))
    scores = X @ rng.normal(size=8000)
    y = scores / scores.std() + rng.logistic(size=20_000) > 3
    assert APRanker().fit(X, y).n_iter_ < 30


def test_few_dominant_columns_need_few_iterations(rng):
    X = rng.normal(size=(1500, 500)) * rng.lognormal(0, 2, 500)
    scores = X @ rng.normal(size=500)
    y = scores / scores.std() + 0.7 * rng.normal(size=1500) > 1
    alpha = APRanker(units="raw").fit(X, y).alpha_ / 100
    assert APRanker(alpha, units="raw").fit(X, y).n_iter_ < 50


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_fit_stops_once_rounding_prevents_progress(rng):
    for X in np.float32(rng.normal(size=(30, 2, 200))):
        assert APRanker(tol=1e-6).fit(X, [0, 1]).n_iter_ < 100


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_constant_columns_do_not_set_alpha_from_rounding_error(convert):
    model = APRanker(units="raw").fit(convert(np.full((12, 1), 3.3)), np.arange(12) % 2)
    assert model.alpha_ == 1 and model.coef_ == pytest.approx(0, abs=1e-12)
