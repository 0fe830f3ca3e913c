"""Sample weights of any range are honoured, in the objective and in the classifier's threshold."""

import numpy as np
import pytest
from sklearn.metrics import f1_score, precision_recall_curve

from tp_ranking import APClassifier, APRanker
from tp_ranking.engine.inference import Queries
from tp_ranking.engine.preprocessing.training_set import TrainingSet

WEIGHTS = {
    "log-uniform": lambda rng, y: 10 ** rng.uniform(0, 6, len(y)),
    "heavy negatives": lambda rng, y: np.where(y, rng.choice([1, 100], len(y)), 1e6),
    "heavy positives": lambda rng, y: np.where(y, 1e6, rng.choice([1, 100], len(y))),
    "few heavy rows": lambda rng, y: np.where(rng.random(len(y)) < 0.05, 1e6, 1),
}


def draw_problem(rng, row_count, column_count=3):
    X = rng.normal(size=(row_count, column_count))
    scores = X[:, :2] @ [2, 1] + rng.normal(size=row_count)
    return X, scores > np.quantile(scores, 0.9)


def test_continuous_hinge_is_close_to_the_hinge_of_the_repeats(rng):
    for _ in range(150):
        row_count = rng.integers(2, 30)
        y, query = rng.random(row_count) < rng.random(), np.int32(rng.integers(2, size=row_count))
        counts = np.floor(10 ** rng.uniform(1.5, 4.5, row_count)) * (rng.random(row_count) < 0.9)
        exact, continuous = (Queries(y, query, None, counts, whole) for whole in (True, False))
        scores = (rng.normal(size=row_count) + y).round(rng.choice([0, 6]))
        scores *= 10 ** rng.uniform(-3, 1)
        value, gradient = continuous.compute_hinge(scores)
        assert value == pytest.approx(exact.compute_hinge(scores)[0], rel=1e-3, abs=1e-5)
        for other in (0 * scores, -scores, scores + rng.normal(size=row_count) / 50):
            assert value + gradient @ (other - scores) <= continuous.compute_hinge(other)[0] + 1e-9
        assert continuous.hinge_at_zero == pytest.approx(continuous.compute_hinge(0 * scores)[0])


@pytest.mark.parametrize("kind", WEIGHTS)
@pytest.mark.parametrize("query_count", [1, 2])
def test_objective_is_the_one_that_the_weights_define(rng, kind, query_count):
    """The oracle ranks each of the millions of repeats."""
    X, y = draw_problem(rng, 30)
    weights, qid = np.floor(WEIGHTS[kind](rng, y)), np.int32(np.arange(30) % query_count)
    model = APRanker(units="raw").fit(X, y, qid, sample_weight=weights)
    hinge = Queries(y, qid, repeat_counts=weights).compute_hinge(X @ model.coef_)[0]
    objective = model.alpha_ / 2 * model.coef_ @ model.coef_ + hinge
    assert model.history_["objective"][-1] == pytest.approx(objective, rel=0.01)


@pytest.mark.parametrize("kind", WEIGHTS)
@pytest.mark.parametrize("shape", [(300, 3), (5000, 10), (200, 400), (45_000, 4)])
@pytest.mark.parametrize("loss", ["hinge", "smooth", "ramp"])
def test_fit_converges_whatever_the_scale_of_the_weights(rng, kind, shape, loss):
    X, y = draw_problem(rng, *shape)
    weights = WEIGHTS[kind](rng, y) / 3
    first, second = (APRanker(loss=loss).fit(X, y, sample_weight=weights * s) for s in (1, 1e-9))
    assert first.history_["objective"][-1] == pytest.approx(second.history_["objective"][-1], 0.01)


@pytest.mark.parametrize("kind", WEIGHTS)
def test_repeat_counts_are_proportional_to_the_weights(rng, kind):
    X, y = draw_problem(rng, 3000)
    weights = WEIGHTS[kind](rng, y) / 7
    ratios = TrainingSet(X, y, sample_weight=weights).repeat_counts / weights
    assert ratios.max() / ratios.min() < 1 + 1e-4


def test_fractional_weights_give_the_optimum_of_the_proportional_repeats(rng, monkeypatch):
    X = rng.normal(size=(2000, 2))
    is_heavy, is_light = X[:, 0] > 2.3, X[:, 1] > 1.5
    y, repeats = is_heavy | is_light, np.select([is_heavy, is_light], [100, 1], 10_000)
    model = APRanker().fit(X, y, sample_weight=repeats / 100)
    monkeypatch.setattr(TrainingSet, "has_whole_repeats", True)
    exact = APRanker(model.alpha_).fit(X, y, sample_weight=repeats)
    np.testing.assert_allclose(model.coef_, exact.coef_, atol=0.02 * exact.coef_.max())


@pytest.mark.parametrize("kind", WEIGHTS)
def test_threshold_has_the_best_weighted_f1_and_the_rarer_class_is_positive(rng, kind):
    X, y = draw_problem(rng, 2000)
    weights = WEIGHTS[kind](rng, y) / 3
    model = APClassifier().fit(X, y, sample_weight=weights)
    scores = model.decision_function(X)
    precision, recall, _ = precision_recall_curve(y, scores, sample_weight=weights)
    best_f1 = np.max(2 * precision * recall / np.maximum(precision + recall, 1e-300))
    assert model.pos_label_
    assert f1_score(y, model.predict(X), sample_weight=weights) == pytest.approx(best_f1, 1e-3)
