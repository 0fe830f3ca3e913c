"""The L-BFGS estimate of an inverse Hessian, for one problem or for many side by side.

This is the compact form of Byrd, Nocedal and Schnabel (1994). It gives what Nocedal's two loops
over the remembered steps give, in a few matrix products. With the steps as the rows of S, the
changes of the gradient as the rows of Y, R the upper triangle of S Yᵀ and D its diagonal,

    r = R⁻¹ S g,    z = H₀ (g − Yᵀ r),    H g = z + Sᵀ R⁻ᵀ (D r − Y z).
"""

from collections.abc import Callable

import numpy as np

from tp_common.arrays import FloatArray

_MIN_DIVISOR = 1e-300  # dividing by a smaller number could overflow

type Preconditioner = Callable[[FloatArray], FloatArray]  # the product with an inverse Hessian


class LBFGSMemory:
    """The most recent correction pairs: steps, and the gradient's change along each.

    Vectors lie along the last axis. Any axes before it are independent problems.
    """

    def __init__(self, memory: int) -> None:
        self._memory, self._count = memory, 0

    def add_correction_pair(self, step: FloatArray, gradient_change: FloatArray) -> None:
        """Store a step and its gradient change. A pair without positive curvature has no effect."""
        if not self._count:
            problem_shape, size = step.shape[:-1], self._memory
            self._S, self._Y = np.empty((2, *problem_shape, size, step.shape[-1]))
            self._D, self._R_inverse = (
                np.zeros((*problem_shape, size, 1)),
                np.zeros((*problem_shape, size, size)),
            )
        slot = self._count % self._memory  # overwrites the oldest pair once the memory is full
        self._count += 1
        self._S[..., slot, :], self._Y[..., slot, :] = step, gradient_change
        self._R_inverse[..., slot, :] = 0

        stored = slice(self._count)
        products = self._S[..., stored, :] @ gradient_change[..., None]
        self._D[..., slot, :] = curvature = products[..., slot, :]
        inverse = (curvature > _MIN_DIVISOR) / np.maximum(curvature, _MIN_DIVISOR)
        column = (self._R_inverse[..., stored, stored] @ products)[..., 0]
        self._R_inverse[..., stored, slot] = -column * inverse
        self._R_inverse[..., slot, slot] = inverse[..., 0]
        self._latest = gradient_change, curvature

    def compute_direction(self, gradient: FloatArray, preconditioner: Preconditioner) -> FloatArray:
        """Return −H gradient. `preconditioner` multiplies a vector by the initial estimate H₀."""
        if not self._count:
            return -preconditioner(gradient)
        stored = slice(self._count)
        S, Y, D = self._S[..., stored, :], self._Y[..., stored, :], self._D[..., stored, :]
        R_inverse = self._R_inverse[..., stored, stored]

        gradient_change, curvature = self._latest  # H₀ is scaled to fit the latest pair
        preconditioned_curvature = np.vecdot(gradient_change, preconditioner(gradient_change))[
            ..., None
        ]
        scale = np.where(
            curvature > _MIN_DIVISOR,
            curvature / np.maximum(preconditioned_curvature, _MIN_DIVISOR),
            1,
        )

        r = R_inverse @ (S @ gradient[..., None])
        z = scale * preconditioner(gradient - (r.mT @ Y)[..., 0, :])
        step_coefficients = (D * r - Y @ z[..., None]).mT @ R_inverse
        return -(z + (step_coefficients @ S)[..., 0, :])
