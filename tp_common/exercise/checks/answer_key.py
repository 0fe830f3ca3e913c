"""A task's answer key: test cases with their expected outputs, and cases for diagnosis.

A computed key is plain data, so it can be distributed without the code that produced it.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Protocol

import numpy as np

from tp_common.arrays import Array
from tp_common.exercise.judging import ATOL, is_close
from tp_common.exercise.spec import Failure

Inputs = dict[str, Any]
Outputs = dict[str, Array]  # a function's return values, by name
InputTransform = Callable[[Inputs], Inputs]  # returns the inputs that it replaces
MistakeIds = str | tuple[str, ...]  # one key of `Lab.mistake_hints`, or several that are combined


@dataclass(frozen=True)
class Case:
    """The inputs of a test case, and its expected outputs."""

    inputs: Inputs
    edge_case: str = ""  # describes the unusual inputs, if this is an edge case
    has_real_images: bool = False  # such a case is too large to display or to diagnose
    atol: float = ATOL
    expected: Outputs = field(default_factory=dict)

    @property
    def size(self) -> int:
        """The total number of input and output values."""
        return sum(np.size(value) for value in (*self.inputs.values(), *self.expected.values()))


@dataclass(frozen=True)
class CaseResult:
    """An answer's outputs on one case. `actual` is empty if it returned nothing readable."""

    case: Case
    actual: Outputs
    failure: Failure | None
    sizes: dict[str, float]

    def is_output_correct(self, name: str) -> bool:
        """Return whether the output called `name` has its expected value."""
        return is_close(self.actual[name], self.case.expected[name], self.case.atol)


@dataclass(frozen=True)
class IncorrectSolution:
    """The outputs, by case index, of a solution that makes known mistakes."""

    mistake_ids: tuple[str, ...]
    outputs: dict[int, Outputs]


@dataclass(frozen=True)
class DiagnosticCases:
    """Extra cases that distinguish failures. Each integer is an index into the key's cases."""

    incorrect_solutions: list[IncorrectSolution]
    varied: dict[str, list[tuple[int, Case]]]  # cases with one argument changed
    reduced: list[Case]  # subsets of the cases on real images
    padded: list[Case]  # the ordinary cases, padded to the sizes of the lab's dataset


class AnswerKey(Protocol):
    """The interface of a computed or a stored answer key."""

    def get_cases(self, seed: int) -> list[Case]:
        """Return the test cases that `seed` generates."""

    def get_diagnostic_cases(self, seed: int) -> DiagnosticCases:
        """Return the diagnostic cases for the test cases of `seed`."""


@dataclass(frozen=True, eq=False)
class ComputedKey:
    """An answer key computed from a correct solution, incorrect ones and input transforms."""

    solve: Callable[..., Outputs]
    generate_cases: Callable[[np.random.Generator], Iterable[Case]]
    run_mistakes: Callable[..., Iterable[tuple[MistakeIds, Outputs]]] = lambda **inputs: ()
    variations: Mapping[str, InputTransform] = field(default_factory=dict)
    reduce_inputs: Callable[[Inputs], Iterable[Inputs]] = lambda inputs: ()
    pad_inputs: InputTransform | None = None

    @cache  # noqa: B019 - keys last as long as the process
    def get_cases(self, seed: int) -> list[Case]:
        """Return ordinary cases from the smallest up, then real images, then edge cases."""
        cases = [
            self._solve_case(case, {}) for case in self.generate_cases(np.random.default_rng(seed))
        ]
        return sorted(
            cases, key=lambda case: (bool(case.edge_case), case.has_real_images, case.size)
        )

    @cache  # noqa: B019
    @np.errstate(all="ignore")
    def get_diagnostic_cases(self, seed: int) -> DiagnosticCases:
        cases = self.get_cases(seed)
        small_cases = {index: case for index, case in enumerate(cases) if not case.has_real_images}
        incorrect_solutions = self._run_incorrect_solutions(small_cases)

        varied_cases = {
            name: [
                (index, self._solve_case(case, transform(case.inputs)))
                for index, case in small_cases.items()
                if not case.edge_case
            ]
            for name, transform in self.variations.items()
        }
        reduced_cases = [
            subcase
            for case in cases
            if case.has_real_images
            for subcase in self._iter_reduced_cases(case)
        ]
        padded_cases = [
            self._solve_case(case, self.pad_inputs(case.inputs))
            for case in cases
            if self.pad_inputs and not case.edge_case
        ]
        return DiagnosticCases(incorrect_solutions, varied_cases, reduced_cases, padded_cases)

    def _run_incorrect_solutions(self, cases: dict[int, Case]) -> list[IncorrectSolution]:
        """Group the outputs of `run_mistakes`. Repeated ids are variants of the same mistake."""
        solutions: dict[tuple[tuple[str, ...], int], dict[int, Outputs]] = {}
        for index, case in cases.items():
            variant_counts = Counter[tuple[str, ...]]()
            for ids, outputs in self.run_mistakes(**case.inputs):
                ids = (ids,) if isinstance(ids, str) else ids
                variant_counts[ids] += 1
                solutions.setdefault((ids, variant_counts[ids]), {})[index] = outputs
        return [IncorrectSolution(ids, outputs) for (ids, _variant), outputs in solutions.items()]

    def _iter_reduced_cases(self, case: Case) -> Iterator[Case]:
        """Yield smaller cases derived from a case on real images."""
        return (self._solve_case(case, transform) for transform in self.reduce_inputs(case.inputs))

    @np.errstate(all="ignore")
    def _solve_case(self, case: Case, replacements: Inputs) -> Case:
        """Return `case` with `replacements` applied to its inputs, and new expected outputs."""
        inputs = case.inputs | replacements
        expected = {name: np.asarray(value) for name, value in self.solve(**inputs).items()}
        return replace(case, inputs=inputs, expected=expected)
