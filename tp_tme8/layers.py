"""Both models as Keras layers. Import this module before loading a model that holds them.

They compute in float64 on TensorFlow. On JAX and PyTorch, `keras.ops` offers float32 only.
"""

from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from tp_common.arrays import Array
from tp_common.backend import get_widest_float
from tp_common.logistic import likelihood
from tp_common.logistic.model import compute_logits
from tp_tme8 import gaussian
from tp_tme8.naive_bayes import fit_gaussians


def _resolve_dtype(dtype: Any) -> Any:
    """Return `dtype`, or float32 instead of a float64 that the backend lacks."""
    return get_widest_float() if keras.dtype_policies.get(dtype).name == "float64" else dtype


class _PerClassLayer(keras.layers.Layer):
    """Maps images (rows, pixels) to one score per class (rows, n_classes)."""

    def __init__(self, n_classes: int, dtype: Any = "float64", **kwargs: Any) -> None:
        if n_classes < 1:
            raise ValueError(f"n_classes must be at least 1, got {n_classes!r}")
        super().__init__(dtype=_resolve_dtype(dtype), **kwargs)
        self.n_classes = n_classes

    @classmethod
    def from_weights(cls, weights: Sequence[Array], **kwargs: Any) -> Self:
        """Return a built layer that holds `weights`, the first of shape (classes, pixels)."""
        class_count, pixel_count = weights[0].shape
        layer = cls(class_count, **kwargs)
        layer.build((None, pixel_count))
        layer.set_weights(weights)
        return layer

    def compute_numpy_outputs(self, X: Array) -> Array:
        """Return the outputs for X as a NumPy array in float64, on any backend."""
        outputs = self(ops.convert_to_tensor(X, self.dtype))
        return np.asarray(ops.convert_to_numpy(outputs), np.float64)

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape[0], self.n_classes

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "n_classes": self.n_classes}


@keras.saving.register_keras_serializable(package="tp_tme8")
class GaussianLayer(_PerClassLayer):
    """Returns log p(x | class) + log p(class), for independent Gaussian pixels.

    `adapt` fits it as `GaussianClassifier` does, with the same `var_smoothing`. With a number, it
    is the lab's model, which has no prior term.

    Examples
    --------
    >>> layer = GaussianLayer(2).adapt([[0.0], [1.0], [4.0], [6.0]], [0, 0, 1, 1])
    >>> np.argmax(layer(np.array([[0.2], [5.0]])), axis=1).tolist()
    [0, 1]
    """

    def __init__(
        self,
        n_classes: int,
        dtype: Any = "float64",
        *,
        var_smoothing: float | str = "auto",
        **kwargs: Any,
    ) -> None:
        super().__init__(n_classes, dtype, **kwargs)
        self.var_smoothing = var_smoothing

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "var_smoothing": self.var_smoothing}

    def load_own_variables(self, store: Any) -> None:
        """Load the weights. Versions 0.1 and 0.2 saved the first three only."""
        weights = {name: store[name] for name in store.keys()}  # noqa: SIM118
        if len(weights) == 3:
            weights |= {"3": np.zeros(self.n_classes), "4": weights["1"]}
        super().load_own_variables(weights)

    def build(self, input_shape: tuple[int, ...]) -> None:
        shape = (self.n_classes, input_shape[-1])
        self.input_spec = keras.InputSpec(ndim=2, axes={-1: input_shape[-1]})
        self.means = self.add_weight(shape, "zeros", trainable=False, name="means")
        self.variances = self.add_weight(shape, "ones", trainable=False, name="variances")
        self.pixel_range = self.add_weight((2,), "zeros", trainable=False, name="pixel_range")
        self.log_priors = self.add_weight(shape[:1], "zeros", trainable=False, name="log_priors")
        self.sampling_variances = self.add_weight(
            shape, "ones", trainable=False, name="sampling_variances"
        )

    def adapt(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Set the weights from images and their classes, which are numbered from 0."""
        images, labels = gaussian.validate_images(X), np.asarray(y)
        classes = np.arange(self.n_classes)
        if labels.shape != (len(images),) or not np.array_equal(np.unique(labels), classes):
            raise ValueError(
                f"y must give each of the {len(images)} images a class, and use all of "
                f"0..{self.n_classes - 1}; got shape {labels.shape}, values {np.unique(labels)}"
            )
        if not self.built:
            self.build(images.shape)
        self.set_weights(fit_gaussians(images, labels.astype(np.int64), self.var_smoothing))
        return self

    def call(self, inputs: Any) -> Any:
        means, variances = self.means.value, self.variances.value
        return gaussian.compute_log_densities(inputs, means, variances, ops) + self.log_priors

    def sample(self, classes: ArrayLike, seed: int | None = None) -> Any:
        """Draw one image for each entry of `classes`, shape (len(classes), pixels)."""
        indices = ops.convert_to_tensor(classes, "int32")
        means = ops.take(self.means.value, indices, axis=0)
        variances = ops.take(self.sampling_variances.value, indices, axis=0)
        noise = keras.random.normal(ops.shape(means), dtype=self.dtype, seed=seed)
        low, high = ops.unstack(self.pixel_range.value)
        return gaussian.transform_noise(means, variances, noise, low, high, ops)


@keras.saving.register_keras_serializable(package="tp_tme8")
class LogisticLayer(_PerClassLayer):
    """Returns the logit <w, x> + b of each class against the rest. Weights start at zero."""

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.input_spec = keras.InputSpec(ndim=2, axes={-1: input_shape[-1]})
        self.W = self.add_weight((self.n_classes, input_shape[-1]), "zeros", name="W")
        self.b = self.add_weight((self.n_classes,), "zeros", name="b")

    def call(self, inputs: Any) -> Any:
        return ops.transpose(compute_logits(inputs, self.W, self.b, ops))


@keras.saving.register_keras_serializable(package="tp_tme8")
class NegativeLogLikelihood(keras.losses.Loss):
    """Minus the lab's log-likelihood, from logits and 0/1 targets of shape (rows, classes).

    It is a sum, not a mean, so SGD on the whole training set is the lab's ascent. A target
    outside [0, 1] gives NaN.
    """

    def __init__(
        self, reduction: str = "sum", name: str = "negative_log_likelihood", dtype: Any = "float64"
    ) -> None:
        super().__init__(name=name, reduction=reduction, dtype=_resolve_dtype(dtype))

    def call(self, y_true: Any, y_pred: Any) -> Any:
        classes = y_pred.shape[-1]
        if len(y_true.shape) == 1 and classes == 1:
            y_true = y_true[:, None]
        if len(y_true.shape) != len(y_pred.shape) or y_true.shape[-1] not in (None, classes):
            raise ValueError(
                f"expected 0/1 targets of shape (rows, {classes}), got {tuple(y_true.shape)}. "
                "keras.utils.to_categorical makes them from class numbers."
            )
        targets = ops.where(ops.logical_and(y_true >= 0, y_true <= 1), y_true, float("nan"))
        return -ops.sum(likelihood.compute_log_likelihoods(y_pred, targets, ops), axis=-1)
