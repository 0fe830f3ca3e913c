"""The gradient ascent in Keras: SGD on one batch that holds every image."""

from typing import Any

import keras
from keras import ops

from tp_common.arrays import Array
from tp_common.logistic import likelihood
from tp_tme8.ascent.history import AscentHistory
from tp_tme8.layers import LogisticLayer, NegativeLogLikelihood


class _LikelihoodMetric(keras.metrics.Metric):
    """Holds each problem's log-likelihood on the latest batch, as it was before the update."""

    def __init__(self, problem_count: int, dtype: str) -> None:
        super().__init__(name="likelihood", dtype=dtype)
        self.latest = self.add_variable((problem_count,), "zeros")

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any) -> None:
        terms = likelihood.compute_log_likelihoods(y_pred, y_true, ops)
        self.latest.assign(ops.sum(terms * ops.reshape(sample_weight, (-1, 1)), axis=0))

    def result(self) -> Any:
        return ops.sum(self.latest)


def update_until_stopped(
    history: AscentHistory,
    X: Array,
    targets: Array,
    row_weights: Array,
    step: float,
    max_iter: int,
    tol: float,
) -> None:
    """Update the weights of `history` until every problem meets its stopping criterion."""
    W, b = history.W, history.b
    layer = LogisticLayer.from_weights([W, b])
    model = keras.Sequential([keras.Input(X.shape[1:], dtype=layer.dtype), layer])
    metric = _LikelihoodMetric(len(targets), layer.dtype)
    optimizer = keras.optimizers.SGD(float(step))
    model.compile(optimizer, NegativeLogLikelihood(), weighted_metrics=[metric])
    # `fit` would round arrays to float32, and copy them at every step.
    batch = [ops.convert_to_tensor(array, layer.dtype) for array in (X, targets.T, row_weights)]
    while True:
        model.train_on_batch(*batch)
        is_active = history.record(W, b, metric.latest.numpy(), max_iter, tol)
        if not is_active.any():
            return
        W, b = (weights.astype(X.dtype) for weights in layer.get_weights())
        if not is_active.all():  # revert the update of the problems that have stopped
            W[~is_active], b[~is_active] = history.W[~is_active], history.b[~is_active]
            layer.set_weights([W, b])
