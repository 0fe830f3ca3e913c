"""The Keras loss and layers"""

import resource
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from benchmarks.measure import Row, build_cost_row, build_quality_row, measure_times
from tp_common.datasets import Dataset, load_dataset
from tp_common.progress import track_silently
from tp_ranking.lab.cnn import build_network, train_network
from tp_ranking.losses import AveragePrecision, AveragePrecisionLoss
from tp_ranking.metrics import compute_average_precision
from tp_tme8 import GaussianClassifier, LogisticClassifier

LOSSES = ("ap", "entropy")


@tf.function(jit_compile=True)
def compute_gradient(labels: Any, scores: Any) -> Any:
    with tf.GradientTape() as tape:
        tape.watch(scores)
        value = AveragePrecisionLoss()(labels, scores)
    return tape.gradient(value, scores)


@tf.function(jit_compile=True)
def sort_and_gather(scores: Any) -> Any:
    return tf.gather(scores, tf.argsort(scores))


def get_peak_mib() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux counts in KiB


def measure_loss(size: int) -> Row:
    rng, before = np.random.default_rng(size), get_peak_mib()
    relevant = rng.random(size) < 0.1
    labels = tf.constant(relevant, tf.float32)
    scores = tf.constant(rng.normal(size=size) + relevant, tf.float32)
    times = measure_times(
        partial(compute_gradient, labels, scores), partial(sort_and_gather, scores)
    )
    row = build_cost_row(f"Loss and gradient / a sort and gather, {size:,} items", *times)
    return replace(
        row, detail=f"{row.detail}; peak memory grows by {get_peak_mib() - before:.0f} MiB"
    )


def measure_training_step(data: Dataset, size: int) -> Row:
    batch = data.x_train[:size], (data.y_train[:size, None] == 8).astype(np.float32)
    steps = (partial(build_network(28, loss, 1000).train_on_batch, *batch) for loss in LOSSES)
    times = measure_times(*steps, round_count=60_000 // size)
    return build_cost_row(f"A CNN step, AP loss / cross-entropy, batch {size:,}", *times)


def measure_test_ap(data: Dataset) -> Row:
    networks = (
        train_network(data.x_train, data.y_train == 8, loss, 0, track_silently)
        for loss in (*LOSSES, "focal")
    )
    own, entropy, focal = (
        compute_average_precision(
            data.y_test == 8, network.predict(data.x_test, 500, verbose=0)[:, 0]
        )
        for network in networks
    )
    label = f"CNN test AP, class 8, {len(data.y_train):,} rows"
    return build_quality_row(label, own, f"cross-entropy {entropy:.4f}, focal loss {focal:.4f}")


def measure_metric(item_count: int) -> Row:
    """Time `evaluate` on an identity model, so that the metric is nearly all the work."""
    rng = np.random.default_rng(0)
    labels, scores = np.float32(rng.random(item_count) < 0.1), rng.normal(size=(item_count, 1))
    evaluations = []
    for metric in (AveragePrecision(), keras.metrics.AUC(curve="PR", from_logits=True)):
        model = keras.Sequential([keras.Input((1,)), keras.layers.Identity()])
        model.compile(loss="mse", metrics=[metric])
        evaluations.append(partial(model.evaluate, scores, labels, 500, verbose=0))
    label = f"The exact metric / Keras's 200-bin `AUC`, {item_count:,} items in batches of 500"
    return build_cost_row(label, *measure_times(*evaluations, round_count=3))


def measure_layer(name: str, classifier: Any, data: Dataset) -> Row:
    def run(backend: str) -> None:
        classifier(backend=backend).fit(data.x_train, data.y_train).predict(data.x_test)

    times = measure_times(partial(run, "keras"), partial(run, "numpy"), round_count=3)
    return build_cost_row(f"{name} on USPS, Keras layer / NumPy", *times)


def measure_rows() -> Iterator[Row]:
    yield from map(measure_loss, (8192, 65_536, 10**6))
    yield from map(measure_metric, (5000, 60_000))
    mnist, usps = (
        load_dataset("mnist", None).scale_pixels("float32"),
        load_dataset("usps").scale_pixels("float64"),
    )
    yield from (measure_training_step(mnist, 128), measure_training_step(mnist, 1024))
    yield from (measure_test_ap(mnist.select_training_rows(1000)), measure_test_ap(mnist))
    yield measure_layer("The Gaussian", GaussianClassifier, usps)
    yield measure_layer("The ascent", partial(LogisticClassifier, "ascent"), usps)
