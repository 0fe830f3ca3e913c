"""The answer key: everything that the checks know about correct and incorrect solutions."""

from collections.abc import Iterator
from typing import Any

import cloudpickle

from tp_common.exercise.checks.answer_key import AnswerKey
from tp_common.exercise.checks.stored_key import list_all_cases
from tp_ranking import reference
from tp_ranking.exercise.checks.outputs import get_labels
from tp_ranking.exercise.key import lai, large, psi, steps

KEYS: dict[str, AnswerKey] = {"psi": psi.KEY, "lai": lai.KEY, **steps.KEYS}
LARGE_CASES = {"psi": large.build_psi_case, "lai": large.build_lai_case}
REFERENCE_FUNCTIONS = {"psi": reference.psi}

cloudpickle.register_pickle_by_value(reference)  # the worker cannot import it


def iter_reference_calls() -> Iterator[tuple[str, tuple[Any, ...], Any]]:
    """Yield the calls of psi that a correct `lai` may make: on the truth and on its result."""
    for case in list_all_cases(lai.KEY):
        built_for = case.inputs.get("built_for", case.inputs["truth"])
        X, labels = case.inputs["X"], get_labels(case.inputs | {"truth": built_for})
        for ranking in (case.inputs["truth"], case.expected["ranking"]):
            yield "psi", (X, labels, ranking), reference.psi(X, labels, ranking)
