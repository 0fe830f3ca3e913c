"""Estimates of the inverse Hessian of a logistic regression, which save L-BFGS iterations."""

import math

import numpy as np

from tp_common.arrays import Array, FloatArray
from tp_common.logistic.lbfgs import Preconditioner
from tp_common.logistic.optimizer import MIN_CURVATURE, LBFGSOptimizer
from tp_common.sampling import sample_by_weight

_MAX_FULL_MATRIX_FEATURES = 1024  # with more features, only the diagonal is used
_COVARIANCE_ROWS, _TRIMMED_SAMPLE_ROWS = 4000, 200
_TRIM_FRACTION = 0.02  # per tail, so that the variance ignores outliers


class CovariancePreconditioner:
    """Approximates the Hessian by a multiple of X's covariance, as if f (1 − f) were constant."""

    def __init__(self, X: Array, row_weights: Array | None) -> None:
        row_count = len(X) if row_weights is None else max(int(row_weights.sum()), len(X))
        stride = 1 + row_count // _COVARIANCE_ROWS
        if row_weights is None:
            sample = X[::stride].astype(np.float64)
        else:
            rows = sample_by_weight(row_weights, math.ceil(row_count / stride))
            sample = X[rows].astype(np.float64, copy=False)
        trimmed_sample = np.sort(sample[:: 1 + len(sample) // _TRIMMED_SAMPLE_ROWS].T, axis=1)
        trim_count = int(np.ceil(_TRIM_FRACTION * trimmed_sample.shape[1])) * (
            trimmed_sample.shape[1] > 4
        )
        trimmed_sample = trimmed_sample[:, trim_count : trimmed_sample.shape[1] - trim_count]
        self._mean = sample.mean(axis=0)
        sample -= self._mean
        variances = np.einsum("ij,ij->j", sample, sample) / len(sample)
        self._trimmed_mean = trimmed_sample.mean(axis=1)
        self._trimmed_variances = np.where(
            trimmed_sample[:, 0] < trimmed_sample[:, -1], trimmed_sample.var(axis=1), variances
        )
        self._eigenvectors: Array | None = None
        if X.shape[1] <= min(_MAX_FULL_MATRIX_FEATURES, row_count // 2):
            variances, self._eigenvectors = np.linalg.eigh(sample.T @ sample / len(sample))
        self._variances = np.maximum(variances, 0)

    def build_preconditioner(self, optimizer: LBFGSOptimizer) -> Preconditioner:
        """Return the product with the approximate inverse Hessian at the optimiser's point."""
        total = optimizer.total_curvature
        eigenvalues = optimizer.penalty[:, :-1] + total * self._variances

        def apply_inverse(gradient: FloatArray) -> FloatArray:
            db = gradient[:, -1:]
            dW = gradient[:, :-1] - db * self._mean
            W = (
                dW / eigenvalues
                if self._eigenvectors is None
                else dW @ self._eigenvectors / eigenvalues @ self._eigenvectors.T
            )
            return np.hstack((W, db / total - W @ self._mean[:, None]))

        return apply_inverse

    def is_stationary(self, optimizer: LBFGSOptimizer, tol: float) -> bool:
        """Return whether no single weight offers a relative decrease above `tol`."""
        total, db = optimizer.total_curvature, optimizer.gradient[:, -1:]
        dW = optimizer.gradient[:, :-1] - db * self._trimmed_mean
        curvatures = optimizer.penalty[:, :-1] + total * self._trimmed_variances
        decreases = np.hstack((dW**2 / curvatures, db**2 / total)) / 2
        return bool(
            (optimizer.flatten_by_problem(decreases).max(axis=1) <= tol * optimizer.objective).all()
        )


def build_hessian_preconditioner(
    optimizer: LBFGSOptimizer, sample_count: int | None = None
) -> Preconditioner:
    """Return the product with the inverse Hessian of each row of `theta`.

    With a `sample_count`, each Hessian is estimated from that many rows. Otherwise it is exact.
    """
    X, factors = optimizer.X, []
    for weights, penalty in zip(
        optimizer.compute_row_curvatures(), optimizer.penalty[:, :-1], strict=True
    ):
        total = weights.sum(dtype=np.float64) + MIN_CURVATURE
        if sample_count:
            sample = X[sample_by_weight(weights, sample_count)]
            mean = sample.mean(axis=0, dtype=np.float64)
            centred = sample - mean
            centred *= np.sqrt(total / sample_count)
        else:
            mean = weights.astype(np.float64) @ X / total
            centred = (X - mean) * np.sqrt(weights)[:, None]
        scale = (penalty + np.einsum("ij,ij->j", centred, centred)) ** -0.5
        inverse = None
        if X.shape[1] <= _MAX_FULL_MATRIX_FEATURES:
            centred *= scale  # equalises the precision of all columns
            inverse = np.linalg.inv(
                centred.T @ centred + np.diag(penalty * scale**2 + MIN_CURVATURE)
            )
        factors.append((total, mean, scale, inverse))

    def apply_inverse(gradient: FloatArray) -> FloatArray:
        rows = []
        for (total, mean, scale, inverse), row_gradient in zip(factors, gradient, strict=True):
            scaled = scale * (row_gradient[:-1] - row_gradient[-1] * mean)
            w = scale * (scaled if inverse is None else inverse @ scaled)
            rows.append(np.append(w, row_gradient[-1] / total - w @ mean))
        return np.array(rows)

    return apply_inverse
