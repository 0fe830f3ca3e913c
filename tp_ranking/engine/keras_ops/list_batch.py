"""Convert the labels and the scores that Keras passes to a loss or a metric to lists of items."""

from dataclasses import dataclass

import keras
from keras import ops
from keras.src.backend.common.masking import get_keras_mask  # JAX keeps masks in a side table

from tp_ranking.engine.keras_ops.segments import Tensor


@dataclass(frozen=True)
class ListBatch:
    """Tensors of shape (lists, n). An item that is neither positive nor negative is padding.

    `lists_span_batches` is True if the items are the samples, so that later batches continue the
    same lists. That is the case for one score per sample, and with `multi_label`.
    """

    scores: Tensor
    positive: Tensor
    negative: Tensor
    has_nan_label: Tensor  # shape (lists,)
    lists_span_batches: bool

    @property
    def is_item(self) -> Tensor:
        """Which positions are not padding."""
        return ops.logical_or(self.positive, self.negative)

    def mask_scores(self, is_valid: Tensor) -> tuple[Tensor, Tensor]:
        """Return the scores with 0 for padding and invalid items, and which lists are invalid."""
        has_invalid_item = ops.any(ops.logical_and(self.is_item, ops.logical_not(is_valid)), axis=1)
        scores = ops.where(ops.logical_and(self.is_item, is_valid), self.scores, 0)
        return scores, ops.logical_or(has_invalid_item, self.has_nan_label)

    def validate_list_weights(self, sample_weight: Tensor) -> Tensor:
        """Return one weight per list, which is 0 for a list that is all padding."""
        has_item = ops.cast(ops.any(self.is_item, axis=1), self.scores.dtype)
        if sample_weight is None:
            return has_item
        weights = ops.convert_to_tensor(sample_weight, self.scores.dtype)
        if tuple(weights.shape[1:]) not in ((), (1,)):
            raise ValueError(
                "sample_weight must have one weight per list, shape (lists,), got shape "
                f"{tuple(weights.shape)}. To exclude an item, give it a negative label."
            )
        return has_item * ops.reshape(weights, (-1,))

    def validate_item_weights(self, sample_weight: Tensor) -> Tensor:
        """Return one weight per item, which is 0 for padding, from weights by sample."""
        is_item = ops.cast(self.is_item, self.scores.dtype)
        if sample_weight is None:
            return is_item
        weights = ops.convert_to_tensor(sample_weight, self.scores.dtype)
        return is_item * (ops.transpose(weights) if len(weights.shape) == 2 else weights)


def build_list_batch(
    y_true: Tensor, y_pred: Tensor, relevant_from: float, multi_label: bool, dtype: str
) -> ListBatch:
    """Return the lists of a batch, by the rules that `AveragePrecisionLoss` documents."""
    if hasattr(y_true, "ragged_rank") or hasattr(y_pred, "ragged_rank"):
        raise ValueError(
            "ragged tensors are not supported: pad the lists, with the label -1, as "
            "labels.to_tensor(-1) and inputs.to_tensor() do"
        )
    mask = get_keras_mask(y_pred)
    scores = _convert_to_matrix(ops.convert_to_tensor(y_pred, dtype))
    # Labels and threshold are both rounded to float32, so that they compare alike on every backend.
    labels = _convert_to_matrix(ops.convert_to_tensor(y_true, "float32"))
    if len(scores.shape) != 2:
        raise ValueError(f"y_pred must have one score per item, got shape {tuple(scores.shape)}")
    sizes = zip(labels.shape, scores.shape, strict=False)
    if len(labels.shape) != 2 or any(a != b for a, b in sizes if None not in (a, b)):
        raise ValueError(
            f"y_true and y_pred do not match: got {tuple(labels.shape)} and {tuple(scores.shape)}"
        )

    is_one_list = scores.shape[1] == 1 and len(ops.convert_to_tensor(y_pred).shape) < 3
    is_item = ops.ones_like(labels, "bool")
    if multi_label or not is_one_list:
        is_item = ops.logical_not(labels < 0)
    if mask is not None:
        is_item = ops.logical_and(is_item, _convert_to_matrix(ops.cast(mask, "bool")))
    lists_span_batches = multi_label or is_one_list
    if lists_span_batches:
        scores, labels, is_item = map(ops.transpose, (scores, labels, is_item))
    return ListBatch(
        scores,
        positive=ops.logical_and(is_item, labels >= relevant_from),
        negative=ops.logical_and(is_item, labels < relevant_from),
        has_nan_label=ops.any(ops.logical_and(is_item, ops.isnan(labels)), axis=1),
        lists_span_batches=lists_span_batches,
    )


def gather_from_replicas(tensor: Tensor) -> Tensor:
    """Return the items of all of TensorFlow's replicas. On JAX, a tensor already holds them."""
    if keras.backend.backend() != "tensorflow":
        return tensor
    import tensorflow as tf

    context = tf.distribute.get_replica_context()
    is_replicated = context and context.num_replicas_in_sync > 1
    return context.all_gather(tensor, axis=1) if is_replicated else tensor


def _convert_to_matrix(tensor: Tensor) -> Tensor:
    """Convert shape (n,) to (n, 1), and (lists, n, 1) to (lists, n)."""
    if len(tensor.shape) == 1:
        return tensor[:, None]
    return tensor[..., 0] if tuple(tensor.shape[2:]) == (1,) else tensor
