"""The Gaussian model in float16, which is what the lab's code computes on the course's file."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tp_common.arrays import Array
from tp_tme8.gaussian import replace_zero_variances


class HalfPrecisionGaussian:
    """The lab's Gaussian with rounding after every operation, unlike the formulas of `gaussian`."""

    def __init__(self, X: Array, y: Array) -> None:
        self.classes = np.unique(y)
        groups = [X[y == label].astype(np.float16) for label in self.classes]
        self.means = np.array([images.mean(axis=0) for images in groups])
        self.variances = np.array([images.var(axis=0) for images in groups])

    def predict(self, X: Array) -> Array:
        """Return the class with the highest density, computed in float16."""
        images = X.astype(np.float16)

        @np.errstate(over="ignore")
        def compute_negative_log_density(m: Array, v: Array) -> Array:
            return 0.5 * np.log(2 * np.pi * v).sum() + 0.5 * (np.square(images - m) / v).sum(axis=1)

        with ThreadPoolExecutor() as pool:  # NumPy emulates float16, slowly
            negative_log_densities = list(
                pool.map(
                    compute_negative_log_density, self.means, replace_zero_variances(self.variances)
                )
            )
        return self.classes[np.argmin(negative_log_densities, axis=0)]
