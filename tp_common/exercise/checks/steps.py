"""The check of a step: a small function that returns one number or array."""

from functools import partial

from tp_common.exercise.checks.answer_key import AnswerKey, Inputs, Outputs
from tp_common.exercise.checks.case_runner import Check
from tp_common.exercise.checks.snippets import format_function_call
from tp_common.exercise.judging import numbers
from tp_common.exercise.spec import Call
from tp_common.i18n import N_, _

RESULT = N_("the result")


def build_step_check(name: str, key: AnswerKey) -> Check:
    """Return the check that calls the student's function `name` on each case of `key`."""

    def call_step(call: Call, inputs: Inputs) -> Outputs:
        return {RESULT: numbers(call("function", name=name, **inputs), _(RESULT))}

    return Check(key, call_step, lambda inputs: {}, partial(format_function_call, name))
