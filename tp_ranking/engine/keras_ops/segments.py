"""Row-wise operations on Keras tensors of shape (lists, n, ...). No shape depends on a value."""

from collections.abc import Callable
from typing import Any

from keras import ops

Tensor = Any


def sort_by_descending_score(scores: Tensor, *others: Tensor) -> list[Tensor]:
    """Return `scores` and `others`, with each list ordered by descending score."""
    order = ops.argsort(-ops.stop_gradient(scores), axis=1)
    return [gather(values, order) for values in (scores, *others)]


def count_cumulatively(mask: Tensor) -> Tensor:
    """Return how many items of `mask` are true, up to and including each position."""
    return ops.cumsum(ops.cast(mask, "int32"), axis=1)


def find_run_ends(values: Tensor) -> Tensor:
    """Return which items differ from the next one, or are last."""
    differs = ops.not_equal(values[:, :-1], values[:, 1:])
    return ops.concatenate([differs, ops.ones_like(values[:, :1], "bool")], axis=1)


def gather(values: Tensor, indices: Tensor) -> Tensor:
    """Return values[l, indices[l, i]] for each list l and item i."""
    return ops.take(_join_lists(values), _flatten_indices(indices, ops.shape(values)[1]), axis=0)


def reduce_by_group(
    reduce: Callable[..., Tensor], values: Tensor, groups: Tensor, group_count: Any = None
) -> Tensor:
    """Apply a segment reduction to each list. `group_count` is by default the list length."""
    list_count, item_count = ops.shape(values)[:2]
    group_count = item_count if group_count is None else group_count
    segment_ids = ops.reshape(_flatten_indices(groups, group_count), (-1,))
    reduced = reduce(_join_lists(values), segment_ids, list_count * group_count)
    return ops.reshape(reduced, (list_count, group_count, *values.shape[2:]))


def _join_lists(values: Tensor) -> Tensor:
    return ops.reshape(values, (-1, *values.shape[2:]))


def _flatten_indices(indices: Tensor, list_length: Any) -> Tensor:
    """Convert indices within each list to indices in the concatenation of the lists."""
    offsets = list_length * ops.arange(ops.shape(indices)[0], dtype="int32")
    return ops.cast(indices, "int32") + offsets[:, None]
