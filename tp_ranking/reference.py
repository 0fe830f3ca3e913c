"""The ranking lab in plain loops that look like its formulas. Read this file first.

It is slow on purpose. `sranking.py` and `engine/` compute the same things fast, and both they and
the students' answers are tested against it.

`labels[i]` is 1 if document i is relevant (a *positive*) and 0 if not (a *negative*). There are P
positives and N negatives. A `ranking` lists the documents' indices from first to last.

See Yue, Finley, Radlinski and Joachims, *A Support Vector Method for Optimizing Average
Precision*, SIGIR 2007.
"""

import math
from collections.abc import Sequence
from typing import Any

from tp_common.arrays import Array

Numbers = Sequence[Any] | Array


def split_classes(labels: Numbers) -> tuple[list[int], list[int]]:
    """Return the indices of the positives, and those of the negatives."""
    positives = [i for i, label in enumerate(labels) if label > 0]
    negatives = [j for j, label in enumerate(labels) if label <= 0]
    return positives, negatives


def ground_truth(labels: Numbers) -> list[int]:
    """Return y*: the positives, then the negatives."""
    positives, negatives = split_classes(labels)
    return positives + negatives


def psi(X: Numbers, labels: Numbers, ranking: Numbers) -> Any:
    """Return 1/(P N) Σ_i Σ_j y_ij (x_i − x_j), over positives i and negatives j.

    y_ij is +1 if the ranking puts i before j, and −1 otherwise.

    >>> psi([1, 2, 4], labels=[1, 0, 0], ranking=[1, 0, 2])
    -1.0
    """
    positives, negatives = split_classes(labels)
    rank = {document: position for position, document in enumerate(ranking)}
    total = 0
    for i in positives:
        for j in negatives:
            y_ij = 1 if rank[i] < rank[j] else -1
            total += y_ij * (X[i] - X[j])
    return total / (len(positives) * len(negatives))


def average_precision(labels: Numbers, ranking: Numbers) -> float:
    """Return the mean, over the positives, of the precision at their position.

    >>> round(average_precision([1, 0, 1], ranking=[0, 1, 2]), 4)
    0.8333
    """
    hits = 0
    total = 0.0
    for position, document in enumerate(ranking, start=1):
        if labels[document] > 0:
            hits += 1
            total += hits / position
    return total / hits


def objective(scores: Numbers, labels: Numbers, ranking: Numbers) -> float:
    """Return 1 − AP + <w, psi>, which loss-augmented inference maximises.

    psi is linear in X, so <w, psi(X)> is psi of the scores X w.
    """
    return 1 - average_precision(labels, ranking) + psi(scores, labels, ranking)


def compute_slot_gains(j: int, s: Numbers, t: Numbers) -> list[float]:
    """Return what negative j gains just before positive i, for i = 1..P, then after them all.

        delta_j(i) = 1/P Σ_{k=i..P} [ k / ((k+j)(k+j−1)) − 2 (s_k − t_j) / N ],   delta_j(P+1) = 0

    `s` and `t` are the descending scores of the positives and of the negatives. As in the formula,
    i, j and k count from 1.
    """
    P, N = len(s), len(t)
    delta = [0.0] * (P + 2)
    for k in range(P, 0, -1):
        precision_lost = k / ((k + j) * (k + j - 1))
        score_lost = 2 * (s[k - 1] - t[j - 1]) / N
        delta[k] = delta[k + 1] + (precision_lost - score_lost) / P
    return delta[1:]


def sort_by_descending_score(scores: Numbers, documents: list[int]) -> list[int]:
    """Sort `documents`, the best first."""
    return sorted(documents, key=lambda document: -scores[document])


def lai(scores: Numbers, labels: Numbers) -> list[int]:
    """Loss-augmented inference: return the ranking with the highest `objective`.

    Each class stays in order of score, and each negative takes its best slot among the positives.

    >>> lai([0.25, 0.2, 0.0], labels=[1, 1, 0])
    [0, 1, 2]
    """
    positives, negatives = (
        sort_by_descending_score(scores, part) for part in split_classes(labels)
    )
    s = [float(scores[i]) for i in positives]
    t = [float(scores[j]) for j in negatives]
    ranking = list(positives)
    for j, negative in enumerate(negatives, start=1):
        delta = compute_slot_gains(j, s, t)
        positives_before = delta.index(max(delta))
        negatives_before = j - 1
        ranking.insert(positives_before + negatives_before, negative)
    return ranking


def hinge(scores: Numbers, labels: Numbers) -> float:
    """Return max over y of [1 − AP(y) + <w, psi(y)>] − <w, psi(y*)>, which training lowers."""
    worst = lai(scores, labels)
    return objective(scores, labels, worst) - psi(scores, labels, ground_truth(labels))


def smoothed_loss(scores: Numbers, labels: Numbers) -> float:
    """Return 1 − AP, where "j is before i" counts as H(s_j − s_i) instead of 0 or 1."""

    def H(u: float) -> float:
        return 1 - math.exp(-u) / 2 if u > 0 else math.exp(u) / 2

    positives, negatives = split_classes(labels)
    total = 0.0
    for i in positives:
        A = 1 + sum(H(scores[p] - scores[i]) for p in positives if p != i)
        B = sum(H(scores[j] - scores[i]) for j in negatives)
        total += B / (A + B)
    return total / len(positives)
