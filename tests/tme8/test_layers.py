"""Runs on the backend that KERAS_BACKEND names; tests/test_backends.py runs it on the others."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

from tests.helpers import run_python
from tp_tme8 import GaussianClassifier, LogisticClassifier, reference

RELOAD = """
import keras, numpy as np, tp_tme8.layers
X = np.load("X.npy")
for name in "gaussian", "logistic":
    np.save(name, keras.saving.load_model(name + ".keras").predict_on_batch(X))
"""


@pytest.fixture
def layers(keras):
    import tp_tme8.layers

    return tp_tme8.layers


@pytest.mark.slow
def test_fit_save_and_reload_in_a_new_process(keras, layers, rng, tmp_path):
    X, y = rng.integers(0, 9, (30, 4)) / 4, np.arange(30) % 3
    gaussian, logistic = (
        keras.Sequential([keras.Input((4,), dtype=layer.dtype), layer])
        for layer in (layers.GaussianLayer(3, var_smoothing=0).adapt(X, y), layers.LogisticLayer(3))
    )
    logistic.compile(keras.optimizers.SGD(2**-7), layers.NegativeLogLikelihood())
    logistic.fit(X, np.eye(3)[y], batch_size=30, epochs=5, verbose=0)
    gaussian.save(tmp_path / "gaussian.keras"), logistic.save(tmp_path / "logistic.keras")
    np.save(tmp_path / "X.npy", X)

    run = run_python("-c", RELOAD, cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    expected = reference.logpobs(X, reference.learnGauss(X, y)).T
    tolerance = 1e-10 if gaussian.layers[0].dtype == "float64" else 1e-5
    np.testing.assert_allclose(np.load(tmp_path / "gaussian.npy"), expected, rtol=tolerance)
    for c, logits in enumerate(np.load(tmp_path / "logistic.npy").T):
        w, b, _ = reference.ascend(X, y == c, np.zeros(4), 0, 2**-7, 5, 0)
        np.testing.assert_allclose(logits, X @ w + b, atol=10 * tolerance)


def test_the_lab_model_classifies_1568_test_images(layers, usps):
    layer = layers.GaussianLayer(10, var_smoothing=0).adapt(usps.x_train, usps.y_train)
    assert (layer.compute_numpy_outputs(usps.x_test).argmax(axis=1) == usps.y_test).sum() == 1568


def test_to_layer_keeps_the_priors(layers, rng):
    y = rng.random(2000) < 0.05
    X = rng.normal(size=(2000, 3)) + y[:, None] / 2
    model = GaussianClassifier().fit(X, y)
    outputs = model.to_layer().compute_numpy_outputs(X)
    assert np.array_equal(outputs.argmax(axis=1), model.predict(X))


@pytest.mark.parametrize("scale", [1, 1 / 255])
def test_adapt_has_the_default_of_the_classifier(layers, scale):
    X, y = load_digits(return_X_y=True)
    outputs = layers.GaussianLayer(10).adapt(X * scale, y).compute_numpy_outputs(X * scale)
    assert np.array_equal(outputs.argmax(axis=1), GaussianClassifier().fit(X, y).predict(X))


@pytest.mark.parametrize(
    "model",
    [
        GaussianClassifier(),
        GaussianClassifier(var_smoothing=0.01),
        LogisticClassifier(tol=1e-12),
        LogisticClassifier("lbfgs", tol=1e-12),
        LogisticClassifier("ascent", max_iter=10),
    ],
    ids=repr,
)
def test_sample_weight_equals_repeated_rows(model, backend, rng):
    y, weights = np.arange(600) % 3, rng.integers(4, size=600)
    X = rng.normal(size=(600, 4)) * (1 + y[:, None]) + y[:, None]
    model.set_params(backend="numpy").fit(X.repeat(weights, axis=0), y.repeat(weights))
    expected = model.predict_proba(X)
    actual = model.set_params(backend=backend).fit(X, y, weights).predict_proba(X)
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_the_gaussian_layer_samples(layers):
    model = GaussianClassifier(var_smoothing=0).fit(
        [[5, 4, 0], [5, 6, 2], [0, 0, 0], [10, 10, 10]], [0, 0, 1, 1]
    )
    images = np.asarray(model.to_layer().sample([0] * 5000, seed=1))
    np.testing.assert_allclose(images[:, :2].mean(axis=0), [5, 5], atol=0.05)
    np.testing.assert_allclose(images[:, :2].std(axis=0), [0, 1], atol=0.05)
    assert abs(np.corrcoef(images[:, 1:].T)[0, 1]) < 0.05 and images.min() == 0
    assert np.array_equal(images, model.to_layer().sample([0] * 5000, seed=1))


def test_misuse_is_refused(layers):
    with pytest.raises(ValueError, match="use all of"):
        layers.GaussianLayer(3).adapt([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="incompatible"):
        layers.GaussianLayer(2).adapt([[0], [1]], [0, 1])(np.ones((2, 3)))


def test_the_loss_refuses_class_numbers(layers):
    loss, logits = layers.NegativeLogLikelihood(), np.zeros((3, 3))
    for numbers in (np.arange(3.0), np.arange(3.0)[:, None]):
        with pytest.raises(ValueError, match="to_categorical"):
            loss(numbers, logits)
    assert np.isnan(loss(np.arange(3.0)[:, None], logits[:, :1]))
    assert float(loss(np.array([0.0, 1, 1]), logits[:, :1])) == pytest.approx(3 * np.log(2))


@pytest.mark.slow
def test_importing_leaves_tensorflow_as_it_was(keras):
    code = """import os, tp_ranking.losses, tp_tme8.layers, tensorflow as tf
tf.config.threading.set_intra_op_parallelism_threads(1)
print(os.environ["TF_CPP_MIN_LOG_LEVEL"])"""
    assert run_python("-c", code, TF_CPP_MIN_LOG_LEVEL="2").stdout == "2\n"
