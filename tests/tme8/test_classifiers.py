import numpy as np
import pytest
from scipy import stats
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.estimator_checks import check_estimator

from tests.helpers import fit_logistic_baseline, run_python
from tp_tme8 import GaussianClassifier, LogisticClassifier, learnGauss, logpobs, reference, reject
from tp_tme8.lab.half_precision import HalfPrecisionGaussian


@pytest.fixture
def blobs(rng):
    y = rng.permutation(np.arange(90) % 3)
    return rng.normal(size=(3, 5))[y] + rng.normal(size=(90, 5)), y


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        GaussianClassifier(),
        LogisticClassifier(),
        pytest.param(LogisticClassifier("ascent"), marks=pytest.mark.slow),
        LogisticClassifier("lbfgs"),
    ],
    ids=str,
)
def test_scikit_learn_checks(model, backend):
    outcomes = check_estimator(model.set_params(backend=backend), on_fail=None)
    assert len(outcomes) > 40
    assert [(o["check_name"], o["exception"]) for o in outcomes if o["status"] == "failed"] == []


@pytest.mark.parametrize("offset", [0, 1e6])
def test_gaussian_is_the_definition(blobs, backend, offset):
    X, y = blobs[0] + offset, blobs[1]
    X[y == 0, 0], X[y == 1, 1] = offset + 0.1, offset + 1e-4 * blobs[0][y == 1, 1]
    spreads = np.array([(X[y == c] - X[y == c][0]).std(axis=0) for c in range(3)])
    spreads[0, 0] = 1
    expected = [stats.norm(X[y == c].mean(axis=0), spreads[c]).logpdf(X).sum(1) for c in range(3)]
    actual = GaussianClassifier(backend, var_smoothing=0).fit(X, y).log_likelihood(X).T
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(logpobs(X, learnGauss(X, y)), actual, rtol=1e-6)


@pytest.mark.parametrize("order", "CF")
def test_gaussian_is_naive_bayes_with_equal_priors(blobs, order):
    baseline = GaussianNB(priors=np.ones(3) / 3, var_smoothing=0).fit(*blobs)
    actual = GaussianClassifier(var_smoothing=0).fit(np.asarray(blobs[0], order=order), blobs[1])
    np.testing.assert_allclose(actual.predict_proba(blobs[0]), baseline.predict_proba(blobs[0]))


def test_samples_match_the_class_moments():
    X = [[5, 4, 0], [5, 6, 2], [0, 0, 0], [10, 10, 10]]
    images = GaussianClassifier().fit(X, list("aabb")).sample(["a"] * 5000, 0)
    np.testing.assert_allclose(images[:, :2].mean(axis=0), [5, 5], atol=0.05)
    np.testing.assert_allclose(images[:, :2].std(axis=0), [0, 1], atol=0.05)
    assert abs(np.corrcoef(images[:, 1:].T)[0, 1]) < 0.05 and images.min() == 0


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("tol", [0, 0.01])
def test_ascent_is_the_definition(blobs, backend, tol):
    X, y = blobs
    model = LogisticClassifier("ascent", backend, step=0.01, max_iter=40, tol=tol).fit(X, y)
    start = 0.01 * np.random.RandomState(0).uniform(-1, 1, (3, 6))
    for c in range(3):
        w, b, curve = reference.ascend(X, y == c, start[c, :5], start[c, 5], 0.01, 40, tol)
        np.testing.assert_allclose([*model.coef_[c], model.intercept_[c]], [*w, b], atol=1e-6)
        np.testing.assert_allclose(model.likelihoods_[c], curve, rtol=1e-6)


@pytest.mark.parametrize("C", [0.01, 1, 100])
@pytest.mark.parametrize("classes", [2, 3])
def test_lbfgs_agrees_with_scikit_learn(blobs, C, classes):
    X, y = blobs[0] * [1, 10, 0.1, 1, 1] + 3, blobs[1] % classes
    actual = LogisticClassifier("lbfgs", C=C, tol=1e-13).fit(X, y)
    baseline = np.column_stack(
        [fit_logistic_baseline(X, y == label, C).predict_proba(X)[:, 1] for label in range(classes)]
    )
    expected = baseline / baseline.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(actual.predict_proba(X), expected, atol=1e-4)


@pytest.mark.parametrize("step", [10, 1e30])
def test_a_step_that_diverges_stays_finite(blobs, backend, step):
    with pytest.warns(ConvergenceWarning, match="diverges"):
        model = LogisticClassifier("ascent", backend, step=step).fit(*blobs)
    assert np.isfinite([*np.concatenate(model.likelihoods_), *model.coef_.ravel()]).all()
    assert np.isfinite(model.predict_proba(blobs[0])).all()


@pytest.mark.parametrize("model", [GaussianClassifier(), LogisticClassifier("lbfgs", C=100)])
def test_single_image_class_constant_pixel_and_arbitrary_labels(model):
    X, y = [[0, 1, 0], [1, 1, 0], [9, 1, 0], [8, 1, 0], [4, 1, 9]], [-7, -7, 40, 40, 3]
    assert model.fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (lambda X, y: GaussianClassifier("torch").fit(X, y), "backend"),
        (lambda X, y: GaussianClassifier().fit(X, y).sample([7]), "not among"),
        (lambda X, y: LogisticClassifier("sgd").fit(X, y), "solver"),
        (lambda X, y: LogisticClassifier("ascent", step=0).fit(X, y), "step"),
        (lambda X, y: LogisticClassifier(step=0.1).fit(X, y), "solver='ascent'"),
        (lambda X, y: LogisticClassifier().fit(X, 0 * y), "one class"),
        (lambda X, y: learnGauss(X, y[1:]), "90 labels"),
        (lambda X, y: logpobs(X[:, 1:], learnGauss(X, y)), "theta must"),
        (lambda X, y: reject(y), "shape"),
    ],
)
def test_errors_name_the_cause(blobs, action, cause):
    with pytest.raises(ValueError, match=cause):
        action(*blobs)


def count_correct(model, data):
    parts = (data.x_train, data.y_train), (data.x_test, data.y_test)
    return [int((model.predict(X) == y).sum()) for X, y in parts]


def test_gaussian_on_usps(usps, backend):
    assert count_correct(
        GaussianClassifier(backend, var_smoothing=0).fit(usps.x_train, usps.y_train), usps
    ) == [5995, 1568]


def test_float16_reproduces_the_original_lab_accuracy(usps):
    assert count_correct(HalfPrecisionGaussian(usps.x_train, usps.y_train), usps)[1] == 1571


@pytest.mark.slow
def test_backends_agree_on_usps(usps, keras):
    a, b = (
        LogisticClassifier("ascent", backend=n).fit(usps.x_train, usps.y_train)
        for n in ("numpy", "keras")
    )
    np.testing.assert_allclose(a.coef_, b.coef_, atol=1e-4)
    assert np.array_equal(a.predict(usps.x_test), b.predict(usps.x_test))
    assert a.step_ == 5e-5
    assert np.divide(count_correct(a, usps), [7291, 2007]) == pytest.approx([0.941, 0.9], abs=0.003)


def test_the_first_drop_does_not_stop_the_ascent(usps):
    model = LogisticClassifier("ascent", tol=1e-3, max_iter=1000).fit(usps.x_train, usps.y_train)
    assert all(curve[1] < curve[0] and 30 < len(curve) < 1000 for curve in model.likelihoods_)


def test_the_fallback_never_imports_tensorflow():
    code = """import sys, tp_tme8
for model in tp_tme8.GaussianClassifier(), tp_tme8.LogisticClassifier():
    model.fit([[0], [1]], [0, 1]).predict([[1]])
print({"keras", "tensorflow"} & set(sys.modules))"""
    assert run_python("-c", code).stdout == "set()\n"


BUNDLED = pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])


@BUNDLED
def test_default_logistic_matches_scikit_learn_on_raw_tables(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    actual = LogisticClassifier(tol=1e-9).fit(X[::2], y[::2]).predict_proba(X[1::2])
    baseline = LogisticRegression(solver="newton-cg", tol=1e-10, max_iter=999).fit(X[::2], y[::2])
    np.testing.assert_allclose(actual, baseline.predict_proba(X[1::2]), atol=5e-3)
    default = LogisticClassifier().fit(X[::2], y[::2])
    assert default.score(X[1::2], y[1::2]) == pytest.approx(
        baseline.score(X[1::2], y[1::2]), abs=0.005
    )


@BUNDLED
def test_the_default_gaussian_is_as_good_as_naive_bayes_in_any_unit(name, rng):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    actual = cross_val_score(GaussianClassifier(), X, y)
    assert actual.mean() >= cross_val_score(GaussianNB(), X, y).mean() - 0.01
    for units in (1e-7, 1e7, 10.0 ** rng.integers(-7, 8, X.shape[1])):
        assert cross_val_score(GaussianClassifier(), X * units, y) == pytest.approx(actual)


def test_the_default_gaussian_has_priors_and_handles_constant_classes(blobs):
    X, y = blobs[0], np.minimum(blobs[1], 1)
    expected = GaussianNB(var_smoothing=0).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(GaussianClassifier().fit(X, y).predict_proba(X), expected)
    X, y = np.tile([[2, 1], [4, 0], [3, 1]], (3, 1)), [0, 1, 2] * 3
    assert GaussianClassifier().fit(X, y).score(X, y) == 1


def test_the_default_gaussian_keeps_a_narrow_spread_that_marks_a_class(rng):
    y = rng.integers(0, 2, 4000)
    X = rng.normal(size=(len(y), 2)) * np.where(y == 1, 0.1, 1)[:, None]
    actual, baseline = (
        cross_val_score(m, X, y).mean() for m in (GaussianClassifier(), GaussianNB())
    )
    assert actual >= baseline - 0.01


def test_the_default_gaussian_is_robust_to_columns_that_are_nearly_always_zero(rng):
    y = (rng.random(4000) < 0.1).astype(int)
    X = np.column_stack([rng.normal(4 * y), rng.random((len(y), 300)) < 0.002])
    assert cross_val_score(GaussianClassifier(), X, y).mean() > 0.95


def test_smoothing_adds_a_fraction_of_the_largest_variance(blobs):
    plain, smoothed = (GaussianClassifier(var_smoothing=s).fit(*blobs).variances_ for s in (0, 0.5))
    np.testing.assert_allclose(smoothed, plain + plain.max() / 2)


def test_a_column_that_is_constant_up_to_rounding(blobs, backend):
    X, y = blobs
    X[:, 0] = np.where(np.arange(90) % 2, 0.1 + 0.2, 0.3) * (1 + y)
    model = GaussianClassifier(backend, var_smoothing=0).fit(X, y)
    theta = learnGauss(X, y)
    np.testing.assert_allclose(model.log_likelihood(X).T, reference.logpobs(X, theta), rtol=1e-9)
    np.testing.assert_allclose(logpobs(X, theta), reference.logpobs(X, theta), rtol=1e-9)


@pytest.mark.parametrize("row", [0, 1])
@pytest.mark.parametrize("value", [1e7, -1e7, 1e10])
@pytest.mark.parametrize("row_count", [9000, 33_000])
def test_outlier_does_not_cause_false_convergence(rng, row, value, row_count):
    X = rng.normal(size=(row_count, 4))
    y = 2 * X[:, 3] + X[:, 0] + rng.logistic(size=row_count) > 0
    X[row, 3] = value
    # The outlier either agrees with the column's weight, or forces it to 0.
    rest = np.delete(X, row, axis=0)[:, : 4 if y[row] == (value > 0) else 3]
    expected = LogisticRegression().fit(rest, np.delete(y, row)).score(rest, np.delete(y, row))
    assert LogisticClassifier("lbfgs").fit(X, y).score(X, y) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("thresholds", [[0], [4], [-1, 3]])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_warm_started_fit_matches_scikit_learn(rng, thresholds, is_weighted):
    X = rng.normal(size=(40_000, 5)) * [1, 1, 10, 0.1, 1] + 3
    y = np.digitize(X[:, 0] - X[:, 1] + rng.logistic(size=40_000), thresholds)
    weights = rng.exponential(size=40_000) if is_weighted else None
    model = LogisticClassifier(tol=1e-9).fit(X, y, weights)
    baseline = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(X, y, weights)
    np.testing.assert_allclose(model.predict_proba(X), baseline.predict_proba(X), atol=1e-3)
    assert model.likelihoods_[0][0] == pytest.approx(model.likelihoods_[0][-1], rel=0.05)


def test_reaching_max_iter_warns(blobs):
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        LogisticClassifier(max_iter=2).fit(*blobs)


@pytest.mark.parametrize("unit", [0.5, 1, 255])
def test_the_default_step_suits_other_data(rng, mnist, unit):
    assert (
        LogisticClassifier("ascent")
        .fit(mnist.x_train * unit, mnist.y_train)
        .score(mnist.x_test * unit, mnist.y_test)
        > 0.8
    )
    noise = unit * rng.random((2000, 30))
    model = LogisticClassifier("ascent").fit(noise, noise[:, 0] + noise[:, 1] > unit)
    assert model.likelihoods_[0][-1] > model.likelihoods_[0][0]


def test_rejection_at_its_thresholds():
    probabilities = [[0.5, 0.75, 0.75], [0.0, 0.5, 0.625]]
    assert reject(probabilities, min_top=0.5, min_gap=0.25).tolist() == [True, False, True]
