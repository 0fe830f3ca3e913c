"""The dual problem of the cutting planes: a small quadratic programme on the simplex."""

import math

import numpy as np

from tp_common.arrays import FloatArray, IndexArray
from tp_ranking.engine.jit import compile_lazily

_RIDGE = 1e-13  # relative to the diagonal; keeps the system solvable if planes repeat
_ITERATIONS_PER_PLANE = 3  # limits the active-set method, which rounding could make cycle


def solve_simplex_qp(G: FloatArray, b: FloatArray, dual_weights: FloatArray) -> None:
    """Maximise <l, b> − l G l / 2 over l >= 0 with sum 1, starting from `dual_weights`, in place.

    This is an active-set method. It alternately solves for the active planes without the constraint
    l >= 0, and activates the highest plane.
    """
    n = len(b)
    _run_active_set(G, b, dual_weights, np.empty(n, np.int64), np.empty((n, n)), np.empty((2, n)))
    dual_weights /= dual_weights.sum()


@compile_lazily(fastmath={"reassoc"})
def _run_active_set(
    G: FloatArray,
    b: FloatArray,
    dual_weights: FloatArray,
    active: IndexArray,
    L: FloatArray,
    vectors: FloatArray,
) -> None:
    """Do the work of `solve_simplex_qp`. The last three arguments are uninitialised buffers."""
    forward, target = vectors[0], vectors[1]
    active_count, solved_count = 0, 1
    for i in range(len(b)):
        if dual_weights[i] > 0:
            active[active_count] = i
            active_count += 1

    for _ in range(_ITERATIONS_PER_PLANE * len(b)):
        # The sum constraint eliminates the first active weight. The others solve a symmetric
        # system. Rows 1 to `solved_count` − 1 of its Cholesky factor L are still valid.
        first = active[0]
        for row in range(solved_count, active_count):
            i = active[row]
            right_hand_side = b[i] - b[first] - G[i, first] + G[first, first]
            for column in range(1, row + 1):
                j = active[column]
                residual = G[i, j] - G[i, first] - G[first, j] + G[first, first]
                for k in range(1, column):
                    residual -= L[row, k] * L[column, k]
                if column < row:
                    L[row, column] = residual / L[column, column]
                    right_hand_side -= L[row, column] * forward[column]
                else:
                    ridge = _RIDGE * (1 + G[i, i] + G[first, first])
                    L[row, row] = math.sqrt(residual if residual > ridge else ridge)
            forward[row] = right_hand_side / L[row, row]
        solved_count, target[0] = active_count, 1.0
        for row in range(active_count - 1, 0, -1):
            residual = forward[row]
            for k in range(row + 1, active_count):
                residual -= L[k, row] * target[k]
            target[row] = residual / L[row, row]
            target[0] -= target[row]
        if not abs(target[0]) < math.inf:
            return

        # Move towards the target until a weight reaches 0, and deactivate that plane.
        step, blocking_row = 1.0, -1
        for row in range(active_count):
            weight = dual_weights[active[row]]
            if target[row] < 0 and weight / (weight - target[row]) < step:
                step, blocking_row = weight / (weight - target[row]), row
        for row in range(active_count):
            weight = (1 - step) * dual_weights[active[row]] + step * target[row]
            dual_weights[active[row]] = weight if weight > 0 and row != blocking_row else 0.0
        if blocking_row >= 0:
            active_count, solved_count = active_count - 1, blocking_row or 1
            active[blocking_row] = active[active_count]
            continue

        # The active planes now have equal values. Activate the highest plane if it exceeds them.
        active_value, best_index, best_value = 0.0, 0, -math.inf
        for i in range(len(b)):
            value = b[i]
            for j in range(len(b)):
                value -= G[i, j] * dual_weights[j]
            active_value += dual_weights[i] * value
            if value > best_value:
                best_index, best_value = i, value
        if dual_weights[best_index] > 0 or best_value <= active_value + _RIDGE:
            return
        if active_count == len(b):  # rounding has kept planes of weight 0 active
            return
        active[active_count] = best_index
        active_count += 1
