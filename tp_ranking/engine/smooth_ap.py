"""Average Precision itself, smoothed, with its gradient in O(n log n).

A positive's precision is A / (A + B), where A counts the positives up to and including it, and B
the negatives before it. Here "j is before i" counts for H(s_j − s_i), with H the distribution
function of the Laplace distribution: exp(u) / 2 below 0, and 1 − exp(−u) / 2 above.

`tp_ranking/reference.py` has the double sum. Once the scores are sorted, exp(−|s_i − s_j|) is a
product of the factors between neighbours, so each sum over j is two running totals: one down the
list and one up. No factor exceeds 1, so nothing overflows.
"""

import numpy as np

from tp_common.arrays import BoolArray, FloatArray, IndexArray
from tp_ranking.engine.histogram import ScoreHistogram
from tp_ranking.engine.inference import Queries
from tp_ranking.engine.jit import compile_lazily
from tp_ranking.engine.sorting import sort_rows


def compute_smoothed_loss(queries: Queries, scores: FloatArray) -> tuple[float, FloatArray]:
    """Return the mean over usable queries of 1 − smoothed AP, and its gradient in the scores."""
    rows, sorted_scores = sort_rows(scores, queries.query, len(queries.row_counts))
    counts = np.ones(len(rows)) if queries.repeat_counts is None else queries.repeat_counts[rows]
    ends = queries.row_counts.cumsum()
    return _evaluate_sorted(queries, rows, sorted_scores, queries.relevant[rows], counts, ends)


def compute_binned_smoothed_loss(
    queries: Queries, bin_count: int, scores: FloatArray
) -> tuple[float, FloatArray]:
    """Approximate `compute_smoothed_loss` on one long list, from a histogram of its scores."""
    histogram = ScoreHistogram(queries, scores, bin_count)
    bins = np.argsort(-histogram.means, kind="stable")  # merges the two sorted classes
    hits, ends = bins < histogram.positive_bin_count, np.array([len(bins)])
    loss, gradient = _evaluate_sorted(
        queries, bins, histogram.means[bins], hits, histogram.counts[bins], ends
    )
    return loss, histogram.distribute_to_rows(gradient)


def _evaluate_sorted(
    queries: Queries,
    rows: IndexArray,
    scores: FloatArray,
    hits: BoolArray,
    counts: FloatArray,
    ends: IndexArray,
) -> tuple[float, FloatArray]:
    """Return the loss and its gradient. The scores, hits and repeat counts are those of `rows`."""
    factors = np.ones(len(rows) + 1)  # exp(−|gap|) before each position
    np.exp(-np.abs(scores[1:] - scores[:-1]), out=factors[1:-1])
    gradient, buffer = np.zeros(len(rows)), np.empty((4, len(rows)))
    scales = queries.query_fractions / np.maximum(queries.P, 1)
    return _sum_over_queries(rows, hits, counts, factors, ends, scales, buffer, gradient), gradient


@compile_lazily()
def _sum_over_queries(
    rows: IndexArray,
    hits: BoolArray,
    counts: FloatArray,
    factors: FloatArray,
    ends: IndexArray,
    scales: FloatArray,
    buffer: FloatArray,
    gradient: FloatArray,
) -> float:
    """Return the sum of each positive's B / (A + B) times its query's scale; fill `gradient`."""
    positives_above, negatives_above = buffer[0], buffer[1]
    d_loss_d_A, d_loss_d_B = buffer[2], buffer[3]
    loss = 0.0
    for query in range(len(ends)):
        start, end, scale = ends[query - 1] if query else 0, ends[query], scales[query]

        # Forward pass: for each class, sum exp(−|s_i − s_j|) over the rows j ranked before i.
        positives = negatives = hits_before = misses_before = 0.0
        for i in range(start, end):
            positives *= factors[i]
            negatives *= factors[i]
            positives_above[i], negatives_above[i] = positives, negatives
            hit_count = hits[i] * counts[i]
            positives += hit_count
            negatives += counts[i] - hit_count
            hits_before += hit_count
            misses_before += counts[i] - hit_count

        # Backward pass: the same sums over the later rows give A, B and the loss's derivatives in
        # them. Also accumulate each row's effect on the A or B of the later positives.
        positives = negatives = sum_d_A = sum_d_B = 0.0
        for i in range(end - 1, start - 1, -1):
            count = counts[i]
            derivative = count * (sum_d_A if hits[i] else sum_d_B) / 2
            if hits[i]:
                hits_before -= count
                A = (1 + count) / 2 + hits_before + (positives - positives_above[i]) / 2
                B = misses_before + (negatives - negatives_above[i]) / 2
                loss += scale * count * B / (A + B)
                factor = scale * count / ((A + B) * (A + B))
                d_loss_d_A[i], d_loss_d_B[i] = -factor * B, factor * A
                derivative -= d_loss_d_A[i] * (positives + positives_above[i]) / 2
                derivative -= d_loss_d_B[i] * (negatives + negatives_above[i]) / 2
                positives += count
                sum_d_A += d_loss_d_A[i]
                sum_d_B += d_loss_d_B[i]
            else:
                misses_before -= count
                negatives += count
            gradient[rows[i]] = derivative
            positives *= factors[i]
            negatives *= factors[i]
            sum_d_A *= factors[i]
            sum_d_B *= factors[i]

        # Second forward pass: add each row's effect on the earlier positives.
        sum_d_A = sum_d_B = 0.0
        for i in range(start, end):
            sum_d_A *= factors[i]
            sum_d_B *= factors[i]
            gradient[rows[i]] += counts[i] * (sum_d_A if hits[i] else sum_d_B) / 2
            if hits[i]:
                sum_d_A += d_loss_d_A[i]
                sum_d_B += d_loss_d_B[i]
    return loss
