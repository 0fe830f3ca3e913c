"""A small convolutional network, trained for Average Precision or with cross-entropy."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import keras
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tp_common.arrays import Array
from tp_common.errors import UserError
from tp_common.i18n import _
from tp_common.progress import ProgressTracker
from tp_ranking.losses import AveragePrecisionLoss

BATCH_SIZE = 128
_LOSSES: dict[str, Any] = {
    "ap": AveragePrecisionLoss,
    "entropy": partial(keras.losses.BinaryCrossentropy, from_logits=True),
    "focal": partial(keras.losses.BinaryFocalCrossentropy, from_logits=True),
}
_MAX_SHIFT = 2  # training images move by up to this many pixels


def build_network(side: int, loss: str, step_count: int) -> Any:
    """Return a compiled network from flat images to raw scores. `loss` is a key of `_LOSSES`."""
    if side < 4:
        raise UserError(f"--model cnn needs images of at least 4 x 4 pixels, not {side} x {side}.")
    layers, padding = keras.layers, "valid" if side >= 20 else "same"
    network = keras.Sequential(
        [
            keras.Input((side * side,)),
            layers.Reshape((side, side, 1)),
            layers.Conv2D(16, 5, padding=padding, activation="relu"),
            layers.MaxPooling2D(),
            layers.Conv2D(32, 5, padding=padding, activation="relu"),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dense(64, activation="relu"),
            layers.Dense(1),
        ]
    )
    network.compile(
        keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(3e-3, step_count)),
        _LOSSES[loss](),
    )
    return network


def train_network(X: Array, relevant: Array, loss: str, seed: int, track: ProgressTracker) -> Any:
    """Train a network. With one seed, all losses get the same start and the same batches."""
    keras.utils.set_random_seed(seed)
    step_count = max(100, round(18 * math.sqrt(len(X))))
    network = build_network(math.isqrt(X.shape[1]), loss, step_count)
    batches = _iter_augmented_batches(X, relevant.astype(np.float32), np.random.default_rng(seed))
    for _step in track(
        range(step_count), _("CNN, AP loss") if loss == "ap" else _("CNN, cross-entropy")
    ):
        network.train_on_batch(*next(batches))
    return network


def _iter_augmented_batches(
    X: Array, labels: Array, rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """Yield shuffled batches indefinitely, with each image translated at random."""
    side, size = math.isqrt(X.shape[1]), min(BATCH_SIZE, len(X))
    padding = ((0, 0), (_MAX_SHIFT, _MAX_SHIFT), (_MAX_SHIFT, _MAX_SHIFT))
    while True:
        for rows in rng.permutation(len(X))[: len(X) // size * size].reshape(-1, size):
            padded = np.pad(X[rows].reshape(size, side, side), padding, constant_values=X[0].min())
            row_offsets, column_offsets = rng.integers(2 * _MAX_SHIFT + 1, size=(2, size))
            shifted = sliding_window_view(padded, (side, side), (1, 2))[
                np.arange(size), row_offsets, column_offsets
            ]
            yield shifted.reshape(size, -1), labels[rows, None]
