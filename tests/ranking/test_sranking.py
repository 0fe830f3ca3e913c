import copy
import pickle
import tracemalloc
from itertools import permutations

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from tests.helpers import draw_binary_labels, run_python
from tp_ranking import RankingOutput, SModel, SRanking, reference


def build_ranker(labels, d=1, **settings):
    truth = RankingOutput.from_labels(labels)
    return SRanking(truth, d, len(labels), **settings), truth


def run_lai(scores, labels):
    model, truth = build_ranker(labels)
    model.w = np.ones(1)
    return model.lai(np.asarray(scores, float)[:, None], truth).ranking


def test_psi_is_the_double_sum(rng):
    for n in rng.integers(2, 25, 60):
        X, labels, order = rng.normal(size=(n, 3)), draw_binary_labels(rng, n), rng.permutation(n)
        actual = build_ranker(labels, 3)[0].psi(X, RankingOutput(order, 0))
        np.testing.assert_allclose(actual, reference.psi(X, labels, order), atol=1e-12)


def test_psi_by_hand():
    assert build_ranker([1, 0, 0])[0].psi([[1], [2], [4]], RankingOutput([1, 0, 2], 1)) == [-1]


@pytest.mark.parametrize("digits", [0, 1, 8])
def test_lai_beats_every_permutation(rng, digits):
    for n in rng.integers(2, 7, 30):
        scores, labels = (
            (rng.normal(size=n) * rng.choice([0.1, 1])).round(digits),
            draw_binary_labels(rng, n),
        )
        best = max(reference.objective(scores, labels, order) for order in permutations(range(n)))
        assert reference.objective(scores, labels, run_lai(scores, labels)) == pytest.approx(
            best, abs=1e-12
        )


@pytest.mark.parametrize("spread", [0, 0.01, 0.3, 3, 100])
@pytest.mark.parametrize("positives", [1, 30, 200, 370, 399])
def test_lai_matches_the_table(rng, spread, positives):
    for shift, digits in ((0, 9), (1, 9), (3, 9), (1, 1), (-1, 0), (0.3 / (spread or 1), 9)):
        labels = draw_binary_labels(rng, 400, positives)
        scores = spread * (rng.normal(size=400) + shift * labels).round(digits)
        truth = scores[labels == 1].mean() - scores[labels == 0].mean()
        hinge = reference.objective(scores, labels, run_lai(scores, labels)) - truth
        assert hinge == pytest.approx(reference.hinge(scores, labels), abs=1e-10)


def test_lai_where_the_lab_code_fails():
    assert run_lai([0.25, 0.2, 0], [1, 1, 0]) == [0, 1, 2]


def test_ties_break_by_index():
    labels = np.arange(600) % 3 == 0
    assert run_lai(np.zeros(600), labels) == [*np.flatnonzero(~labels), *np.flatnonzero(labels)]
    assert build_ranker(labels)[0].predict(np.ones((600, 1))).ranking == list(range(600))


def test_lai_takes_relevance_from_its_argument():
    model, _ = build_ranker([1, 0])
    assert model.lai([[0.0], [0.0]], RankingOutput([1, 0], 1)).ranking == [0, 1]


def test_delta_is_one_minus_ap(rng):
    labels, order = draw_binary_labels(rng, 50), rng.permutation(50)
    model, truth = build_ranker(labels)
    expected = 1 - average_precision_score(labels, -np.argsort(order))
    assert model.delta(RankingOutput(order, 0), truth) == pytest.approx(expected)


def test_fit_follows_the_update_rule_and_records_it(rng):
    X, labels = rng.normal(size=(30, 4)), draw_binary_labels(rng, 30)
    model, truth = build_ranker(labels, 4, epochs=3)
    model.llambda, model.w = 0.3, rng.normal(size=4)
    expected_model, objectives, losses = copy.deepcopy(model), [], []
    for _ in range(3):
        w = expected_model.w
        objectives.append(0.15 * w @ w + reference.hinge(X @ w, labels))
        losses.append(1 - average_precision_score(labels, X @ w))
        worst, best = (
            reference.psi(X, labels, y.ranking) for y in (expected_model.lai(X, truth), truth)
        )
        expected_model.w = w - 0.1 * (0.3 * w + worst - best)
    for _ in range(2):  # a second fit starts where the first did
        model.fit(X, truth)
        np.testing.assert_allclose(model.w, expected_model.w)
        np.testing.assert_allclose(model.history["objective"], objectives)
        np.testing.assert_allclose(model.history["loss"], losses)


def test_fit_uses_the_psi_of_a_subclass(rng):
    class Doubled(SRanking):
        def psi(self, X, Y):
            return 2 * super().psi(X, Y)

    X, (model, truth) = (
        rng.normal(size=(9, 2)),
        build_ranker(draw_binary_labels(rng, 9), 2, epochs=1),
    )
    np.testing.assert_allclose(
        Doubled(truth, 2, 9, epochs=1).fit(X, truth).w, 2 * model.fit(X, truth).w
    )


def test_fit_does_not_copy_float32(rng):
    X = rng.random((4000, 500), np.float32)
    model, truth = build_ranker(draw_binary_labels(rng, 4000), 500)
    model.fit(X, truth)
    tracemalloc.start()
    model.fit(X, truth)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 10


@pytest.mark.slow
def test_reference_values(mnist, full_mnist):
    for data, epochs, expected in (
        (mnist, 2, 0.674),
        (mnist, 100, 0.795),
        (full_mnist, 100, 0.853),
    ):
        model, truth = build_ranker(data.y_train == 8, 784, epochs=epochs)
        scores = model.fit(data.x_train, truth).scores(data.x_test)
        assert average_precision_score(data.y_test == 8, scores) == pytest.approx(
            expected, abs=1e-3
        )


TRUTH, X3 = RankingOutput([1, 0, 2], 1), np.ones((3, 2))


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (lambda m: build_ranker([0, 0]), "no positives"),
        (lambda m: build_ranker([1, 1]), "no negatives"),
        (lambda m: m.lai(X3, RankingOutput([0, 1, 2], 0)), "no positives"),
        (lambda m: build_ranker([1, np.nan]), "NaN"),
        (lambda m: m.fit(X3 * np.nan, TRUTH), "NaN"),
        (lambda m: m.psi(X3 * np.inf, TRUTH), "NaN"),
        (lambda m: m.lai(X3 * np.nan, TRUTH), "NaN"),
        (lambda m: m.predict(X3 * np.nan), "NaN"),
        (lambda m: m.psi(np.ones((4, 2)), TRUTH), "shapes do not match"),
        (lambda m: m.delta(RankingOutput([0, 1], 0), TRUTH), "shapes do not match"),
        (lambda m: m.predict(np.ones((3, 5))), "shape"),
        (lambda m: m.fit(X3, RankingOutput([0, 1, 2], 1)), "disagree"),
        (lambda m: SRanking(TRUTH, 2, 100), "size"),
        (lambda m: SRanking(TRUTH, 2, 3, -1).fit(X3, TRUTH), "learning_rate"),
        (lambda m: TRUTH[:2], "size"),
        (lambda m: RankingOutput([0, 0, 2], 1), "not a permutation.*repeats 0"),
        (lambda m: RankingOutput([0, 3, 1], 1), "not a permutation.*holds 3"),
        (lambda m: RankingOutput([0, 0.5], 1), "not a permutation"),
        (lambda m: RankingOutput([0, 1], 3), "nbPlus"),
    ],
)
def test_errors_name_the_cause(action, cause):
    with pytest.raises(ValueError, match=cause):
        action(SRanking(TRUTH, 2, 3))


def test_output_behaves_as_the_lab_expects():
    assert TRUTH.ranking.index(2) == 2 and list(TRUTH) == [1, 0, 2] and TRUTH[0:3] is TRUTH
    assert pickle.loads(pickle.dumps(TRUTH)) == TRUTH
    with pytest.raises(TypeError, match="copy"):
        TRUTH.ranking.reverse()


def test_smodel_steps_once_per_batch():
    class Signs(SModel):
        def psi(self, X, Y):
            return Y @ X

        def lai(self, X, Y):
            return -Y

        def predict(self, X):
            return np.sign(X @ self.w)

        def delta(self, Y1, Y2):
            return np.mean(Y1 != Y2)

    model = Signs(0.5, epochs=1, tbatch=2)
    model.llambda = 1.0
    model.fit(np.array([[1.0], [2], [4]]), np.ones(3))
    assert model.w == [3 - 0.5 * (3 - 8)]  # the first batch leaves w = 3
    # Each batch counts by its rows. The second has w = 3, a penalty of 4.5 and a hinge of 1 - 24.
    assert model.history["objective"] == pytest.approx([2 / 3 * 1 + 1 / 3 * (4.5 - 23)])
    assert model.history["loss"] == pytest.approx([2 / 3])


def test_import_loads_no_heavy_library():
    heavy = "{'tensorflow', 'sklearn', 'matplotlib'} & set(sys.modules)"
    run = run_python("-c", f"import sys; from tp_ranking import SRanking; print({heavy})")
    assert run.stdout == "set()\n"


@pytest.mark.parametrize("digits", [0, 1, 8])
def test_the_reference_is_the_best_of_all_permutations(rng, digits):
    for n in rng.integers(2, 7, 20):
        scores, labels = rng.normal(size=n).round(digits) / 4, draw_binary_labels(rng, n)
        values = [reference.objective(scores, labels, order) for order in permutations(range(n))]
        best = reference.lai(scores, labels)
        assert reference.objective(scores, labels, best) == pytest.approx(max(values))
        expected = average_precision_score(labels, -np.argsort(best))
        assert reference.average_precision(labels, best) == pytest.approx(expected)


def test_lai_is_exact_with_few_negatives_and_close_scores(rng):
    for _ in range(600):
        P, N = rng.integers(17, 80), rng.integers(1, 12)
        labels = draw_binary_labels(rng, P + N, P)
        scores = rng.normal(size=P + N) * 10 ** rng.uniform(-3, -1) + labels * rng.uniform(0, 0.2)
        reached, best = (
            reference.objective(scores, labels, order)
            for order in (run_lai(scores, labels), reference.lai(scores, labels))
        )
        assert reached == pytest.approx(best, abs=1e-12)


@pytest.mark.parametrize("hook", ["psi", "lai", "predict", "delta"])
@pytest.mark.parametrize("on_class", [True, False])
def test_fit_calls_a_replaced_hook(monkeypatch, hook, on_class):
    model, calls = SRanking(TRUTH, 2, 3), []
    owner = SRanking if on_class else model
    original = getattr(owner, hook)
    monkeypatch.setattr(owner, hook, lambda *a: calls.append(hook) or original(*a))
    model.fit(X3, TRUTH)
    assert len(calls) >= model.epochs


def test_score_cache_is_bypassed_for_a_modified_x(rng):
    class Mirrored(SRanking):
        def predict(self, X):
            return super().predict(-X)

    X, (model, truth) = rng.normal(size=(20, 2)), build_ranker(draw_binary_labels(rng, 20), 2)
    mirrored = Mirrored(truth, 2, 20).fit(X, truth)
    assert mirrored.history["loss"][1] > model.fit(X, truth).history["loss"][1]


def test_fit_starts_from_assigned_weights(rng):
    X, labels = rng.normal(size=(20, 2)), draw_binary_labels(rng, 20)
    model, truth = build_ranker(labels, 2)
    model.fit(X, truth)
    model.w = model.w.copy()
    longer = build_ranker(labels, 2, epochs=4)[0].fit(X, truth)
    np.testing.assert_allclose(model.fit(X, truth).w, longer.w)


@pytest.mark.parametrize(
    "copier", [copy.copy, copy.deepcopy, lambda y: pickle.loads(pickle.dumps(y))]
)
def test_a_copy_of_an_output_is_read_only_too(copier):
    assert TRUTH.ranking == [1, 0, 2]
    with pytest.raises(TypeError, match="copy"):
        copier(TRUTH).ranking.reverse()
    with pytest.raises(ValueError, match="read-only"):
        copier(TRUTH).order[0] = 0
