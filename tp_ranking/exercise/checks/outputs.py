"""Generate labels for the checks, and validate a returned `RankingOutput`."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from tp_common.arrays import Array
from tp_common.exercise.checks.answer_key import Inputs
from tp_common.exercise.judging import numbers
from tp_common.exercise.spec import Wrong
from tp_common.i18n import _


def iter_label_patterns(max_length: int) -> Iterator[Array]:
    """Yield every list of labels that has both classes, the shortest first."""
    for n in range(2, max_length + 1):
        yield from (np.array(labels) for labels in product((1, 0), repeat=n) if 0 < sum(labels) < n)


def draw_labels(rng: np.random.Generator, n: int, positive_count: int | None = None) -> Array:
    """Return `n` shuffled 0/1 labels with both classes, and `positive_count` ones if given."""
    return rng.permutation(np.arange(n) < (positive_count or rng.integers(1, n))).astype(int)


def get_labels(inputs: Inputs) -> Array:
    """Return the labels of a case, whose ground truth is `truth` and `n_plus`."""
    return (np.argsort(inputs["truth"]) < inputs["n_plus"]).astype(int)


def build_large_inputs(row_count: int) -> Inputs:
    """Return scores for `row_count` documents, of which half are relevant."""
    rng = np.random.RandomState(row_count)  # its draws never change, so a stored key stays true
    truth = {"truth": rng.permutation(row_count), "n_plus": row_count // 2}
    scores = (rng.normal(size=row_count) + get_labels(truth)) / 2
    return {"X": scores[:, None], "w": np.ones(1), **truth}


def validate_output(value: Any, labels: Array) -> Array:
    """Return the ranking of a serialised `RankingOutput`, or raise `Wrong`."""
    if not isinstance(value, dict) or value.keys() != {"ranking", "nbPlus"}:
        hint = _("Use RankingOutput(ranking, nbPlus).")
        hint = _("A return statement is missing.") if value is None else hint
        raise Wrong(_("The result is not a RankingOutput."), {_("actual"): value}, hint)
    order = numbers(value["ranking"], _("The ranking"))
    if order.shape != labels.shape or not np.array_equal(np.sort(order), np.arange(len(labels))):
        reason = _("The ranking is not a permutation of the documents.")
        raise Wrong(reason, {_("actual"): order}, _explain_invalid_ranking(order, labels))
    if value["nbPlus"] != int(labels.sum()):
        evidence = {_("expected"): labels.sum(), _("actual"): value["nbPlus"]}
        hint = _("nbPlus is the number of relevant documents, those whose label is 1.")
        raise Wrong(_("nbPlus is wrong."), evidence, hint)
    return order.astype(int)


def _explain_invalid_ranking(order: Array, labels: Array) -> str:
    """Return a hint on why `order` is not a permutation of the documents."""
    missing = np.setdiff1d(np.arange(len(labels)), order)
    if order.ndim == 1 and len(order) + len(missing) == len(labels) and not labels[missing].any():
        return _("Some negatives are dropped. Every document must be in the ranking.")
    return _("It must hold each of 0..{last} exactly once.", last=len(labels) - 1)
