"""The USPS lab written as plainly as possible. Read this file first.

`gaussian.py`, `ascent/` and `rejection.py` compute the same things fast, and both they and the
students' answers are tested against it. X holds one image per row, Y their classes, and y their
0/1 labels.
"""

import numpy as np

from tp_common.arrays import Array


def learnGauss(X: Array, Y: Array) -> Array:
    """Return each class's means and variances. A variance of 0 has no density, and becomes 1."""
    theta = []
    for label in np.unique(Y):
        images = X[label == Y]
        variances = images.var(axis=0)
        theta.append((images.mean(axis=0), np.where(variances == 0, 1, variances)))
    return np.array(theta)


def logpobs(X: Array, theta: Array) -> Array:
    """Return log p(x | c) = −1/2 Σ_pixels [ log(2π v) + (x − m)² / v ], shape (classes, images)."""
    return np.array(
        [-0.5 * (np.log(2 * np.pi * v) + (X - m) ** 2 / v).sum(axis=1) for m, v in theta]
    )


def log_sigmoid(z: Array) -> Array:
    """Return log(1 / (1 + exp(−z))), which stays finite where the sigmoid rounds to 0."""
    return -np.logaddexp(0, -z)


def log_likelihood(X: Array, y: Array, w: Array, b: float) -> float:
    """Return L = Σ_images [ y log f + (1 − y) log(1 − f) ], where 1 − f(z) = f(−z)."""
    z = X @ w + b
    return float(np.sum(y * log_sigmoid(z) + (1 - y) * log_sigmoid(-z)))


def gradient(X: Array, y: Array, w: Array, b: float) -> tuple[Array, float]:
    """Return dL/dw = Σ (y − f) x and dL/db = Σ (y − f)."""
    f = np.exp(log_sigmoid(X @ w + b))
    return (y - f) @ X, float(np.sum(y - f))


def ascend(
    X: Array, y: Array, w: Array, b: float, step: float, max_iter: int, tol: float
) -> tuple[Array, float, list[float]]:
    """Run gradient ascent on L from (w, b); return the final w and b, and every value of L."""
    likelihoods = [log_likelihood(X, y, w, b)]
    for _ in range(max_iter):
        dw, db = gradient(X, y, w, b)
        w = w + step * dw
        b = b + step * db
        likelihoods.append(log_likelihood(X, y, w, b))
        previous, new = likelihoods[-2:]
        if abs(new - previous) < tol * abs(previous):
            break
    return w, b, likelihoods


def one_against_all(X: Array, Y: Array, step: float, max_iter: int) -> tuple[Array, Array]:
    """Train each class against all the others; return a row of W and an entry of b for each."""
    zeros = np.zeros(X.shape[1])
    runs = [ascend(X, 1.0 * (label == Y), zeros, 0, step, max_iter, 0) for label in np.unique(Y)]
    return np.array([w for w, _, _ in runs]), np.array([b for _, b, _ in runs])


def generate(X: Array, Y: Array, label: int, count: int, rng: np.random.Generator) -> Array:
    """Draw images of one class: m + sqrt(v) × noise, with the true variances."""
    images = X[label == Y]
    noise = rng.standard_normal((count, X.shape[1]))
    return np.clip(images.mean(axis=0) + images.std(axis=0) * noise, X.min(), X.max())


def reject(probabilities: Array, min_top: float, min_gap: float) -> Array:
    """Mark the images that match no class, or two classes equally."""
    second, top = np.sort(probabilities, axis=0)[-2:]
    return (top <= min_top) | (top - second < min_gap)
