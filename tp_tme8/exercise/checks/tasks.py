"""Call each task and read its outputs. The expected values come from `key`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from tp_common.arrays import Array
from tp_common.exercise.checks import observations
from tp_common.exercise.checks.answer_key import Case, CaseResult, Inputs, Outputs
from tp_common.exercise.checks.case_runner import Check, compare_outputs
from tp_common.exercise.checks.snippets import format_function_call
from tp_common.exercise.judging import expect, find_mismatches, numbers, unpack_results
from tp_common.exercise.spec import Call, WorkerTimeoutError, Wrong
from tp_common.i18n import N_, _
from tp_tme8.exercise.checks import generate
from tp_tme8.exercise.key import KEYS

RAGGED_ARRAY_HINT = N_("Rows of different lengths make a ragged array, as pairs (w, b) do.")
_CURVE = "the list of likelihoods"
_CLIPPED_LIKELIHOOD = -20.0  # clipping f at 1e-8, as the original lab does, gives -37


def _get_sizes(inputs: Inputs) -> dict[str, float]:
    """Return the counts and scalar arguments of a case, by the names that hints use."""
    if "probabilities" in inputs:
        return dict(zip((N_("classes"), N_("images")), inputs["probabilities"].shape, strict=True))
    sizes = dict(zip((N_("images"), N_("pixels")), inputs["X"].shape, strict=True))
    if "Y" in inputs or "theta" in inputs:
        sizes["classes"] = len(np.unique(inputs["Y"]) if "Y" in inputs else inputs["theta"])
    return sizes | {name: inputs[name] for name in ("b", "step", "max_iter") if name in inputs}


def _squeeze_scalar(value: Array) -> Array:
    """Return an array of one element with shape (), and any other unchanged."""
    return value.reshape(()) if value.size == 1 else value


def _call_learn_gauss(call: Call, inputs: Inputs) -> Outputs:
    """Call `learnGauss`, and return its means and variances as separate outputs."""
    theta = numbers(call("function", name="learnGauss", **inputs), "theta")
    sizes = _get_sizes(inputs)
    shape = (sizes["classes"], 2, sizes["pixels"])
    if theta.shape != shape:
        hint = _("theta has shape (classes, 2, pixels), with a row for each value in np.unique(Y).")
        reason = _("{} has shape {} instead of {}.").format("theta", theta.shape, shape)
        raise Wrong(reason, {_("actual"): theta}, hint)
    return {"theta[:, 0]": theta[:, 0], "theta[:, 1]": theta[:, 1]}


def _call_logpobs(call: Call, inputs: Inputs) -> Outputs:
    """Call `logpobs`, and return its value as floats."""
    return {"logpobs": numbers(call("function", name="logpobs", **inputs), "logpobs")}


def _call_log_likelihood(call: Call, inputs: Inputs) -> Outputs:
    """Call `log_likelihood`, and return its value as a float."""
    return {"L": _squeeze_scalar(numbers(call("function", name="log_likelihood", **inputs), "L"))}


def _verify_likelihood(case: Case, outputs: Outputs) -> None:
    """Compare L with its expected value. On saturated logits, also accept a clipped probability."""
    actual, expected = outputs["L"], case.expected["L"]
    if not (case.edge_case and not actual.ndim and expected <= actual <= _CLIPPED_LIKELIHOOD):
        compare_outputs(case, outputs)


def _call_gradient(call: Call, inputs: Inputs) -> Outputs:
    """Call `gradient`, and return both derivatives by name."""
    outputs = unpack_results(call("function", name="gradient", **inputs), "dL/dw", "dL/db")
    return outputs | {"dL/db": _squeeze_scalar(outputs["dL/db"])}


def _call_ascend(call: Call, inputs: Inputs) -> Outputs:
    """Call `ascend`, and return its weights and likelihoods by name."""
    try:
        outputs = unpack_results(call("ascend", **inputs), "w", "b", _CURVE)
    except WorkerTimeoutError as error:
        hint = _("Is there no iteration cap? Stop after max_iter updates, whatever L does.")
        raise WorkerTimeoutError(error.failure.reason, hint=hint) from None
    return outputs | {"b": _squeeze_scalar(outputs["b"])}


def _verify_ascent(case: Case, outputs: Outputs) -> None:
    """Compare the likelihoods first: they show at which update the ascent goes wrong."""
    expect(_(_CURVE), outputs[_CURVE], case.expected[_CURVE], atol=case.atol)
    compare_outputs(case, outputs)


def _describe_ascent_errors(results: list[CaseResult]) -> Iterator[str]:
    """Yield where the displayed likelihoods first differ, or else how the weights do."""
    actual, expected = np.ravel(results[-1].actual[_CURVE]), results[-1].case.expected[_CURVE]
    common_length = min(len(actual), len(expected))
    mismatches = np.flatnonzero(find_mismatches(actual[:common_length], expected[:common_length]))
    if mismatches.size and mismatches[0]:
        message = _("The likelihoods are correct at the start, and first differ at update {}.")
        yield message.format(mismatches[0])
    elif mismatches.size:
        yield _("The first likelihood is already wrong, before any update.")
    elif len(actual) > len(expected):
        yield _("Each likelihood is correct, but the list goes on for too long.")
    elif len(actual) < len(expected):
        yield _("Each likelihood is correct, but the list ends too soon.")
    else:
        yield from observations.describe_outputs(results)


def _call_one_against_all(call: Call, inputs: Inputs) -> Outputs:
    """Call `one_against_all`, and return W and b by name."""
    value = call("function", name="one_against_all", **inputs)
    if isinstance(value, list) and value and all(map(_is_pair, value)):
        hint = _("Pairs (w, b) make a ragged array. Return W and b apart.")
        raise Wrong(_("The result is a list of (w, b) pairs."), {_("actual"): value}, hint)
    return unpack_results(value, "W", "b")


def _is_pair(item: Any) -> bool:
    """Return whether `item` is a (vector, scalar) pair."""
    return isinstance(item, list) and [isinstance(part, list) for part in item] == [True, False]


def _call_reject(call: Call, inputs: Inputs) -> Outputs:
    """Call `reject`, and return its mask as floats."""
    return {"the result": numbers(call("function", name="reject", **inputs), _("the result"))}


def _describe_rejection_errors(results: list[CaseResult]) -> Iterator[str]:
    """Yield whether the answer rejects too many images or too few."""
    pairs = [
        (result.actual["the result"], result.case.expected["the result"]) for result in results
    ]
    if any(
        actual.shape != expected.shape or not np.isin(actual, (0, 1)).all()
        for actual, expected in pairs
    ):
        yield from observations.describe_outputs(results)
    elif all((actual >= expected).all() for actual, expected in pairs):
        yield _("It rejects all that it should, and some images that it should keep.")
    elif all((actual <= expected).all() for actual, expected in pairs):
        yield _("It keeps all that it should, and some images that it should reject.")


_CALLERS = {
    "learnGauss": _call_learn_gauss,
    "logpobs": _call_logpobs,
    "log_likelihood": _call_log_likelihood,
    "gradient": _call_gradient,
    "ascend": _call_ascend,
    "one_against_all": _call_one_against_all,
    "generate": generate.call_generate,
    "reject": _call_reject,
}
_CHECK_OPTIONS: dict[str, dict[str, Any]] = {
    "log_likelihood": {"verify_outputs": _verify_likelihood},
    "ascend": {"verify_outputs": _verify_ascent, "describe_errors": _describe_ascent_errors},
    "generate": {
        "verify_outputs": generate.verify_samples,
        "describe_errors": lambda results: (),
        "format_inputs": generate.format_inputs,
        "format_call": generate.format_call,
    },
    "reject": {"describe_errors": _describe_rejection_errors},
}


def _build_check(name: str) -> Check:
    options: dict[str, Any] = {"format_call": partial(format_function_call, name)}
    return Check(KEYS[name], _CALLERS[name], _get_sizes, **options | _CHECK_OPTIONS.get(name, {}))


CHECKS = {name: _build_check(name) for name in _CALLERS}
