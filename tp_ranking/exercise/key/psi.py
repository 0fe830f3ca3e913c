"""The cases of `psi`, and its known incorrect implementations."""

from collections.abc import Callable, Iterator
from itertools import combinations, product
from typing import Any

import numpy as np

from tp_common.arrays import Array
from tp_common.exercise.checks.answer_key import Case, ComputedKey, MistakeIds, Outputs
from tp_ranking import reference
from tp_ranking.exercise.checks.outputs import draw_labels, get_labels, iter_label_patterns
from tp_ranking.exercise.key import inputs as changes
from tp_ranking.exercise.key.inputs import build_truth_inputs, draw_labelled_images


def _generate_cases(rng: np.random.Generator) -> Iterator[Case]:
    """Yield all short label patterns, random cases and a case on real images."""
    for labels in iter_label_patterns(3):
        X = 2.0 ** np.arange(len(labels))[:, None]
        truth = build_truth_inputs(labels)
        for order in (truth["truth"], truth["truth"][::-1].copy(), rng.permutation(len(labels))):
            yield Case({"X": X, **truth, "order": order})
    shapes = (3, 2, 1), (4, 1, 2), (4, 4, 2), (5, 1, 2), (5, 7, 4), (6, 3, 4), (9, 2, 1), (14, 3, 5)
    for n, d, positives in shapes:
        truth = build_truth_inputs(draw_labels(rng, n, positives), rng)
        inputs = {"X": rng.normal(size=(n, d)).round(2), **truth, "order": rng.permutation(n)}
        yield Case(inputs)
    yield Case(inputs | {"again": True})
    X, labels = draw_labelled_images(rng)
    order = np.argsort(-X @ X[labels == 1].mean(axis=0))
    yield Case({"X": X, **build_truth_inputs(labels), "order": order}, has_real_images=True)


def _solve_psi(**inputs: Any) -> Outputs:
    """Return the expected psi."""
    return {"psi": reference.psi(inputs["X"], get_labels(inputs), inputs["order"])}


def _run_mistakes(**inputs: Any) -> Iterator[tuple[MistakeIds, Outputs]]:
    """Yield the ids and the output of each known mistake, alone and with an incorrect divisor."""
    X, order, labels = inputs["X"], inputs["order"], get_labels(inputs)
    positives, negatives = reference.split_classes(labels)
    n, P, N = len(X), len(positives), len(negatives)
    rank, rows = np.argsort(order), range(n)

    def sum_pairs(
        pairs: Any = None,
        y: Callable[[int, int], Any] = lambda i, j: np.sign(rank[j] - rank[i]),
        term: Callable[[int, int], Any] = lambda i, j: X[i] - X[j],
    ) -> Array:
        """Return psi's sum, with any of its three pieces replaced."""
        return np.sum([y(i, j) * term(i, j) for i, j in pairs or product(positives, negatives)], 0)

    sums = [
        ("", sum_pairs()),
        ("sign_flipped", -sum_pairs()),
        ("relevance_from_output", sum_pairs(product(order[:P], order[P:]))),
        ("output_ignored", sum_pairs(y=lambda i, j: 1)),
        ("order_read_as_ranks", sum_pairs(y=lambda i, j: np.sign(order[j] - order[i]))),
        ("counters_as_documents", sum_pairs(product(range(P), range(N)))),
        ("first_rows_as_positives", sum_pairs(product(range(P), range(P, n)))),
        ("zero_one_signs", sum_pairs(y=lambda i, j: rank[i] < rank[j])),
        ("positives_only", sum_pairs(term=lambda i, j: X[i])),
        ("negatives_only", sum_pairs(term=lambda i, j: -X[j])),
        ("negatives_added", sum_pairs(term=lambda i, j: X[i] + X[j])),
        ("weights_by_position", sum_pairs(term=lambda i, j: X[rank[i]] - X[rank[j]])),
        ("one_entry_per_document", sum_pairs(term=lambda i, j: np.eye(n)[i] - np.eye(n)[j])),
        ("all_pairs", sum_pairs(product(rows, rows))),
        ("all_pairs", sum_pairs(product(positives, rows))),
        ("all_pairs", sum_pairs(product(rows, negatives))),
        ("all_pairs", sum_pairs(combinations(rows, 2))),
        ("all_pairs", sum_pairs(product(rows, rows)) * P * N / n**2),
        ("all_pairs", sum_pairs(product(rows, rows)) * P * N / (n * (n - 1))),
        ("all_pairs", ((2 * labels - 1) * (n - 1 - 2 * rank)) @ X),
    ]
    for scaling_id, divisor in (("", P * N), ("not_normalised", 1), ("divided_by_rows", n)):
        for mistake_id, value in sums:
            if mistake_id or scaling_id:
                yield tuple(filter(None, (mistake_id, scaling_id))), {"psi": value / divisor}


KEY = ComputedKey(
    _solve_psi,
    _generate_cases,
    _run_mistakes,
    variations={
        "Y": lambda inputs: {"order": inputs["order"][::-1].copy()},
        "X": lambda inputs: {"X": 2 * inputs["X"]},
        "self.rankingoutput": lambda inputs: {"truth": inputs["truth"][::-1].copy()},
    },
    pad_inputs=changes.pad_features,
    reduce_inputs=changes.reduce_documents,
)
