"""Labels, query ids, query weights and folds have one fixed meaning."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from tp_ranking import APRanker, APRankerCV
from tp_ranking.metrics import mean_average_precision


@pytest.mark.parametrize("labels", [[1, 2, 1, 2], [-2, -1, -2, -1], [3, 4, 5, 3]])
def test_labels_on_one_side_of_zero_need_relevant_from(labels):
    with pytest.raises(ValueError, match="relevant_from"):
        mean_average_precision(labels, [4, 3, 2, 1])


def test_the_threshold_of_fit_is_also_that_of_score():
    with pytest.raises(ValueError, match="relevant_from"):
        APRanker().fit(np.eye(4), [3, 4, 5, 3])
    model = APRanker().fit(np.eye(4), [1, 2, 1, 2])
    assert model.relevant_from_ == 2 and model.score(np.eye(4), [1, 1, 1, 1]) == 0
    assert APRanker().fit(np.eye(4), [0, 1, 2, 0]).score(np.eye(4), [1, 2, 1, 2]) == 1


def test_large_integer_scores_keep_their_order():
    scores = 1_700_000_000_000_000_000 + np.arange(4)
    assert mean_average_precision([0, 0, 0, 1], scores) == 1


def test_map_at_k_matches_the_definition(rng):
    for k in range(1, 12):
        labels = np.r_[1, rng.integers(2, size=9)]
        scores = rng.normal(size=10)
        ranked = labels[np.argsort(-scores)]
        precisions = np.cumsum(ranked) / np.arange(1, 11)
        expected = (ranked * precisions)[:k].sum() / labels.sum()
        assert mean_average_precision(labels, scores, k=k) == pytest.approx(expected)


@pytest.mark.parametrize("loss", ["hinge", "smooth"])
def test_query_weight_equals_repeated_queries(table, loss):
    X, y, qid = table
    weights = qid % 3
    rows = np.r_[np.flatnonzero(weights > 0), np.flatnonzero(weights > 1)]
    repeated = X[rows], y[rows], np.arange(len(rows)) // 50
    weighted = APRanker(0.1, loss, 1e-7, units="raw").fit(X, y, qid, query_weight=weights)
    expected = APRanker(0.1, loss, 1e-7, units="raw").fit(*repeated)
    np.testing.assert_allclose(weighted.coef_, expected.coef_, atol=1e-3)
    assert weighted.score(*table, query_weight=weights) == pytest.approx(weighted.score(*repeated))
    default = APRanker().fit(X, y, qid, query_weight=weights)
    assert default.alpha_ == pytest.approx(APRanker().fit(*repeated).alpha_)
    assert APRankerCV(3).fit(X, y, qid, query_weight=weights).score(*repeated) > 0.7


def test_query_weight_must_be_constant_within_a_query(table):
    with pytest.raises(ValueError, match="query_weight must be constant"):
        APRanker().fit(*table, query_weight=np.arange(600))


def test_a_transformed_qid_column_is_refused(table):
    X, y, qid = table
    frame = pd.DataFrame(X, columns=list("abcde")).assign(qid=qid)
    pipeline = make_pipeline(Normalizer(), APRanker()).set_output(transform="pandas")
    with pytest.raises(ValueError, match="metadata routing"):
        pipeline.fit(frame, y)


def test_qid_is_routed_through_a_pipeline(table):
    X, y, qid = table
    pipeline = make_pipeline(StandardScaler(), APRanker())
    with sklearn.config_context(enable_metadata_routing=True):
        metadata = {"qid": qid, "groups": qid}
        assert cross_val_score(pipeline, X, y, cv=GroupKFold(3), params=metadata).mean() > 0.7


def test_folds_are_shuffled_and_seeded(table, capsys):
    X, y, _ = table
    first, again, other = (APRankerCV(3, random_state=seed).fit(X, y) for seed in (0, 0, 1))
    assert np.array_equal(first.cv_scores_, again.cv_scores_)
    assert not np.array_equal(first.cv_scores_, other.cv_scores_)
    order = np.argsort(X[:, 0])
    on_sorted_rows = APRankerCV(3).fit(X[order], y[order])
    best_scores = [search.cv_scores_.mean(axis=1).max() for search in (first, on_sorted_rows)]
    assert best_scores[0] == pytest.approx(best_scores[1], abs=0.03)
    assert not capsys.readouterr().err


def test_verbose_shows_a_progress_bar(table, capsys):
    APRankerCV([1, 0.1], cv=3, verbose=True).fit(*table)
    assert "12/12" in capsys.readouterr().err
