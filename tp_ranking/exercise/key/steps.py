"""The cases and the solutions of the steps."""

from collections.abc import Iterator

import numpy as np

from tp_common.arrays import Array
from tp_common.exercise.checks.answer_key import Case, ComputedKey, Outputs
from tp_common.exercise.checks.steps import RESULT
from tp_ranking.exercise.checks.outputs import draw_labels, iter_label_patterns


def _generate_label_cases(rng: np.random.Generator) -> Iterator[Case]:
    for labels in (*iter_label_patterns(4), draw_labels(rng, 9), draw_labels(rng, 20)):
        yield Case({"ranked_labels": labels})


def _solve_ap(ranked_labels: Array) -> Outputs:
    precisions = np.cumsum(ranked_labels) / np.arange(1, len(ranked_labels) + 1)
    return {RESULT: precisions[ranked_labels == 1].mean()}


def _solve_alphas(ranked_labels: Array) -> Outputs:
    positions = np.arange(len(ranked_labels))
    is_other_class = ranked_labels[:, None] != ranked_labels
    return {RESULT: (is_other_class * np.sign(positions - positions[:, None])).sum(axis=1)}


def _generate_update_cases(rng: np.random.Generator) -> Iterator[Case]:
    for size, eta, llambda in ((1, 0.5, 0.0), (2, 1.0, 0.5), (2, 0.5, 0.25), (4, 0.1, 2.0)):
        w, psi_violating, psi_true = rng.permutation(np.arange(1.0, 3 * size + 1)).reshape(3, size)
        vectors = {"w": w, "psi_violating": psi_violating, "psi_true": psi_true}
        yield Case(vectors | {"eta": eta, "llambda": llambda})


def _solve_update(
    w: Array, psi_violating: Array, psi_true: Array, eta: float, llambda: float
) -> Outputs:
    return {RESULT: w - eta * (llambda * w + psi_violating - psi_true)}


def _generate_gain_cases(rng: np.random.Generator) -> Iterator[Case]:
    for P, j, N in ((1, 1, 1), (2, 1, 1), (2, 1, 2), (2, 2, 3), (3, 2, 2), (5, 4, 7)):
        s = np.sort(rng.choice(10, P, replace=False))[::-1] / 10
        yield Case({"s": s, "t_j": float(rng.choice([0.15, 0.35])), "j": j, "N": N})


def _solve_gains(s: Array, t_j: float, j: int, N: int) -> Outputs:
    P = len(s)
    k = np.arange(1, P + 1)
    gains = (k / ((k + j) * (k + j - 1)) - 2 * (s - t_j) / N) / P
    return {RESULT: np.array([gains[i:].sum() for i in range(P + 1)])}


def _generate_merge_cases(rng: np.random.Generator) -> Iterator[Case]:
    for labels in (*iter_label_patterns(4), draw_labels(rng, 9), draw_labels(rng, 40)):
        documents = rng.permutation(len(labels))
        positives, negatives = documents[labels == 1], documents[labels == 0]
        slots = 1 + np.cumsum(labels)[labels == 0]
        yield Case({"positives": positives, "negatives": negatives, "slots": slots})


def _solve_merge(positives: Array, negatives: Array, slots: Array) -> Outputs:
    return {RESULT: np.insert(positives, slots - 1, negatives)}


KEYS = {
    "compute_ranked_ap": ComputedKey(_solve_ap, _generate_label_cases),
    "compute_alphas": ComputedKey(_solve_alphas, _generate_label_cases),
    "take_subgradient_step": ComputedKey(_solve_update, _generate_update_cases),
    "compute_slot_gains": ComputedKey(_solve_gains, _generate_gain_cases),
    "merge_by_slots": ComputedKey(_solve_merge, _generate_merge_cases),
}
