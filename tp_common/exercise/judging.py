"""Convert the values that an answer returns, and compare them with the expected ones."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tp_common.arrays import Array, BoolArray, FloatArray
from tp_common.exercise.spec import NotStartedError, Wrong
from tp_common.i18n import _

RTOL, ATOL = 1e-4, 2e-5  # loose enough for an answer that computes in float32


@contextmanager
def case(snippet: str = "", /, **inputs: Any) -> Iterator[None]:
    """Add `inputs` as evidence, and `snippet`, to any failure raised in the block."""
    try:
        yield
    except NotStartedError:
        raise
    except Wrong as error:
        evidence = inputs | error.failure.evidence
        raise replace(error.failure, evidence=evidence, snippet=snippet).to_exception() from None


def numbers(value: Any, label: str) -> FloatArray:
    """Return a returned list or array as floats, or raise `Wrong` with `label` in its reason."""
    if value is None:
        raise Wrong(_("{label} is None.", label=label), hint=_("A return statement is missing."))
    try:
        array = np.array(value)
    except ValueError:
        array = np.array(None)
    if array.dtype.kind not in "buif":
        reason = _("{label} is not a regular array of numbers.", label=label)
        raise Wrong(reason, {_("actual"): value})
    return array.astype(np.float64)


def unpack_results(value: Any, *names: str) -> dict[str, FloatArray]:
    """Return the members of a returned tuple as float arrays by name, or raise `Wrong`."""
    if not isinstance(value, list) or len(value) != len(names):
        name_list = ", ".join(map(_, names))
        reason = _("Expected {count} results: {names}.", count=len(names), names=name_list)
        raise Wrong(reason, {_("actual"): value})
    return {name: numbers(member, _(name)) for name, member in zip(names, value, strict=True)}


def find_mismatches(actual: ArrayLike, expected: ArrayLike, atol: float = ATOL) -> BoolArray:
    """Return a mask of the entries that differ beyond the tolerance, in arrays of one shape."""
    return ~np.isclose(actual, expected, RTOL, atol, equal_nan=True)


def is_close(actual: ArrayLike, expected: ArrayLike, atol: float = ATOL) -> bool:
    """Return whether the shapes are equal and all values agree within the tolerance."""
    same_shape = np.shape(actual) == np.shape(expected)
    return same_shape and not find_mismatches(actual, expected, atol).any()


def expect(
    label: str,
    actual: Array,
    expected: ArrayLike,
    hint: str = "",
    mistakes: Iterable[tuple[ArrayLike, str]] = (),
    atol: float = ATOL,
) -> None:
    """Raise `Wrong` unless `actual` is close to `expected`.

    `mistakes` yields (incorrect value, hint) pairs. The hint of one that matches replaces `hint`.
    """
    if is_close(actual, expected, atol):
        return
    expected_array = np.asarray(expected)
    # identifiers keep their case
    label = label[0].upper() + label[1:] if " " in label.partition("[")[0] else label
    evidence: dict[str, Any] = {_("expected"): expected_array, _("actual"): actual}
    reason = _("{label} is wrong.", label=label)
    if actual.shape != expected_array.shape:
        reason = _("{} has shape {} instead of {}.").format(
            label, actual.shape, expected_array.shape
        )
    elif expected_array.size > 1:
        is_mismatched = find_mismatches(actual, expected_array, atol)
        first_index = tuple(np.argwhere(is_mismatched)[0].tolist())
        evidence[_("first difference")] = _(
            "at {index}, {actual:.6g} instead of {expected:.6g} ({count} of {size} differ)",
            index=list(first_index),
            actual=actual[first_index],
            expected=expected_array[first_index],
            count=is_mismatched.sum(),
            size=is_mismatched.size,
        )
    matching_hint = next((text for value, text in mistakes if is_close(actual, value, atol)), hint)
    raise Wrong(reason, evidence, matching_hint)
