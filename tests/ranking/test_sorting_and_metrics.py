import numpy as np
import pytest
from sklearn import metrics as sklearn_metrics

from tests.helpers import draw_binary_labels
from tp_ranking.engine.sorting import sort_rows
from tp_ranking.metrics import bootstrap_aps, compute_average_precision, compute_query_aps

SCORES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "float32": lambda rng, n: rng.random(n, np.float32),
    "ties": lambda rng, n: rng.choice([-1.0, -0.0, 0.0, 2.0], n),
    "outlier": lambda rng, n: np.r_[1e30, rng.normal(size=n - 1).round(1)],
    "last bits": lambda rng, n: rng.choice([-5.0, 1.0], n) + rng.integers(0, 9, n) * 2.0**-50,
    "huge": lambda rng, n: rng.uniform(-1, 1, n) * 1.7e308,
    "denormal": lambda rng, n: rng.integers(-9, 9, n) * 5e-324,
}


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize("n", [1, 2, 17, 5000])
def test_sort_rows_is_lexsort(rng, kind, n):
    scores, groups = SCORES[kind](rng, n), rng.integers(0, 5, n, np.int32)
    assert np.array_equal(sort_rows(scores)[0], np.argsort(-scores, kind="stable"))
    rows, ordered = sort_rows(scores, groups, 5)
    assert np.array_equal(rows, np.lexsort((-scores, groups)))
    assert np.array_equal(ordered, scores[rows])


@pytest.mark.parametrize("digits", [-3, 0, 1, 9])
def test_metrics_agree_with_scikit_learn(rng, digits):
    for n in rng.integers(2, 200, 20):
        relevant, scores = draw_binary_labels(rng, n) > 0, rng.normal(size=n).round(digits)
        expected = sklearn_metrics.average_precision_score(relevant, scores)
        assert compute_average_precision(relevant, scores) == pytest.approx(expected)


def test_queries_with_one_class():
    relevant, query = np.array([0, 0, 1, 1, 1, 0]) > 0, np.array([0, 0, 1, 1, 2, 2], np.int32)
    assert compute_query_aps(relevant, np.zeros(6), query).tolist() == [0, 1, 0.5]


def test_bootstrap_is_paired_and_matches_plain_resampling(rng):
    relevant = draw_binary_labels(rng, 300, 40) > 0
    scores = rng.normal(size=300) + 1.5 * relevant
    drawn = bootstrap_aps(relevant, [(relevant, scores), (relevant, 2 * scores)], 2000, 0)
    assert np.array_equal(drawn[:, 0], drawn[:, 1])
    classes, plain = (np.flatnonzero(relevant), np.flatnonzero(~relevant)), []
    for _ in range(500):
        rows = np.concatenate([rng.choice(rows, len(rows)) for rows in classes])
        plain.append(sklearn_metrics.average_precision_score(relevant[rows], scores[rows]))
    assert drawn.mean() == pytest.approx(np.mean(plain), abs=0.01)
    assert drawn.std() == pytest.approx(np.std(plain), rel=0.12)
