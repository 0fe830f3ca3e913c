"""Validate the arguments other than X: labels, scores, queries and weights."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import ArrayLike

from tp_common.arrays import Array, BoolArray, FloatArray, GroupArray
from tp_common.validation import validate_numbers, validate_vector, validate_weights

QID_COLUMN = "qid"  # as in XGBoost
_MAX_EXACT_INTEGER = 2**53  # in float64


def validate_scores(scores: ArrayLike, row_count: int) -> FloatArray:
    """Return float64 values in exactly the order of `scores`, even where float64 would round."""
    array = validate_vector(scores, "scores", row_count)
    floats = validate_numbers(array, "scores")
    is_large_integer = array.dtype.kind in "iuO" and np.abs(floats).max() >= _MAX_EXACT_INTEGER
    if is_large_integer or array.dtype.kind in "mM" or array.dtype.char == "g":
        return np.unique(array, return_inverse=True)[1].astype(np.float64)
    return floats


def find_relevant(labels: FloatArray, relevant_from: float | None) -> BoolArray:
    """Return which labels are at least `relevant_from`; if it is None, which are above 0."""
    if relevant_from is None:
        return labels > 0
    return labels >= validate_numbers([relevant_from], "relevant_from")[0]


def _needs_threshold(labels: FloatArray, relevant_from: float | None) -> bool:
    """Return whether labels differ, yet the default rule applies and would not separate any."""
    lowest, highest = float(labels.min()), float(labels.max())
    return relevant_from is None and lowest < highest and not lowest <= 0 < highest


def check_default_relevance(labels: FloatArray, relevant_from: float | None) -> None:
    """Raise a ValueError if the labels need a `relevant_from`, and it is None."""
    if _needs_threshold(labels, relevant_from):
        raise ValueError(
            f"y has labels from {labels.min():g} to {labels.max():g}, and by default every label "
            "above 0 is relevant. Set relevant_from to the lowest relevant label."
        )


def resolve_training_threshold(labels: FloatArray, relevant_from: float | None) -> float | None:
    """Return the lowest relevant label for a fit. Of only two labels, that is the higher."""
    if _needs_threshold(labels, relevant_from) and len(np.unique(labels)) == 2:
        return float(labels.max())
    check_default_relevance(labels, relevant_from)
    return relevant_from


def validate_query_weight(
    query_weight: ArrayLike | None, query: GroupArray | None, row_count: int
) -> FloatArray | None:
    """Return one weight per row, after checking that it is constant within each query."""
    weights = validate_weights(query_weight, "query_weight", row_count)
    if weights is None:
        return None
    query = np.zeros(row_count, np.int32) if query is None else query
    weight_by_query = np.empty(query.max() + 1)
    weight_by_query[query] = weights
    if (differs := weight_by_query[query] != weights).any():
        raise ValueError(
            f"query_weight must be constant within a query, but varies in the query of row "
            f"{differs.argmax()}. To weight rows, use sample_weight."
        )
    return weights


def is_qid_column(name: Any) -> bool:
    """Return whether `name` is "qid", possibly with a `ColumnTransformer` prefix."""
    return str(name).rpartition("__")[2] == QID_COLUMN


def split_qid_column(X: Any) -> tuple[Any, Array | None]:
    """Return a data frame without its ``qid`` column, and that column; otherwise X and None."""
    if isinstance(X, np.ndarray) or not nw.dependencies.is_into_dataframe(X):
        return X, None
    frame = nw.from_native(X, eager_only=True)
    names = list(filter(is_qid_column, frame.columns))
    if not names:
        return X, None
    return frame.drop(names).to_native(), frame.get_column(names[0]).to_numpy()


def encode_queries(
    row_count: int, qid: Any = None, group: Any = None, qid_column: Any = None
) -> GroupArray | None:
    """Return each row's zero-based query index, from ids, group sizes or a data frame's column."""
    encodings = [_encode_ids(ids, row_count) for ids in (qid, qid_column) if ids is not None]
    if group is not None:
        encodings.append(_encode_group_sizes(group, row_count))
    if not encodings:
        return None
    first, *others = encodings
    for other in others:
        pairs = np.unique(np.column_stack((first, other)), axis=0)
        if not len(pairs) == first.max() + 1 == other.max() + 1:
            raise ValueError("qid, group and X's qid column give different queries: pass only one")
    return first.astype(np.int32)


def _encode_group_sizes(group: ArrayLike, row_count: int) -> Array:
    sizes = validate_numbers(group, "group")
    if (sizes % 1).any() or (sizes < 0).any() or sizes.sum() != row_count:
        raise ValueError(
            f"group holds the sizes of consecutive queries, which must add up to {row_count}, not "
            f"{sizes.sum():g}. To give each row's query, use qid."
        )
    counts = sizes[sizes > 0].astype(np.int64)
    return np.repeat(np.arange(len(counts)), counts)


def _encode_ids(qid: Any, row_count: int) -> Array:
    """Return the zero-based index of each id. Ids may be any hashable values except fractions."""
    ids = qid if hasattr(qid, "__array__") else np.fromiter(qid, object)
    ids = validate_vector(ids, "qid", row_count)
    if ids.dtype.kind in "biufmM":
        distinct_ids, indices = np.unique(ids, return_inverse=True)
        has_missing = (distinct_ids != distinct_ids).any()
        keys = distinct_ids.tolist() if ids.dtype.kind == "f" else []
    else:
        index_by_id: dict[Any, int] = {}
        indices = np.array([index_by_id.setdefault(key, len(index_by_id)) for key in ids.tolist()])
        keys = list(index_by_id)
        has_missing = any(key is None or str(key != key) != "False" for key in keys)  # NaN or NA
    if has_missing:
        raise ValueError("qid has missing values: every row needs a query")
    if any(isinstance(key, float | np.floating) and key % 1 for key in keys):
        raise ValueError(
            "qid contains fractions, which are not ids. If a transformer changed X's qid column, "
            "remove the column and pass qid= with metadata routing. For weights, use "
            "sample_weight=."
        )
    return indices
