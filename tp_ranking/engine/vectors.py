"""A single-threaded dot product.

NumPy's `@` splits a long one among threads. That saves microseconds on an idle machine, and costs
milliseconds of scheduling on a busy one.
"""

from tp_common.arrays import FloatArray
from tp_ranking.engine.jit import compile_lazily


@compile_lazily(fastmath={"reassoc"})
def dot(a: FloatArray, b: FloatArray) -> float:
    """Return the sum of a[i] b[i] over the length of `a`. `b` may be longer."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total
