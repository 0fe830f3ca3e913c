"""Run an answer on the cases of an answer key."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from tp_common.exercise.checks import observations
from tp_common.exercise.checks.answer_key import AnswerKey, Case, CaseResult, Inputs, Outputs
from tp_common.exercise.checks.diagnosis import FailureDiagnoser
from tp_common.exercise.judging import expect
from tp_common.exercise.spec import STUDENT_SEED, Call, NotStartedError, Wrong
from tp_common.i18n import _


def compare_outputs(case: Case, actual: Outputs) -> None:
    """Raise `Wrong` unless every output in `actual` has its expected value."""
    for name, expected in case.expected.items():
        expect(_(name), actual[name], expected, atol=case.atol)


@dataclass(frozen=True)
class Check:
    """The check of a task that has an answer key. It contains no solution.

    Attributes
    ----------
    key : Key
        The cases, with their expected outputs.
    call_answer : callable
        Calls the answer on a case's inputs, and returns its outputs by name.
    get_sizes : callable
        Returns the named sizes of the inputs, of which an error may be a multiple.
    format_call : callable
        Returns Python source that calls the answer on the inputs.
    verify_outputs : callable
        Raises `Wrong` if the outputs are incorrect for the case.
    describe_errors : callable
        Yields what the incorrect outputs of several cases have in common. The last is displayed.
    format_inputs : callable
        Returns the inputs as a failure shows them.
    """

    key: AnswerKey
    call_answer: Callable[[Call, Inputs], Outputs]
    get_sizes: Callable[[Inputs], dict[str, float]]
    format_call: Callable[[Inputs], str]
    verify_outputs: Callable[[Case, Outputs], None] = compare_outputs
    describe_errors: Callable[[list[CaseResult]], Iterable[str]] = observations.describe_outputs
    format_inputs: Callable[[Inputs], dict[str, Any]] = dict

    def __call__(self, call: Call, seed: int) -> None:
        results = []
        for case in self.key.get_cases(seed):
            results.append(self.run_case(call, case))
            if results[-1].failure:
                raise FailureDiagnoser(self, call, seed, results).diagnose_failure().to_exception()

    def format_example_call(self) -> str:
        """Return Python source that calls the answer on the smallest case."""
        return self.format_call(self.key.get_cases(STUDENT_SEED)[0].inputs)

    def verify_case(self, call: Call, case: Case) -> None:
        """Raise `Wrong` unless the answer passes `case`."""
        self.verify_outputs(case, self.call_answer(call, case.inputs))

    def run_case(self, call: Call, case: Case) -> CaseResult:
        """Call the answer on `case`, and verify its outputs."""
        actual, failure = {}, None
        try:
            actual = self.call_answer(call, case.inputs)
            self.verify_outputs(case, actual)
        except NotStartedError:
            raise
        except Wrong as error:
            evidence = self.format_inputs(case.inputs) | error.failure.evidence
            if output := call.output.strip():
                evidence[_("last printed")] = output
            failure = replace(error.failure, evidence=evidence)
        return CaseResult(case, actual, failure, self.get_sizes(case.inputs))
