"""The lab's baseline, one sigmoid unit trained by SGD, in Keras and in NumPy."""

import numpy as np

from tp_common.arrays import Array
from tp_common.backend import import_keras
from tp_common.logistic.model import compute_logits, sigmoid

Weights = tuple[Array, float]

LEARNING_RATE, BATCH_SIZE, EPOCHS = 1.0, 100, 20
C_GRID, FOLD_COUNT = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0), 5


def train_keras_baseline(X: Array, relevant: Array, seed: int) -> list[Weights]:
    """Train the lab's network, one sigmoid unit; return (w, b) after each epoch."""
    keras = import_keras()
    keras.utils.set_random_seed(seed)
    model = keras.Sequential(
        [
            keras.Input((X.shape[1],)),
            keras.layers.Dense(1, name="fc1"),
            keras.layers.Activation("sigmoid"),
        ]
    )
    model.compile(
        loss="binary_crossentropy",
        optimizer=keras.optimizers.SGD(LEARNING_RATE),
        metrics=["binary_accuracy"],
    )
    weights_by_epoch = []
    callback = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: weights_by_epoch.append(model.get_weights())
    )
    model.fit(X, relevant.astype(np.float32), BATCH_SIZE, EPOCHS, verbose=0, callbacks=[callback])
    return [(kernel[:, 0], float(bias[0])) for kernel, bias in weights_by_epoch]


def train_numpy_baseline(X: Array, relevant: Array, seed: int = 0) -> list[Weights]:
    """Train the same model as Keras does, from Glorot's initialisation on shuffled batches."""
    rng = np.random.default_rng(seed)
    row_count, feature_count = X.shape
    W = (rng.uniform(-1, 1, (1, feature_count)) * np.sqrt(6 / (feature_count + 1))).astype(X.dtype)
    b = np.zeros(1, X.dtype)
    weights_by_epoch = []
    for _ in range(EPOCHS):
        for rows in np.split(rng.permutation(row_count), range(BATCH_SIZE, row_count, BATCH_SIZE)):
            batch = X[rows]
            residuals = (relevant[rows] - sigmoid(compute_logits(batch, W, b))) / len(rows)
            W = W + LEARNING_RATE * (residuals @ batch)
            b = b + LEARNING_RATE * residuals.sum(axis=1)
        weights_by_epoch.append((W[0], float(b[0])))
    return weights_by_epoch
