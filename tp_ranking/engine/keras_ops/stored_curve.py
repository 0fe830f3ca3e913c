"""Update a curve that is stored in chunks, in time proportional to the points in use.

Tensors are immutable and compiled shapes are static. So the chunks grow geometrically, and an
update has one branch for each number of chunks in use, which copies only those.
"""

from collections.abc import Callable
from functools import cache, partial
from itertools import accumulate, pairwise

from keras import ops

from tp_ranking.engine.keras_ops import curve
from tp_ranking.engine.keras_ops.curve import Curve, Insertion
from tp_ranking.engine.keras_ops.segments import Tensor, gather

_TOTAL_CAPACITY = 2**20  # points, shared among the lists
_MIN_CAPACITY = 2**14  # per list
_SIZE_DIVISORS = (128, 8, 1)  # the chunks end at capacity / divisor; each adds compilation time


def list_chunk_shapes(list_count: int) -> list[tuple[int, int, int]]:
    """Return the shapes of the chunks, from the first points on."""
    capacity = max(_TOTAL_CAPACITY >> (list_count.bit_length() - 1), _MIN_CAPACITY)
    ends = [capacity // divisor for divisor in _SIZE_DIVISORS]
    return [(list_count, end - start, len(curve.FIELDS)) for start, end in pairwise([0, *ends])]


def update_chunks(
    chunks: list[Tensor], counts: Tensor, batch: Tensor, k: int | None
) -> list[Tensor]:
    """Add the result of `sort_batch`. Return the new counts, each list's AP, and the new chunks."""
    ends = list(accumulate(chunk.shape[1] for chunk in chunks))
    required_size = ops.max(counts) + ops.shape(batch)[1]
    branch_index = sum(ops.cast(required_size > end, "int32") for end in ends[:-1])
    insertion = curve.locate_batch(partial(_get_scores, chunks), counts, batch)
    return ops.switch(branch_index, _get_branches(k), counts, *insertion, *chunks)


def _get_scores(chunks: list[Tensor], indices: Tensor) -> Tensor:
    """Return the scores at `indices` of the concatenated chunks, without copying them."""
    scores = ops.zeros_like(indices, chunks[0].dtype)
    for chunk in chunks:
        points = gather(chunk, ops.clip(indices, 0, chunk.shape[1] - 1))
        scores = ops.where(indices >= 0, points[..., curve.SCORE], scores)
        indices = indices - chunk.shape[1]
    return scores


@cache  # JAX compiles each new function object again
def _get_branches(k: int | None) -> list[Callable[..., list[Tensor]]]:
    return [partial(_update_first_chunks, index + 1, k) for index in range(len(_SIZE_DIVISORS))]


def _update_first_chunks(
    chunk_count: int, k: int | None, counts: Tensor, *tensors: Tensor
) -> list[Tensor]:
    field_count = len(Insertion._fields)
    insertion, chunks = Insertion(*tensors[:field_count]), tensors[field_count:]
    used, unused = chunks[:chunk_count], chunks[chunk_count:]
    ends = list(accumulate(chunk.shape[1] for chunk in used))
    merged = curve.add_batch(Curve(ops.concatenate(used, axis=1), counts), insertion)
    points, counts = truncated = merged.points[:, : ends[-1]], merged.counts
    if not unused:
        is_full = ops.max(counts) >= ends[-1]
        points, counts = ops.cond(
            is_full, lambda: tuple(curve.compress(merged, ends[-1])), lambda: truncated
        )
    updated = [points[:, start:end] for start, end in pairwise([0, *ends])]
    return [counts, curve.compute_average_precisions(merged, k), *updated, *unused]
