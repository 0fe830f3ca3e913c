"""Average Precision for Keras: the structured hinge as a loss, and AP itself as a metric."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from tp_common.backend import get_widest_float
from tp_common.validation import check_count, validate_numbers
from tp_ranking.engine.keras_ops import curve, hinge, stored_curve
from tp_ranking.engine.keras_ops.list_batch import build_list_batch, gather_from_replicas
from tp_ranking.engine.keras_ops.segments import Tensor


@keras.saving.register_keras_serializable(package="tp_ranking")
class AveragePrecisionLoss(keras.losses.Loss):
    """The hinge max over y of [1 − AP(y) + <w, psi(y) − psi(y*)>], an upper bound on 1 − AP.

    Predictions are raw scores, with no sigmoid. Their shape determines the lists:

    - (n,) or (n, 1): the batch is one list.
    - (lists, n) or (lists, n, 1): each row is a list. A negative label or Keras's mask marks
      padding, and `sample_weight` has one weight per list. A list that is all padding is ignored.

    A list with one class gives 0, and one with a NaN gives NaN. The loss is exact, in O(n log n)
    time and O(n) memory.

    Parameters
    ----------
    relevant_from : float
        The lowest relevant label.
    multi_label : bool
        If True, the shape is (samples, labels) and each column is a list. A negative label marks a
        missing one.

    Examples
    --------
    >>> round(float(AveragePrecisionLoss()([1, 0], [0.1, 0.0])), 6)
    0.3
    """

    def __init__(
        self,
        reduction: str | None = "sum_over_batch_size",
        name: str = "average_precision_loss",
        dtype: Any = None,
        *,
        relevant_from: float = 0.5,
        multi_label: bool = False,
    ) -> None:
        super().__init__(name=name, reduction=reduction, dtype=dtype)
        self.relevant_from = float(validate_numbers([relevant_from], "relevant_from")[0])
        self.multi_label = multi_label

    def __call__(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> Tensor:
        # The base class would apply the item mask to the losses, of which there is one per list.
        dtype = get_widest_float() if self.dtype == "float64" else "float32"
        batch = build_list_batch(y_true, y_pred, self.relevant_from, self.multi_label, dtype)
        if batch.lists_span_batches and sample_weight is not None:
            raise ValueError(
                "sample_weight and class_weight weight whole lists, but here the samples form a "
                "single list per label. Omit them."
            )
        scores, is_invalid = batch.mask_scores(is_valid=ops.isfinite(batch.scores))
        hinges = hinge.compute_hinges(scores, batch.positive, batch.negative)
        hinges = ops.where(is_invalid, math.nan, hinges)

        weights = batch.validate_list_weights(sample_weight)
        if self.reduction in ("sum_over_batch_size", "mean"):  # these divide by the batch size
            non_empty_fraction = ops.mean(batch.validate_list_weights(None))
            weights = ops.divide_no_nan(weights, non_empty_fraction)
        return super().__call__(hinges, hinges, weights)

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        """Return the hinges that `__call__` computed, for Keras to weight and reduce."""
        return y_pred

    def get_config(self) -> dict[str, Any]:
        parameters = {"relevant_from": self.relevant_from, "multi_label": self.multi_label}
        return {**super().get_config(), "dtype": self.dtype, **parameters}


@keras.saving.register_keras_serializable(package="tp_ranking")
class AveragePrecision(keras.metrics.Metric):
    """Mean Average Precision, for the shapes and labels that `AveragePrecisionLoss` takes.

    It depends only on the order of the scores. Equal scores share one threshold, and a list with no
    relevant item scores 0. The result is NaN if a score or a label is, or if no item of the whole
    evaluation is irrelevant, as with labels 1 and 2 and the default `relevant_from`.

    With one score per sample, or with `multi_label`, a list spans all batches and `sample_weight`
    weights its items. The result is exact up to 1,048,575 distinct scores, which several labels
    share, with at least 16,383 each. When that is exceeded, items of nearly equal rank are tied.

    Parameters
    ----------
    relevant_from, multi_label
        As in `AveragePrecisionLoss`.
    k : int or None
        As in `tp_ranking.metrics.mean_average_precision`.

    Examples
    --------
    >>> round(float(AveragePrecision()([1, 0, 1], [0.9, 0.5, 0.1])), 4)
    0.8333
    """

    def __init__(
        self,
        name: str = "average_precision",
        dtype: Any = None,
        *,
        relevant_from: float = 0.5,
        multi_label: bool = False,
        k: int | None = None,
    ) -> None:
        super().__init__(name=name, dtype=dtype)
        self.relevant_from = float(validate_numbers([relevant_from], "relevant_from")[0])
        self.multi_label = multi_label
        self.k = None if k is None else check_count(k, "k", minimum=1)
        self._direction = "up"  # tells EarlyStopping and ModelCheckpoint that higher is better
        self._state_dtype = get_widest_float()
        self._ap_sum, self._list_weight_sum = self._add_zeros(()), self._add_zeros(())
        self._negative_count, self._invalid_count = self._add_zeros(()), self._add_zeros(())
        self._point_counts: Any = None  # the first batch gives the number of lists

    def _add_zeros(self, shape: tuple[int, ...]) -> Any:
        return self.add_variable(shape, "zeros", dtype=self._state_dtype)

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> None:
        dtype = self._state_dtype
        batch = build_list_batch(y_true, y_pred, self.relevant_from, self.multi_label, dtype)
        scores, is_invalid = batch.mask_scores(is_valid=ops.logical_not(ops.isnan(batch.scores)))
        lowest_score = float(np.finfo(dtype).min)  # −inf is reserved for items of weight 0
        scores = ops.where(scores < lowest_score, lowest_score, scores)
        if batch.lists_span_batches:
            weights = batch.validate_item_weights(sample_weight)
            items = scores, ops.cast(batch.positive, dtype), weights
            self._extend_lists(curve.sort_batch(*map(gather_from_replicas, items)))
        else:
            is_item = batch.validate_item_weights(None)
            list_weights = batch.validate_list_weights(sample_weight)
            points = curve.sort_batch(scores, ops.cast(batch.positive, dtype), is_item)
            aps = curve.compute_average_precisions(curve.build_curve(points), self.k)
            self._ap_sum.assign_add(ops.sum(list_weights * aps))
            self._list_weight_sum.assign_add(ops.sum(list_weights))
            weights = list_weights[:, None]
        is_negative = ops.logical_and(batch.negative, weights > 0)
        self._negative_count.assign_add(ops.sum(ops.cast(is_negative, dtype)))
        self._invalid_count.assign_add(ops.sum(ops.cast(is_invalid, dtype)))

    def _extend_lists(self, points: Tensor) -> None:
        """Add a batch's `points` to the stored curves, and store the sum of their APs."""
        if self._point_counts is None:
            self._chunks = list(
                map(self._add_zeros, stored_curve.list_chunk_shapes(points.shape[0]))
            )
            # A float, because TensorFlow keeps an int32 variable on the CPU, and XLA refuses that.
            self._point_counts = self._add_zeros((points.shape[0], 1))
        chunks = list(map(ops.convert_to_tensor, self._chunks))
        counts = ops.cast(self._point_counts.value, "int32")
        counts, aps, *chunks = stored_curve.update_chunks(chunks, counts, points, self.k)
        for variable, chunk in zip(self._chunks, chunks, strict=True):
            variable.assign(chunk)
        self._point_counts.assign(ops.cast(counts, self._state_dtype))
        self._ap_sum.assign(ops.sum(aps))
        self._list_weight_sum.assign(ops.sum(ops.cast(counts > 0, self._state_dtype)))

    def result(self) -> Tensor:
        mean_ap = ops.divide_no_nan(self._ap_sum.value, self._list_weight_sum.value)
        is_defined = ops.logical_and(self._negative_count.value > 0, self._invalid_count.value == 0)
        return ops.cast(ops.where(is_defined, mean_ap, math.nan), self.dtype)

    def get_config(self) -> dict[str, Any]:
        parameters = {"relevant_from": self.relevant_from, "multi_label": self.multi_label}
        return {**super().get_config(), **parameters, "k": self.k}

    def save_own_variables(self, store: Any) -> None:
        """Save no state: `fit` and `evaluate` reset it, and it would add megabytes to a model."""

    def load_own_variables(self, store: Any) -> None:
        """Ignore the state that version 0.2 saved."""
