"""The gain formula of loss-augmented inference, shared by compiled loops and tensors."""

from typing import Any


def compute_pair_gain(k: Any, j: Any, s_k: Any, t_j: Any, P: Any, N: Any) -> Any:
    """Return what the objective gains when the j-th negative passes the k-th positive.

        (1/P) [ k / ((k+j)(k+j−1)) − 2 (s_k − t_j) / N ]

    The first term is the precision that the positive loses; the second is the change in
    <w, psi>. Both k and j count from 1.
    """
    return (k / ((k + j) * (k + j - 1)) - (s_k - t_j) * (2 / N)) * (1 / P)
