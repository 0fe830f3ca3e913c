"""Diagnose a failure by running the answer on more cases. A hint holds on the case shown."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Protocol

import numpy as np

from tp_common.exercise.checks.answer_key import (
    AnswerKey,
    Case,
    CaseResult,
    DiagnosticCases,
    Inputs,
    Outputs,
)
from tp_common.exercise.checks.findings import describe_float_errors, describe_logic_errors
from tp_common.exercise.judging import is_close
from tp_common.exercise.spec import (
    Call,
    Failure,
    NotStartedError,
    StudentCodeError,
    WorkerError,
    Wrong,
)
from tp_common.i18n import _

_REPEATED_CASES = 3  # cases that are run again to detect state kept between calls


class CaseRunner(Protocol):
    """The members of `Check` that a diagnosis uses."""

    @property
    def key(self) -> AnswerKey: ...

    @property
    def verify_outputs(self) -> Callable[[Case, Outputs], None]: ...

    @property
    def describe_errors(self) -> Callable[[list[CaseResult]], Iterable[str]]: ...

    @property
    def format_call(self) -> Callable[[Inputs], str]: ...

    def run_case(self, call: Call, case: Case) -> CaseResult: ...


class FailureDiagnoser:
    """Diagnose the last of `results`, which is the first case that the answer failed."""

    def __init__(self, runner: CaseRunner, call: Call, seed: int, results: list[CaseResult]):
        self._runner, self._call, self._seed = runner, call, seed
        self._results = list(results)
        self._first_case, self._displayed_index = results[-1].case, len(results) - 1
        assert results[-1].failure
        self._error_type = results[-1].failure.error_type
        self._failed_results = [results[-1]]

    def diagnose_failure(self) -> Failure:
        """Return the failure on the smallest input, with the best explanation that was found."""
        mistake_ids: tuple[str, ...] = ()
        sentences: list[str] = []
        with suppress(WorkerError, NotStartedError):  # the results so far remain valid
            if not issubclass(self._error_type, WorkerError):
                diagnostic_cases = self._runner.key.get_diagnostic_cases(self._seed)
                if self._passes_at_dataset_sizes(diagnostic_cases):
                    return self._report_hard_coded_size()
                self._run_remaining_cases()
                mistake_ids, sentences = self._explain_failure(diagnostic_cases)
        failure = self._get_displayed_failure()
        hint = " ".join(filter(None, sentences or [failure.hint]))
        failure = replace(failure, hint=hint, mistake_ids=mistake_ids or failure.mistake_ids)
        return self._add_case_category(failure)

    def _get_displayed_result(self) -> CaseResult:
        return min(self._failed_results, key=lambda result: result.case.size)

    def _get_displayed_failure(self) -> Failure:
        result = self._get_displayed_result()
        assert result.failure
        return replace(result.failure, snippet=self._runner.format_call(result.case.inputs))

    def _explain_failure(self, cases: DiagnosticCases) -> tuple[tuple[str, ...], list[str]]:
        """Return known mistakes and sentences, from the most direct evidence that there is."""
        logic_errors, float_errors = self._trace_displayed_case()
        if logic_errors:
            return (), logic_errors
        if mistake_ids := self._match_known_mistakes(cases):
            return mistake_ids, [self._get_displayed_failure().hint, *float_errors]
        observations = self._run_experiments(cases)
        logic_errors, float_errors = self._trace_displayed_case()  # it may now be a smaller case
        if logic_errors or float_errors:
            return (), logic_errors or float_errors
        return (), [
            self._get_displayed_failure().hint,
            *self._add_output_observations(observations),
        ]

    def _trace_displayed_case(self) -> tuple[list[str], list[str]]:
        """Run the displayed case under observation. Return its logic and floating-point errors."""
        result = self._get_displayed_result()
        self._call.is_traced = True
        try:
            self._run_case(result.case)
        finally:
            self._call.is_traced = False
        is_finite = all(np.isfinite(value).all() for value in result.actual.values())
        float_errors = [] if is_finite else describe_float_errors(self._call.findings)
        return describe_logic_errors(self._call.findings), float_errors

    def _passes_at_dataset_sizes(self, cases: DiagnosticCases) -> bool:
        """Return whether the answer passes every ordinary case once it has the dataset's sizes."""
        if self._first_case.edge_case or not cases.padded:
            return False
        return not any(self._run_case(case).failure for case in cases.padded)

    def _report_hard_coded_size(self) -> Failure:
        edge_case = _("the sizes differ from those of the lab's dataset")
        hint = _(
            "Every case passes once it is padded to the dataset's sizes. Look for a hard-coded "
            "number of pixels or classes, and take it from the arguments instead."
        )
        return _mark_edge_case(replace(self._get_displayed_failure(), hint=hint), edge_case)

    def _add_case_category(self, failure: Failure) -> Failure:
        """Say in the reason if only edge cases, or only real images, fail."""
        if self._first_case.edge_case:
            names = dict.fromkeys(
                _(result.case.edge_case) for result in self._results if result.failure
            )
            return _mark_edge_case(failure, "; ".join(names))
        if self._first_case.has_real_images:
            prefix = _("Correct on small cases, but not on real images.")
            return replace(failure, reason=f"{prefix} {failure.reason}")
        return failure

    def _run_case(self, case: Case) -> CaseResult:
        result = self._runner.run_case(self._call, case)
        if result.failure and issubclass(result.failure.error_type, WorkerError):
            raise result.failure.to_exception()
        return result

    def _run_remaining_cases(self) -> None:
        """Run the remaining cases of the same category as the one that failed."""
        category = bool(self._first_case.edge_case), self._first_case.has_real_images
        for case in self._runner.key.get_cases(self._seed)[len(self._results) :]:
            if (bool(case.edge_case), case.has_real_images) != category:
                break
            self._results.append(self._run_case(case))

    def _match_known_mistakes(self, diagnostic_cases: DiagnosticCases) -> tuple[str, ...]:
        """Return the ids of an incorrect solution that behaves like the answer on every case."""
        for solution in diagnostic_cases.incorrect_solutions:
            pairs = [
                (result, solution.outputs[index])
                for index, result in enumerate(self._results)
                if index in solution.outputs
            ]
            explains_a_failure = any(
                result.failure and not self._is_correct(result.case, outputs)
                for result, outputs in pairs
            )
            covers_displayed_case = self._displayed_index in solution.outputs
            if (
                explains_a_failure
                and covers_displayed_case
                and all(_matches(result, outputs) for result, outputs in pairs)
            ):
                return solution.mistake_ids
        return ()

    def _is_correct(self, case: Case, outputs: Outputs) -> bool:
        try:
            self._runner.verify_outputs(case, case.expected | outputs)
        except Wrong:
            return False
        return True

    def _run_experiments(self, diagnostic_cases: DiagnosticCases) -> list[str]:
        """Search for a smaller failing case, and describe which inputs affect the failure."""
        if self._first_case.edge_case:
            return []
        if self._first_case.has_real_images:
            results = map(self._run_case, diagnostic_cases.reduced)
            self._failed_results += [result for result in results if result.failure]
            return []
        return list(self._describe_dependencies(diagnostic_cases))

    def _run_variants(self, variants: list[tuple[int, Case]]) -> list[tuple[CaseResult, ...]]:
        """Run each (index of the original case, variant), and pair the two results."""
        return [
            (self._results[index], self._run_case(case))
            for index, case in variants
            if index < len(self._results)
        ]

    def _describe_dependencies(self, diagnostic_cases: DiagnosticCases) -> Iterator[str]:
        """Yield a sentence for hidden state, or for each ignored argument."""
        repeated = [result for result in self._results if result.actual][-_REPEATED_CASES:]
        if not all(_matches(self._run_case(result.case), result.actual) for result in repeated):
            yield _(
                "The same input gives another result the second time: does the code keep state "
                "between calls?"
            )
            return
        for argument, cases in diagnostic_cases.varied.items():
            pairs = [
                (old, new) for old, new in self._run_variants(cases) if old.actual and new.actual
            ]
            should_change = any(
                not self._is_correct(new.case, old.case.expected) for old, new in pairs
            )
            if should_change and all(_matches(new, old.actual, atol=0) for old, new in pairs):
                yield _("The result never changes with {name}, but should.", name=_(argument))

    def _add_output_observations(self, findings: list[str]) -> list[str]:
        """Return what the incorrect outputs have in common, followed by `findings`."""
        displayed = self._get_displayed_result()
        if issubclass(self._error_type, StudentCodeError) or not displayed.actual:
            return findings
        others = [result for result in self._results if result.actual and result is not displayed]
        return [*self._runner.describe_errors([*others, displayed]), *findings]


def _mark_edge_case(failure: Failure, edge_case: str) -> Failure:
    prefix = _("Correct on ordinary input, but not when {edge}.", edge=edge_case)
    return replace(failure, reason=f"{prefix} {failure.reason}", edge_case=edge_case)


def _matches(result: CaseResult, outputs: Outputs, atol: float | None = None) -> bool:
    """Return whether the answer returned every value in `outputs`."""
    atol = result.case.atol if atol is None else atol
    return bool(result.actual) and all(
        name in result.actual and is_close(result.actual[name], value, atol)
        for name, value in outputs.items()
    )
