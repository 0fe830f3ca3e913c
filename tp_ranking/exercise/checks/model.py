"""The checks of `psi` and `lai`. The expected values come from `key`."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from tp_common.arrays import Array
from tp_common.exercise.checks.answer_key import Case, CaseResult, Inputs, Outputs
from tp_common.exercise.checks.case_runner import Check
from tp_common.exercise.checks.complexity import check_complexity
from tp_common.exercise.checks.snippets import format_literal
from tp_common.exercise.judging import expect, numbers
from tp_common.exercise.spec import Call, Wrong
from tp_common.i18n import N_, _
from tp_ranking.exercise.checks.outputs import build_large_inputs, get_labels, validate_output
from tp_ranking.exercise.key import KEYS, LARGE_CASES

_TOLERANCE = 1e-5  # of the objective: scores in float32 may break a near tie the other way
_PreparedCall = tuple[Callable[[], Any], Callable[[Any], None]]


def _get_sizes(inputs: Inputs) -> dict[str, float]:
    """Return the counts of a case, by the names that hints use."""
    (n, d), P = inputs["X"].shape, inputs["n_plus"]
    N = n - P
    return {"P": P, "N": N, "P + N": n, "P N": P * N, "(P + N)²": n * n, N_("features"): d}


def _format_inputs(inputs: Inputs) -> dict[str, Any]:
    """Return a case's inputs under the names that the student's code uses."""
    displayed = {"X": inputs["X"], "w": inputs.get("w"), "labels": get_labels(inputs)}
    displayed["Y.ranking"] = inputs.get("order")
    displayed["self.rankingoutput"] = inputs.get("built_for")
    if inputs.get("again"):
        displayed[_("before")] = _("a call of the same model on other inputs")
    return {name: value for name, value in displayed.items() if value is not None}


def _format_call(inputs: Inputs) -> str:
    """Return source that calls `psi` or `lai`, as the functions of `calls.py` do."""

    def format_output(ranking: Any) -> str:
        return f"RankingOutput({ranking.tolist()}, {inputs['n_plus']})"

    row_count, feature_count = inputs["X"].shape
    truth = format_output(inputs["truth"])
    constructor_truth = format_output(inputs.get("built_for", inputs["truth"]))
    lines = [f"X = {format_literal(inputs['X'])}"]
    lines.append(f"model = SRanking({constructor_truth}, {feature_count}, {row_count})")
    if "order" in inputs:
        earlier_call = [f"model.psi(2 * X, {format_output(inputs['order'][::-1])})"]
        final_call = [f"model.psi(X, {format_output(inputs['order'])})"]
    else:
        earlier_call = [f"model.w = {format_literal(-inputs['w'])}", f"model.lai(X, {truth})"]
        final_call = [f"model.w = {format_literal(inputs['w'])}", f"model.lai(X, {truth})"]
    return "\n".join([*lines, *(earlier_call if inputs.get("again") else []), *final_call])


def _call_psi(call: Call, inputs: Inputs) -> Outputs:
    """Call the answer's `psi`, and return its value as floats."""
    return {"psi": numbers(call("psi", **inputs), "psi")}


def _call_lai(call: Call, inputs: Inputs) -> Outputs:
    """Call the answer's `lai`, and return its validated ranking."""
    return {"ranking": validate_output(call("lai", **inputs), get_labels(inputs))}


def _compute_objective(case: Case, ranking: Array) -> float:
    """Return 1 − AP + <w, psi> of `ranking`, from the key's score of each pair."""
    relevant, rank = get_labels(case.inputs) == 1, np.argsort(ranking)
    in_order = np.less.outer(rank[relevant], rank[~relevant])
    pair_scores = case.expected["pair_scores"]
    precisions = np.arange(1, relevant.sum() + 1) / (np.sort(rank[relevant]) + 1)
    return float(1 - precisions.mean() + pair_scores[in_order].sum() - pair_scores[~in_order].sum())


def _verify_lai(case: Case, returned: Outputs) -> None:
    """Raise `Wrong` unless the returned ranking reaches the optimal objective."""
    best, actual = case.expected["ranking"], returned["ranking"]
    if (
        np.array_equal(actual, best)
        or _compute_objective(case, actual) >= _compute_objective(case, best) - _TOLERANCE
    ):
        return
    first = int(np.flatnonzero(actual != best)[0])
    evidence = {}
    for name, ranking in ((_("expected"), best), (_("actual"), actual)):
        ranking_text = str(ranking.tolist()) if len(ranking) <= 30 else "[...]"
        evidence[name] = _("objective {:.4f}, with {}").format(
            _compute_objective(case, ranking), ranking_text
        )
    difference = _("at position {}, document {} instead of {}")
    evidence[_("first difference")] = difference.format(first, actual[first], best[first])
    raise Wrong(_("Another ranking reaches a higher objective."), evidence)


def _compute_slots(ranking: Array, labels: Array) -> Array:
    """Return how many positives come before each negative, from the first negative on."""
    hits = labels[ranking] == 1
    return np.cumsum(hits)[~hits]


def _is_class_sorted(ranking: Array, inputs: Inputs, label: int) -> bool:
    """Return whether a class is in descending score order, ignoring the order within a run."""
    labels, scores = get_labels(inputs)[ranking], (inputs["X"] @ inputs["w"])[ranking]
    is_in_class = labels == label
    runs = np.cumsum(~is_in_class)[is_in_class]
    descending = scores[is_in_class][np.lexsort((-scores[is_in_class], runs))]
    return bool((np.diff(descending) <= _TOLERANCE).all())


def _describe_lai_errors(results: list[CaseResult]) -> Iterator[str]:
    """Yield the first two documents of one class that the displayed ranking has out of order."""
    ranking, inputs = results[-1].actual["ranking"], results[-1].case.inputs
    labels, scores = get_labels(inputs), inputs["X"] @ inputs["w"]
    for label in (1, 0):
        documents = ranking[labels[ranking] == label]
        for first, second in pairwise(documents):
            if scores[second] > scores[first] + _TOLERANCE:
                message = _("Document {} comes before {}, which has its label and a higher score.")
                yield message.format(first, second)
                return


check_psi = Check(KEYS["psi"], _call_psi, _get_sizes, _format_call, format_inputs=_format_inputs)
check_lai = Check(
    KEYS["lai"],
    _call_lai,
    _get_sizes,
    _format_call,
    _verify_lai,
    _describe_lai_errors,
    _format_inputs,
)


def check_psi_at_scale(call: Call, seed: int) -> None:
    """Check that `psi` is correct on many rows, and takes less than quadratic time."""

    def prepare(row_count: int) -> _PreparedCall:
        small = LARGE_CASES["psi"](row_count)
        documents = build_large_inputs(row_count)["truth"]
        rows_by_document = documents.reshape(len(small.inputs["X"]), -1)  # of each small document
        X = np.empty((row_count, small.inputs["X"].shape[1]))
        X[rows_by_document] = small.inputs["X"][:, None]
        order = rows_by_document[small.inputs["order"]].ravel()
        inputs = {"X": X, "truth": documents, "n_plus": row_count // 2, "order": order}
        return lambda: _call_psi(call, inputs), lambda actual: expect(
            "psi", actual["psi"], small.expected["psi"]
        )

    hint = _("Walk down the ranking once, counting each class: that gives every row's weight.")
    check_complexity(call, prepare, hint)


def check_lai_at_scale(call: Call, seed: int) -> None:
    """Check that `lai` is exact on many rows, and takes less than quadratic time."""

    def prepare(row_count: int) -> _PreparedCall:
        inputs = build_large_inputs(row_count)
        return lambda: _call_lai(call, inputs), lambda actual: _verify_large_ranking(
            inputs, actual["ranking"]
        )

    hint = _("The best slot never decreases with j: solve the middle negative, then each half.")
    check_complexity(call, prepare, hint)


def _verify_large_ranking(inputs: Inputs, ranking: Array) -> None:
    """Raise `Wrong` unless each class is sorted and the sampled negatives have optimal slots."""
    reason = _("On many rows, another ranking reaches a higher objective.")
    if not (_is_class_sorted(ranking, inputs, 1) and _is_class_sorted(ranking, inputs, 0)):
        raise Wrong(reason, hint=_("Each class must come by descending score."))
    slots = _compute_slots(ranking, get_labels(inputs))
    for j, best in LARGE_CASES["lai"](len(ranking)).expected.items():
        if (slot := slots[int(j) - 1]) not in best:
            hint = _("Negative {} comes after {} positives, and belongs after {}.")
            raise Wrong(reason, hint=hint.format(j, slot, best[len(best) // 2]))
