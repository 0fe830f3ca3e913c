"""The answer key: everything that the checks know about correct and incorrect solutions."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import cloudpickle

from tp_common.exercise.checks.answer_key import AnswerKey
from tp_common.exercise.checks.stored_key import list_all_cases
from tp_tme8 import reference
from tp_tme8.exercise.key import ascent, gaussian, logistic, multiclass, steps
from tp_tme8.exercise.key.inputs import pad_to_usps

_TASK_KEYS = {
    "learnGauss": gaussian.LEARN_GAUSS,
    "logpobs": gaussian.LOGPOBS,
    "log_likelihood": logistic.LOG_LIKELIHOOD,
    "gradient": logistic.GRADIENT,
    "ascend": ascent.ASCEND,
    "one_against_all": multiclass.ONE_AGAINST_ALL,
    "generate": gaussian.GENERATE,
    "reject": multiclass.REJECT,
}
KEYS: dict[str, AnswerKey] = {
    **{name: replace(key, pad_inputs=pad_to_usps) for name, key in _TASK_KEYS.items()},
    **steps.KEYS,
}
LARGE_CASES: dict[str, Any] = {}
REFERENCE_FUNCTIONS = {
    name: getattr(reference, name)
    for name in ("learnGauss", "log_likelihood", "gradient", "ascend")
}

cloudpickle.register_pickle_by_value(reference)  # the worker cannot import it


def iter_reference_calls() -> Iterator[tuple[str, tuple[Any, ...], Any]]:
    """Yield the calls of earlier tasks that correct answers to the later ones make."""
    from unittest.mock import patch

    calls = []

    def record_call(name: str, *arguments: Any) -> Any:
        calls.append((name, arguments, result := REFERENCE_FUNCTIONS[name](*arguments)))
        return result

    cases = {task: list_all_cases(KEYS[task]) for task in ("ascend", "one_against_all", "generate")}
    with ExitStack() as patches:
        for name in REFERENCE_FUNCTIONS:
            patches.enter_context(patch.object(reference, name, partial(record_call, name)))
        for case in cases["ascend"]:
            REFERENCE_FUNCTIONS["ascend"](**case.inputs)
        for case in cases["one_against_all"]:
            reference.one_against_all(**case.inputs)
        for case in cases["generate"]:
            reference.learnGauss(case.inputs["X"], case.inputs["Y"])
    yield from calls
