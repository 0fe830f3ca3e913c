"""A lower bound on the optimum, from the subgradients that the solver has computed.

Every ranking y gives a cutting plane: hinge(w) >= b + <a, w>, with b = 1 − AP(y) and a = psi(y) −
psi(y*). So does any convex combination of planes, with dual weights l. Minimising over w gives a
lower bound on the objective:

    alpha/2 ‖w‖² + hinge(w)  >=  <l, b> − ‖l A‖² / (2 alpha),  reached at w = −l A / alpha.

The bound holds for any l, so it stays valid however inexactly the dual is solved. See Teo,
Vishwanathan, Smola and Le, *Bundle Methods for Regularized Risk Minimization*, JMLR 2010.
"""

import numpy as np

from tp_common.arrays import FloatArray
from tp_ranking.engine.optimization.simplex_qp import solve_simplex_qp
from tp_ranking.engine.vectors import dot

_MIN_PLANES = 20  # with fewer, the bound stalls
_MAX_PLANES = 200  # more slow each iteration
_MAX_IDLE_TIME = 20  # in planes added; one that is inactive for longer is rarely needed again
_MAX_ENTRIES = 2**23  # in all planes together, which is 64 MiB


class CuttingPlaneBundle:
    """At most `capacity` cutting planes of the hinge. They remain valid when alpha changes."""

    def __init__(self, feature_count: int, capacity: int | None = None) -> None:
        capacity = capacity or min(max(_MAX_ENTRIES // feature_count, _MIN_PLANES), _MAX_PLANES)
        self._vectors = np.empty((_MIN_PLANES, feature_count))  # see `keep_row_weights`
        self._feature_count, self._capacity = feature_count, capacity
        self._offsets, self._dual_weights = np.zeros(capacity), np.zeros(capacity)
        self._gram = np.empty((capacity, capacity))
        self._last_use, self._clock = np.zeros(capacity), 0
        self._count, self._gram[0, 0] = 1, 0.0
        self._vectors[0], self._dual_weights[0] = 0.0, 1.0  # the true ranking's plane: hinge >= 0

    def keep_row_weights(self, estimate: FloatArray) -> None:
        """From now on, store after each gradient the row weights from which it comes.

        The planes so far get `estimate`. Row weights only guide dual ascent, and never the bound.
        """
        if self._vectors.shape[1] > self._feature_count:
            return
        plane_size = self._feature_count + len(estimate)
        affordable_count = max(_MAX_ENTRIES // plane_size, _MIN_PLANES)
        while self._count > affordable_count:
            self._remove_plane(self._free_plane_index())
        self._capacity = min(self._capacity, affordable_count)
        gradients = self._vectors[: self._count]
        self._vectors = np.empty((max(self._count, _MIN_PLANES), plane_size))
        self._vectors[: self._count, : self._feature_count] = gradients
        self._vectors[: self._count, self._feature_count :] = estimate
        self._vectors[: self._count][~gradients.any(axis=1)] = 0.0
        self._mean_vector = self._dual_weights[: self._count] @ self._vectors[: self._count]

    def add_cutting_plane(
        self, gradient: FloatArray, offset: float, row_weights: FloatArray | float = 0.0
    ) -> None:
        """Store a plane. It replaces another if one has long been idle or the bundle is full."""
        index = int(self._last_use[: self._count].argmin())
        if self._clock - self._last_use[index] <= _MAX_IDLE_TIME or self._dual_weights[index]:
            index = self._allocate_plane_index()
        self._vectors[index, : self._feature_count], self._offsets[index] = gradient, offset
        if self._vectors.shape[1] > self._feature_count:
            self._vectors[index, self._feature_count :] = row_weights
        self._update_gram(index)
        self._clock += 1
        self._last_use[index] = self._clock

    def compute_lower_bound(self, alpha: float) -> float:
        """Solve the dual problem, and return its lower bound on the objective."""
        n = self._count
        dual_weights, offsets = self._dual_weights[:n], self._offsets[:n]
        solve_simplex_qp(self._gram[:n, :n] / alpha, offsets, dual_weights)
        self._last_use[:n][dual_weights > 0] = self._clock
        self._mean_vector = dual_weights @ self._vectors[:n]
        gradient = self._mean_vector[: self._feature_count]
        return dot(dual_weights, offsets) - dot(gradient, gradient) / (2 * alpha)

    def get_minimizer(self, alpha: float) -> FloatArray:
        """Return the w at which the latest lower bound is attained."""
        return self._mean_vector[: self._feature_count] * (-1 / alpha)

    def get_mean_row_weights(self) -> FloatArray:
        """Return the row weights of the combination of planes that gave the latest lower bound."""
        return self._mean_vector[self._feature_count :]

    def _update_gram(self, index: int) -> None:
        """Recompute the inner products of the plane at `index`."""
        n = self._count
        gradients = self._vectors[:n, : self._feature_count]
        self._gram[index, :n] = self._gram[:n, index] = gradients @ gradients[index]

    def _allocate_plane_index(self) -> int:
        """Return a new index or, if the bundle is full, one that has been freed."""
        if self._count == len(self._vectors) < self._capacity:
            vectors = np.empty((min(2 * self._count, self._capacity), self._vectors.shape[1]))
            vectors[: self._count], self._vectors = self._vectors, vectors
        if self._count < self._capacity:
            self._count += 1
            return self._count - 1
        return self._free_plane_index()

    def _remove_plane(self, index: int) -> None:
        """Replace the inactive plane at `index` by the last one."""
        self._count -= 1
        for values in (self._vectors, self._offsets, self._dual_weights, self._last_use):
            values[index] = values[self._count]
        self._dual_weights[self._count] = 0.0
        if index < self._count:
            self._update_gram(index)

    def _free_plane_index(self) -> int:
        """Return the index of an inactive plane, merging two if there is none."""
        dual_weights, last_use = self._dual_weights[: self._count], self._last_use[: self._count]
        is_active = dual_weights > 0
        is_free = ~is_active & (last_use < self._clock)  # the newest may yet become active
        if is_free.any():
            return int(np.where(is_free, last_use, np.inf).argmin())
        # Merging two planes in proportion to their dual weights preserves the bound.
        pair = np.argsort(np.where(is_active, dual_weights, np.inf))[:2]
        total = self._dual_weights[pair].sum()
        proportions = self._dual_weights[pair] / total
        self._vectors[pair[1]] = proportions @ self._vectors[pair]
        self._offsets[pair[1]] = proportions @ self._offsets[pair]
        self._update_gram(pair[1])
        self._dual_weights[pair] = 0.0, total
        return int(pair[0])
