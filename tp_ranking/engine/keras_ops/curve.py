"""Average Precision on Keras tensors, from a precision-recall curve that batches can extend.

For each distinct score, a curve holds the weight of the items with that score or a higher one, and
that of the relevant items among them. Both are step functions of the score. So a batch is added to
a curve by evaluating both at the union of their scores, in linear time.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from keras import ops

from tp_ranking.engine.keras_ops.segments import (
    Tensor,
    count_cumulatively,
    find_run_ends,
    gather,
    reduce_by_group,
    sort_by_descending_score,
)

SCORE, RETRIEVED, HITS = FIELDS = range(3)


class Curve(NamedTuple):
    """`points`, shape (lists, size, fields), in descending order of score.

    Point 0 has no weight, and the next `counts`, shape (lists, 1), are in use. So zeros are empty.
    """

    points: Tensor
    counts: Tensor


class Insertion(NamedTuple):
    """The points of a batch, and the index of each item's score in the curve that results."""

    batch: Tensor
    positions: Tensor
    steps: Tensor  # for each item: 1, and whether it adds a point
    new_count: Tensor  # of points


def sort_batch(scores: Tensor, relevance: Tensor, weights: Tensor) -> Tensor:
    """Return the points of a batch, one per item. An item of weight 0 has the score −inf."""
    scores = ops.where(weights > 0, scores, -math.inf)
    item_weights = ops.stack([weights, relevance * weights], axis=-1)
    scores, item_weights = sort_by_descending_score(scores, item_weights)
    points = ops.concatenate([scores[..., None], ops.cumsum(item_weights, axis=1)], axis=-1)
    return ops.concatenate([ops.zeros_like(points[:, :1]), points], axis=1)


def locate_batch(
    get_scores: Callable[[Tensor], Tensor], counts: Tensor, batch: Tensor
) -> Insertion:
    """Return where `batch` goes in a curve of `counts` points, whose scores are read by index."""
    scores = batch[:, 1:, SCORE]
    higher_counts = _count_higher_values(get_scores, counts, scores)
    next_scores = get_scores(ops.minimum(higher_counts + 1, counts))
    is_known = ops.logical_and(higher_counts < counts, next_scores == scores)
    is_last_of_tie = ops.logical_and(find_run_ends(scores), scores > -math.inf)
    is_new = ops.logical_and(is_last_of_tie, ops.logical_not(is_known))
    new_counts, is_new = count_cumulatively(is_new), ops.cast(is_new, "int32")
    steps = ops.stack([ops.ones_like(is_new), is_new], axis=-1)
    return Insertion(batch, 1 + higher_counts + new_counts - is_new, steps, new_counts[:, -1:])


def build_curve(batch: Tensor) -> Curve:
    """Return the curve of one batch, by adding it to an empty one."""
    empty = Curve(batch[:, :1], ops.zeros_like(batch[:, :1, SCORE], "int32"))
    return add_batch(empty, locate_batch(partial(gather, batch[..., SCORE]), empty.counts, batch))


def add_batch(curve: Curve, insertion: Insertion) -> Curve:
    """Return `curve` plus a batch. Its size grows by the number of items."""
    batch, positions, steps, new_count = insertion
    size = curve.points.shape[1] + ops.shape(positions)[1]
    totals = ops.cumsum(reduce_by_group(ops.segment_sum, steps, positions, size), axis=1)
    curve_indices = ops.minimum(ops.arange(size, dtype="int32") - totals[..., 1], curve.counts)
    old, new = gather(curve.points, curve_indices), gather(batch, totals[..., 0])

    old_scores = ops.where(curve_indices > 0, old[..., SCORE], math.inf)
    new_scores = ops.where(totals[..., 0] > 0, new[..., SCORE], math.inf)
    lowest_scores = ops.minimum(old_scores, new_scores)[..., None]
    points = ops.concatenate([lowest_scores, (old + new)[..., RETRIEVED:]], axis=-1)
    return Curve(points, curve.counts + new_count)


def compute_average_precisions(curve: Curve, k: int | None) -> Tensor:
    """Return each list's AP at `k`, or 0 if it has no positive, for a result of `add_batch`."""
    retrieved, hits = curve.points[..., RETRIEVED], curve.points[..., HITS]
    terms = (hits[:, 1:] - hits[:, :-1]) * ops.divide_no_nan(hits[:, 1:], retrieved[:, 1:])
    if k is not None:
        tie_weights, remaining_ranks = retrieved[:, 1:] - retrieved[:, :-1], k - retrieved[:, :-1]
        terms *= ops.clip(ops.divide_no_nan(remaining_ranks, tie_weights), 0, 1)
    return ops.divide_no_nan(ops.sum(terms, axis=1), hits[:, -1])


def compress(curve: Curve, size: int) -> Curve:
    """Return a curve of `size` points, of which half are in use, at ranks on a logarithmic scale.

    The items between two of those points become tied.
    """
    retrieved, count = curve.points[..., RETRIEVED], size // 2
    exponents = ops.cast(ops.arange(size), retrieved.dtype) / count
    ranks = retrieved[:, 1:2] * ops.divide_no_nan(retrieved[:, -1:], retrieved[:, 1:2]) ** exponents
    indices = _count_higher_values(partial(gather, -retrieved), curve.counts, -ranks)
    indices = ops.where(exponents >= 1, curve.counts, indices)
    return Curve(gather(curve.points, indices), count * ops.cast(curve.counts > 0, "int32"))


def _count_higher_values(
    get_values: Callable[[Tensor], Tensor], counts: Tensor, values: Tensor
) -> Tensor:
    """Return how many of the descending values at indices 1 to `counts` exceed each of `values`."""

    def add_next_bit(result: Tensor, stride: Tensor) -> tuple[Tensor, Tensor]:
        candidate = ops.minimum(result + stride, counts)
        return ops.where(get_values(candidate) > values, candidate, result), stride // 2

    first_stride = ops.cast(
        2 ** ops.ceil(ops.log2(ops.cast(ops.max(counts), "float32") + 1)), "int32"
    )
    start = ops.zeros_like(values, "int32"), first_stride
    return ops.while_loop(lambda result, stride: stride > 0, add_next_bit, start)[0]
