"""Runs on the backend that KERAS_BACKEND names; tests/test_backends.py runs it on the others."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from tests.helpers import draw_binary_labels, run_python
from tp_ranking import RankingOutput, SRanking, reference
from tp_ranking.engine.inference import Queries
from tp_ranking.metrics import mean_average_precision


@pytest.fixture
def loss(keras):
    from tp_ranking.losses import AveragePrecisionLoss

    return AveragePrecisionLoss()


@pytest.fixture(params=[False, True], ids=["eager", "compiled"])
def value_and_gradient(keras, loss, request):
    if keras.backend.backend() == "jax":
        import jax

        compute_loss_and_gradient = jax.value_and_grad(loss, argnums=1)
        compute_loss_and_gradient = (
            jax.jit(compute_loss_and_gradient) if request.param else compute_loss_and_gradient
        )
    elif keras.backend.backend() == "torch":
        import torch

        def compute_loss_and_gradient(labels, scores):
            scores = torch.tensor(scores, requires_grad=True)
            value = loss(labels, scores)
            return value.detach(), torch.autograd.grad(value, scores)[0]
    else:
        import tensorflow as tf

        def compute_loss_and_gradient(labels, scores):
            scores = tf.convert_to_tensor(scores)
            with tf.GradientTape() as tape:
                tape.watch(scores)
                value = loss(labels, scores)
            return value, tape.gradient(value, scores)

        compute_loss_and_gradient = (
            tf.function(compute_loss_and_gradient, jit_compile=True)
            if request.param
            else compute_loss_and_gradient
        )
    return lambda labels, scores: map(
        np.asarray, compute_loss_and_gradient(np.float32(labels), np.float32(scores))
    )


def numpy_gradient(scores, labels):
    truth, X = RankingOutput.from_labels(labels), np.eye(len(labels))
    model = SRanking(truth, len(labels), len(labels))
    model.w = scores
    return model.psi(X, model.lai(X, truth)) - model.psi(X, truth)


@pytest.mark.parametrize("shape", [(23,), (23, 1)])
def test_one_list_equals_numpy(value_and_gradient, rng, shape):
    for spread, digits in ((0, 0), (0.1, 6), (1, 6), (0.37, 0), (30, 6)):
        labels, scores = draw_binary_labels(rng, 23), spread * rng.normal(size=23).round(digits)
        value, gradient = value_and_gradient((2 * labels - 1).reshape(shape), scores.reshape(shape))
        assert value == pytest.approx(reference.hinge(scores, labels), rel=1e-4, abs=1e-6)
        np.testing.assert_allclose(gradient.ravel(), numpy_gradient(scores, labels), atol=1e-5)


def test_padded_lists_equal_numpy(value_and_gradient, rng):
    labels, scores = np.full((3, 12), -1), np.full((3, 12), np.nan)
    values, gradients = [], np.zeros((3, 12))
    for row, n in enumerate((12, 7, 2)):
        kept = np.sort(rng.permutation(12)[:n])
        y, s = draw_binary_labels(rng, n), rng.normal(size=n) / 3
        labels[row, kept], scores[row, kept], gradients[row, kept] = 2 * y, s, numpy_gradient(s, y)
        values.append(reference.hinge(s, y))
    value, gradient = value_and_gradient(labels, scores)
    assert value == pytest.approx(np.mean(values), rel=1e-4)
    np.testing.assert_allclose(gradient, gradients / 3, atol=1e-5)


@pytest.mark.parametrize("labels", [[0, 0, 0], [1, 1, 1], [[-1, -1, -1]]])
def test_one_class_gives_zero(value_and_gradient, labels):
    value, gradient = value_and_gradient(labels, np.reshape([0.3, -1, 2], np.shape(labels)))
    assert value == 0 and not gradient.any()


def test_a_keras_mask_is_padding(keras, loss):
    model = keras.Sequential(
        [keras.layers.Masking(), keras.layers.Dense(1, kernel_initializer="ones")]
    )
    scores = model(np.float32([[[0.1], [0.2], [0.0]]]))
    assert float(loss(np.array([[1, 0, 1]]), scores)) == pytest.approx(0.7)


def test_misuse_is_refused(loss):
    with pytest.raises(ValueError, match="do not match"):
        loss(np.ones(4), np.ones((4, 3)))
    with pytest.raises(ValueError, match=r"class_weight.*single list"):
        loss(np.ones(4), np.ones(4), np.ones(4))


@pytest.mark.parametrize("shape", [(250, 3), (25, 10, 3)])
@pytest.mark.slow
def test_trains_compiled_and_reloads(keras, loss, rng, tmp_path, shape):
    keras.utils.set_random_seed(0)
    X = rng.normal(size=shape).astype("float32")
    y = (X[..., 0] > 0.5).astype("float32")
    model = keras.Sequential([keras.Input(shape[1:]), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.5), loss, jit_compile=True)
    values = model.fit(X, y, batch_size=20, epochs=15, verbose=0).history["loss"]
    assert values[-1] < values[0] / 2
    model.save(tmp_path / "model.keras")
    reloaded = keras.saving.load_model(tmp_path / "model.keras")
    assert type(reloaded.loss) is type(loss)
    assert reloaded.evaluate(X, y, verbose=0) == pytest.approx(model.evaluate(X, y, verbose=0))


def test_a_long_list_equals_the_compiled_inference(value_and_gradient, rng):
    labels = draw_binary_labels(rng, 8192, 700)
    scores = np.float32(50 + rng.normal(size=8192) + labels)
    scores[np.flatnonzero(labels)[0]], scores[np.flatnonzero(1 - labels)[0]] = 1e9, -1e9
    value, gradient = value_and_gradient(labels, scores)
    weights = Queries(labels > 0).compute_hinge(np.float64(scores))[1]
    assert value == pytest.approx(
        Queries(labels > 0).compute_hinge(np.float64(scores))[0], abs=1e-5
    )
    np.testing.assert_allclose(gradient, weights, atol=1e-5)


@pytest.mark.parametrize(
    ("codes", "relevant_from"), [((0.05, 0.95), 0.5), ((1, 2), 2), ((0, 0.1), 0.1)]
)
@pytest.mark.parametrize("shape", [(12,), (2, 6)])
def test_labels_are_relevant_from_the_threshold(loss, rng, codes, relevant_from, shape):
    labels, scores = np.resize([1, 0, 0], shape), rng.normal(size=shape) / 3
    actual = type(loss)(relevant_from=relevant_from)(np.take(codes, labels), scores)
    assert float(actual) == float(loss(labels, scores)) > 0


@pytest.mark.parametrize("labels", [[1, 1, -1, -1], [0.05, 0.95, -1, -1], [1, 2, 1, -1]])
def test_negative_labels_are_padding_without_any_zero(loss, metric, labels):
    scores = [-2.0, -1.0, 0.0, 0.0]
    assert float(loss([labels], [scores])) == 0
    assert float(metric([labels, [1, 0, -1, -1]], [scores, [1, 0, 5, 5]])) == 1


def test_a_list_does_not_depend_on_its_batch_or_its_padding(loss, metric, rng):
    per_list_loss = type(loss)(reduction=None)
    for _ in range(5):
        labels = rng.choice([0, 0.05, 0.95, 1, 2], 5)
        scores = rng.integers(4, size=5) / 8
        batch_labels, batch_scores = rng.integers(-1, 3, (3, 9)) * 1.0, rng.normal(size=(3, 9))
        positions = rng.permutation(9)[:5]
        batch_labels[1] = -1
        batch_labels[1, positions], batch_scores[1, positions] = labels, scores
        alone = float(loss([labels], [scores]))
        assert float(per_list_loss(batch_labels, batch_scores)[1]) == pytest.approx(alone, abs=1e-6)
        metric.reset_state()
        expected = mean_average_precision(labels >= 0.5, scores)
        assert float(metric(batch_labels, batch_scores, [0, 1, 0])) == pytest.approx(expected)


@pytest.mark.parametrize("reduction", ["sum_over_batch_size", "mean_with_sample_weight", "sum"])
def test_a_list_of_padding_is_ignored(loss, reduction):
    loss = type(loss)(reduction)
    assert float(loss([[1, 0], [-1, -1]], [[0.1, 0], [5, 3]])) == pytest.approx(0.3)


def test_item_weights_on_lists_are_refused(loss, metric):
    for function in (loss, metric):
        with pytest.raises(ValueError, match=r"sample_weight.*\(3, 3\)"):
            function(np.eye(3), np.eye(3), np.ones((3, 3)))


@pytest.mark.slow
def test_multi_label_trains_and_reloads(keras, loss, metric, rng, tmp_path):
    X = np.float32(rng.normal(size=(600, 3)))
    y = np.float32(X + rng.normal(size=X.shape) > 1)
    multi_label_loss = type(loss)(multi_label=True, relevant_from=1)
    assert float(multi_label_loss(y, X)) == pytest.approx(float(loss(y.T, X.T)))
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(3)])
    metrics = [type(metric)(multi_label=True), type(metric)("top", multi_label=True, k=20)]
    model.compile("sgd", multi_label_loss, metrics=metrics)
    model.fit(X, y, batch_size=200, verbose=0)
    model.save(tmp_path / "model.keras")
    reloaded = keras.saving.load_model(tmp_path / "model.keras")
    assert reloaded.loss.get_config() == multi_label_loss.get_config()
    scores, label_ids = model.predict_on_batch(X), np.tile([0, 1, 2], 600)
    expected_top = mean_average_precision(y.ravel(), scores.ravel(), label_ids, k=20)
    expected = [average_precision_score(y, scores), expected_top]
    assert reloaded.evaluate(X, y, 200, verbose=0)[1:] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("k", "expected"), [(1, 0.375), (2, 0.4375), (3, 0.4375), (None, 0.5625)])
def test_map_at_k_equals_keras_rs(metric, k, expected):
    labels = np.array([[0, 0, 1, 0], [0, 3, 4, 0], [0, 0, 0, 0], [1, 0, 2, 0]])
    scores = np.array([[1, 2, 9, 3], [8, 7, 1, 2], [4, 3, 2, 1], [9, 2, 1, 3]]) / 10
    assert float(type(metric)(k=k)(labels, scores)) == pytest.approx(expected)
    assert mean_average_precision(labels.ravel(), scores.ravel(), group=[4] * 4, k=k) == expected


@pytest.mark.parametrize(
    "transform", [lambda s: 1 / (1 + np.exp(-8 * s)), lambda s: s + 20_000, lambda s: s * 1e-30]
)
def test_the_metric_depends_only_on_the_order(metric, rng, transform):
    labels, weights = draw_binary_labels(rng, 3000, 300), rng.integers(3, size=3000)
    scores = np.float32(transform(rng.normal(size=3000) + 2 * labels))
    for rows in np.split(np.arange(3000), 3):
        metric.update_state(labels[rows], scores[rows], weights[rows])
    expected = average_precision_score(labels, scores, sample_weight=weights)
    assert float(metric.result()) == pytest.approx(expected, abs=1e-6)


@pytest.mark.slow
def test_the_metric_is_exact_up_to_its_capacity_and_close_beyond(metric, rng):
    labels = rng.random(3_000_000) < 0.02
    scores = np.float32(rng.normal(size=len(labels)) + 2 * labels)
    for end in range(250_000, len(labels) + 1, 250_000):
        metric.update_state(labels[end - 250_000 : end], scores[end - 250_000 : end])
        if tolerance := {1_000_000: 1e-6, 3_000_000: 1e-4}.get(end):
            expected = average_precision_score(labels[:end], scores[:end])
            assert float(metric.result()) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("non_finite", [np.nan, np.inf])
def test_a_score_that_is_not_finite_gives_nan(value_and_gradient, non_finite):
    assert np.isnan(next(value_and_gradient([1, 0, 0], [0.1, 0.2, non_finite])))


def test_a_mask_holds_in_evaluate(keras, loss, metric):
    layers = keras.layers
    model = keras.Sequential(
        [keras.Input((3, 1)), layers.Masking(), layers.Dense(1, kernel_initializer="ones")]
    )
    model.compile(loss=loss, metrics=[metric])
    X, y = np.float32([[[0.1], [0.2], [0.0]]]), np.float32([[1, 0, 1]])
    assert model.evaluate(X, y, verbose=0) == pytest.approx([0.7, 0.5])


@pytest.fixture
def metric(keras):
    from tp_ranking.losses import AveragePrecision

    return AveragePrecision()


@pytest.mark.slow
def test_the_metric_on_one_list_does_not_depend_on_the_batch_size(keras, loss, metric, rng):
    labels = draw_binary_labels(rng, 3000, 100)
    scores = np.float32(rng.normal(size=3000) + 2 * labels)[:, None]
    model = keras.Sequential([keras.Input((1,)), keras.layers.Identity()])
    model.compile(loss=loss, metrics=[metric], jit_compile=True)
    (value,) = {model.evaluate(scores, labels, size, verbose=0)[1] for size in (30, 3000)}
    assert value == pytest.approx(average_precision_score(labels, scores), abs=2e-4)


def test_the_metric_on_lists_is_their_mean_ap(metric, rng):
    labels, scores = rng.integers(-1, 2, (9, 7)), rng.integers(4, size=(9, 7))
    labels[0], labels[1] = -1, 0
    metric.update_state(labels[:4], scores[:4]), metric.update_state(labels[4:], scores[4:])
    kept = np.nonzero(labels >= 0)
    expected = mean_average_precision(labels[kept], scores[kept], kept[0])
    assert float(metric.result()) == pytest.approx(expected)
    metric.reset_state()
    assert np.isnan(float(metric([1, 0], [np.nan, 0])))


@pytest.mark.parametrize("labels", [[1, 2, 1, 2], [[1, -1], [-1, 1]]])
def test_the_metric_is_nan_until_an_item_is_irrelevant(metric, rng, labels):
    shape = np.shape(labels)
    for _ in range(2):
        assert np.isnan(float(metric(labels, rng.random(shape))))
    assert np.isnan(float(metric(np.zeros(shape), rng.random(shape), np.zeros(len(labels)))))
    metric.update_state(np.zeros(shape), rng.random(shape))
    assert 0 < float(metric(labels, rng.random(shape))) <= 1


@pytest.mark.parametrize("shape", [(4,), (2, 2)])
def test_the_metric_stays_nan_after_a_nan_until_it_is_reset(metric, shape):
    labels = np.reshape([1, 0, 0, 1], shape)
    metric.update_state(labels, np.reshape([1, np.nan, 0, 1], shape))
    assert np.isnan(float(metric(labels, labels)))
    metric.reset_state()
    assert float(metric(labels, labels)) == 1


@pytest.mark.parametrize("k", [None, 7])
def test_the_metric_equals_numpy_after_every_batch_with_ties_and_missing_labels(metric, rng, k):
    metric = type(metric)(multi_label=True, k=k)
    labels, weights = rng.integers(-1, 2, (160, 3)), rng.integers(3, size=(160, 3))
    scores = rng.choice([-np.inf, np.inf, *range(-15, 15)], (160, 3))
    for end in range(20, 161, 20):
        actual = metric(*(values[end - 20 : end] for values in (labels, scores, weights)))
        cells = np.nonzero(labels[:end] >= 0)
        expected = mean_average_precision(
            labels[cells], scores[cells].clip(-99, 99), cells[1], sample_weight=weights[cells], k=k
        )
        assert float(actual) == pytest.approx(expected, abs=1e-6)
    assert all("float" in variable.dtype for variable in metric.variables)


MIRRORED_EVALUATION = """
import numpy as np, tensorflow as tf
devices = [tf.config.LogicalDeviceConfiguration()] * 2
tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], devices)
import keras
from tp_ranking.losses import AveragePrecision
from tp_ranking.metrics import mean_average_precision

rng = np.random.default_rng(0)
for shape in ((101, 1), (101, 6)):
    scores, labels = np.float32(rng.normal(size=shape)), np.float32(rng.random(shape) < 0.3)
    with tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
        model = keras.Sequential([keras.Input(shape[1:]), keras.layers.Identity()])
        model.compile(loss="mse", metrics=[AveragePrecision()])
    group = [6] * 101 if shape[1] > 1 else None
    expected = mean_average_precision(labels.ravel(), scores.ravel(), group=group)
    for _ in range(2):
        np.testing.assert_allclose(model.evaluate(scores, labels, 20, verbose=0)[1], expected, 1e-6)
"""


@pytest.mark.slow
def test_the_metric_is_exact_under_a_mirrored_strategy(keras):
    if keras.backend.backend() == "tensorflow":
        run = run_python("-c", MIRRORED_EVALUATION)
        assert run.returncode == 0, run.stderr
