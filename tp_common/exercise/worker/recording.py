"""Recorded results of a reference function, for the calls that a correct later task makes.

The student edition has these instead of the reference functions, so that a failed task still does
not fail the tasks that use it.
"""

import hashlib
from collections.abc import Callable
from copy import deepcopy
from inspect import signature
from typing import Any

import numpy as np

_EXACT_ARGUMENT_COUNT = 2  # X and y must match exactly; the computed arguments only approximately
_RTOL = 1e-6


class RecordedFunction:
    """Replays recorded calls of a function. Any other call raises a LookupError."""

    def __init__(self) -> None:
        self._calls: dict[bytes, list[tuple[Any, Any]]] = {}

    def add_call(self, arguments: tuple[Any, ...], result: Any) -> None:
        """Record that `arguments` produce `result`."""
        digest, parameters = _split_arguments(arguments)
        self._calls.setdefault(digest, []).append((parameters, result))

    def __call__(self, *arguments: Any) -> Any:
        digest, parameters = _split_arguments(arguments)
        for recorded, result in self._calls.get(digest, ()):
            if recorded.shape == parameters.shape and np.allclose(parameters, recorded, _RTOL, 0):
                return deepcopy(result)
        raise LookupError


def _split_arguments(arguments: tuple[Any, ...]) -> tuple[bytes, Any]:
    """Return a hash of the data arguments, and the remaining arguments as one vector."""
    flat = [np.asarray(argument, np.float64).ravel() for argument in arguments]
    return hashlib.sha256(
        np.concatenate(flat[:_EXACT_ARGUMENT_COUNT]).tobytes()
    ).digest(), np.concatenate([[], *flat[_EXACT_ARGUMENT_COUNT:]])


def call_reference(
    reference: Any, student_function: Callable[..., Any] | None, /, *args: Any, **kwargs: Any
) -> Any:
    """Call `reference`, or `student_function` if only that one accepts these arguments."""
    try:
        if isinstance(reference, RecordedFunction):
            return reference(
                *(
                    signature(student_function).bind(*args, **kwargs).args
                    if student_function
                    else args
                )
            )
        signature(reference).bind(*args, **kwargs)
    except (TypeError, ValueError, LookupError):
        if student_function:
            return student_function(*args, **kwargs)
        if isinstance(reference, RecordedFunction):
            raise NotImplementedError from None
    return reference(*args, **kwargs)
