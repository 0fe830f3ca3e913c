"""Average Precision from scores. Equal scores share one threshold, as in scikit-learn."""

import math

import numpy as np
from numpy.typing import ArrayLike

from tp_common.arrays import Array, GroupArray
from tp_common.validation import check_count, validate_numbers, validate_weights
from tp_ranking.engine.jit import compile_lazily
from tp_ranking.engine.sorting import sort_rows


def mean_average_precision(
    y: ArrayLike,
    scores: ArrayLike,
    qid: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    query_weight: ArrayLike | None = None,
    group: ArrayLike | None = None,
    relevant_from: float | None = None,
    k: int | None = None,
) -> float:
    """Return the mean over queries of Average Precision, for any model's scores.

    As in LETOR, a query with no relevant row scores 0. A query whose rows all have weight 0 is
    excluded.

    Parameters
    ----------
    y, scores : array-like, shape (rows,)
    qid, sample_weight, query_weight, group, relevant_from
        As in `APRanker` and its `fit`.
    k : int or None
        Sum the precisions of the top `k` rows only. As in keras-rs, the sum is still divided by the
        number of all relevant rows. Tied rows count by the fraction of them that fits in the top.

    Examples
    --------
    >>> mean_average_precision([1, 0, 0, 1], [0.9, 0.2, 0.7, 0.6], qid=["a", "a", "b", "b"])
    0.75
    """
    from tp_ranking import validation  # imports narwhals, which the labs do not need

    labels = validate_numbers(y, "y")
    if not (row_count := len(labels)):
        raise ValueError("y is empty")
    validation.check_default_relevance(labels, relevant_from)
    query = validation.encode_queries(row_count, qid, group)
    return compute_mean_ap(
        validation.find_relevant(labels, relevant_from),
        validation.validate_scores(scores, row_count),
        query,
        validate_weights(sample_weight, "sample_weight", row_count),
        validation.validate_query_weight(query_weight, query, row_count),
        math.inf if k is None else check_count(k, "k", minimum=1),
    )


def compute_mean_ap(
    relevant: Array,
    scores: Array,
    query: GroupArray | None,
    sample_weight: Array | None = None,
    query_weight: Array | None = None,
    k: float = math.inf,
) -> float:
    """Return `mean_average_precision` for arrays that are already validated."""
    aps = compute_query_aps(relevant, scores, query, sample_weight, k)
    if query is None:
        return float(aps[0])
    weights = np.ones(len(aps))
    if query_weight is not None:
        weights[query] = query_weight
    if sample_weight is not None:
        weights *= np.bincount(query, sample_weight) > 0
    if not weights.any():
        raise ValueError("sample_weight and query_weight leave no query with a positive weight")
    return float(np.average(aps, weights=weights))


def compute_query_aps(
    relevant: Array,
    scores: Array,
    query: GroupArray | None = None,
    row_weights: Array | None = None,
    k: float = math.inf,
) -> Array:
    """Return the AP at `k` of each zero-based query. A query with no relevant row scores 0."""
    sizes = np.array([len(scores)]) if query is None else np.bincount(query)
    rows, sorted_scores = sort_rows(scores, query, len(sizes))
    row_weights = np.ones_like(rows) if row_weights is None else row_weights
    aps, ends = np.empty(len(sizes)), np.cumsum(sizes)
    _fill_average_precisions(rows, sorted_scores, relevant, row_weights, ends, float(k), aps)
    return aps


def compute_average_precision(relevant: Array, scores: Array) -> float:
    """Return the sum, over thresholds, of precision times the rise in recall."""
    return float(compute_query_aps(relevant, scores)[0])


def bootstrap_aps(
    labels: Array, scored_lists: list[tuple[Array, Array]], resamples: int, seed: int
) -> Array:
    """Return the AP of each (relevant, scores), shape (resamples, lists), on resampled test sets.

    Every list uses the same resamples, so differences between columns are paired. Rows are drawn
    with replacement within each class of `labels`, so no draw lacks relevant rows.
    """
    rng, n = np.random.default_rng(seed), len(labels)
    by_class, sizes = np.argsort(labels, kind="stable"), np.unique(labels, return_counts=True)[1]
    first, size = np.repeat(np.cumsum(sizes) - sizes, sizes), np.repeat(sizes, sizes)
    ranked = [(*sort_rows(scores), relevant) for relevant, scores in scored_lists]
    result, ends = np.empty((resamples, len(scored_lists), 1)), np.array([n])
    for aps in result:
        sampled_rows = by_class[first + (rng.random(n) * size).astype(np.int64)]
        row_weights = np.bincount(sampled_rows, minlength=n)
        for one_list, ap in zip(ranked, aps, strict=True):
            _fill_average_precisions(*one_list, row_weights, ends, math.inf, ap)
    return result[..., 0]


@compile_lazily()
def _fill_average_precisions(
    rows: Array,
    scores: Array,
    relevant: Array,
    row_weights: Array,
    ends: Array,
    k: float,
    aps: Array,
) -> None:
    """Fill `aps` with the AP at `k` of each sorted list. Row r counts `row_weights[r]` times."""
    start = 0
    for q, end in enumerate(ends):
        retrieved = hits = previous_retrieved = previous_hits = total = 0.0
        for i in range(start, end):
            retrieved += row_weights[rows[i]]
            hits += row_weights[rows[i]] * relevant[rows[i]]
            if i + 1 < end and scores[i + 1] == scores[i]:
                continue
            if hits > previous_hits and previous_retrieved < k:
                new_hits = hits - previous_hits
                if retrieved > k:
                    new_hits *= (k - previous_retrieved) / (retrieved - previous_retrieved)
                total += new_hits * hits / retrieved
            previous_retrieved, previous_hits = retrieved, hits
        aps[q] = total / hits if hits else 0.0
        start = end
