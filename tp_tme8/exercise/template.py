"""Generative and discriminative classifiers. Replace each `raise` with your code, then run pytest.

X holds one image per row, shape (n, d). Y holds their classes, and y their 0/1 labels, shape (n,).
Classes may be any integers. Unless its text says so, no task may change the arrays that it is
given. None may call the package's own solution.
"""

# %% imports
from collections.abc import Callable

import numpy as np


# %% learnGauss
def learnGauss(X: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """Task learnGauss: return theta, shape (classes, 2, d), with classes in ascending order.

    theta[c, 0] is each pixel's mean over the images of class c, and theta[c, 1] its variance
    (divided by the number of images). A variance of exactly 0 becomes 1, as when a class has one
    image. Any other stays as it is, however small. theta holds floats even if X does not.
    """
    raise NotImplementedError("learnGauss")


# %% logpobs
def logpobs(X: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """Task logpobs: return log p(x | c) for each class and image, shape (classes, n).

    log p(x | c) = -1/2 * sum over pixels of [ log(2 pi v) + (x - m)^2 / v ]

    It must stay finite where p(x | c) itself would round to 0.
    """
    raise NotImplementedError("logpobs")


# %% log_likelihood
def log_likelihood(X: np.ndarray, y: np.ndarray, w: np.ndarray, b: float) -> float:
    """Task log_likelihood: return a number that stays finite however large the logits are.

    L = sum over images of [ y log f + (1 - y) log(1 - f) ],  f = 1 / (1 + exp(-(x.w + b)))

    Work on the logits, or clip f, no further than 1e-5 from 0 and 1.
    """
    raise NotImplementedError("log_likelihood")


# %% gradient
def gradient(X: np.ndarray, y: np.ndarray, w: np.ndarray, b: float) -> tuple[np.ndarray, float]:
    """Task gradient: return dL/dw, shape (d,), and dL/db.

    dL/dw = sum over images of (y - f) x,   dL/db = sum over images of (y - f)

    Both stay finite however large the logits are.
    """
    raise NotImplementedError("gradient")


# %% estimate_gradient
def estimate_gradient(
    function: Callable[[np.ndarray], float], w: np.ndarray, h: float
) -> np.ndarray:
    """Step estimate_gradient: return the central differences of `function` at w, shape (d,).

    `function` takes an array shaped like w, and returns a number.
    """
    raise NotImplementedError("estimate_gradient")


# %% build_logistic_layer
def build_logistic_layer(w: np.ndarray, b: float) -> object:
    """Step build_logistic_layer: return an instance of your own subclass of keras.layers.Layer.

    Its trainable weights start at w and b. Called on X, it returns f for each image, shape (n,).
    Import keras inside this function, so that the other tasks load quickly.
    """
    raise NotImplementedError("build_logistic_layer")


# %% compute_full_log_density
def compute_full_log_density(X: np.ndarray, mean: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Step compute_full_log_density: return log p(x) for each image, shape (n,).

    p is the Gaussian with this mean, shape (d,), and this covariance, shape (d, d).
    """
    raise NotImplementedError("compute_full_log_density")


# %% ascend
def ascend(
    X: np.ndarray, y: np.ndarray, w: np.ndarray, b: float, step: float, max_iter: int, tol: float
) -> tuple[np.ndarray, float, list[float]]:
    """Task ascend: maximise L from (w, b); return the final w, b and the list of likelihoods.

        (w, b) <- (w, b) + step * gradient

    The list holds L at the start and after each update. Stop after max_iter updates, or as soon
    as |new L - previous L| < tol * |previous L|. max_iter may be 0. You may update w in place.
    """
    raise NotImplementedError("ascend")


# %% one_against_all
def one_against_all(
    X: np.ndarray, Y: np.ndarray, step: float, max_iter: int
) -> tuple[np.ndarray, np.ndarray]:
    """Task one_against_all: return W, shape (classes, d), and b, shape (classes,).

    Row c tells class c from all others, with classes in ascending order. Use `ascend`, from
    w = 0 and b = 0, with tol = 0.
    """
    raise NotImplementedError("one_against_all")


# %% generate
def generate(
    X: np.ndarray, Y: np.ndarray, label: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Task generate: draw `count` images of the class `label`, shape (count, d).

        pixel = m + sqrt(v) * noise,  with standard normal noise from `rng` or np.random

    m and v are that class's true means and variances. Clip to [X.min(), X.max()].
    """
    raise NotImplementedError("generate")


# %% reject
def reject(probabilities: np.ndarray, min_top: float, min_gap: float) -> np.ndarray:
    """Task reject: return True for each test image that should get no answer, shape (n,).

    `probabilities` has shape (classes, n). Reject an image if none of its probabilities exceeds
    min_top, or if its two highest are less than min_gap apart; they may be equal. Exactly on a
    threshold, either result is accepted.
    """
    raise NotImplementedError("reject")
