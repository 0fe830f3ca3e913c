"""Locate a mistake, by searching for a small edit of the answer after which every case passes.

The worker makes the edits, and skips those that raise or change nothing on one failing case. It
never sees an expected value: this module verifies the others.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, zip_longest

from tp_common.exercise.checker import Checker
from tp_common.exercise.checks.case_runner import Check
from tp_common.exercise.rpc import messages
from tp_common.exercise.rpc.messages import CodeLocation
from tp_common.exercise.spec import STUDENT_SEED, NotStartedError, Task, WorkerError, Wrong

MAX_SECONDS = 5.0  # of CPU time, in the worker and here together
_RESERVED_SECONDS = 0.5  # of those, for the edit that is being tried when the search ends
_REQUEST_SECONDS = 0.1  # the worker replies this often, so a crash skips few edits
_FIRST_PHASE_FRACTION = 0.6  # of the time, for single edits
_MAX_PARTIAL_EDITS = 3  # that are combined with a second edit
_CRASH_SECONDS, _SKIPPED_AFTER_CRASH = 2.0, 20  # for an edit that hangs inside a library

Test = Callable[[], None]


def locate_mistake(checker: Checker, task: Task, correct_names: list[str]) -> list[CodeLocation]:
    """Return the code whose edit makes `task` pass, or nothing if no such edit is found in time.

    `correct_names` pass their own checks, so an edit of those functions would only compensate.
    """
    with suppress(Wrong):
        return _Search(checker, task, correct_names).run()
    return []


class _Search:
    """Tries single edits. Late in its time, it extends those that made the most cases pass."""

    def __init__(self, checker: Checker, task: Task, correct_names: list[str]) -> None:
        self._correct_names = correct_names
        self._checker, self._client, self._task = checker, checker.client, task
        self._tests = self._list_tests()
        checker.start_task(task)  # loading the answer, which may import Keras, is not the search
        self._start_seconds = self._get_cpu_seconds()
        self._progress: dict[int, int] = {}  # for each single edit, the cases that it then passes

    def _list_tests(self) -> list[Test]:
        """Return a function for each case, which raises `Wrong` unless the code in place passes."""
        check = self._task.check
        if not isinstance(check, Check):
            return [partial(check, self._client, STUDENT_SEED)]
        cases = check.key.get_cases(STUDENT_SEED)
        return [partial(check.verify_case, self._client, case) for case in cases]

    def run(self) -> list[CodeLocation]:
        self._start_worker()
        single_edits = self._iter_trials([])
        if found := self._take_trials(single_edits, _FIRST_PHASE_FRACTION):
            return found
        best = sorted(self._progress, key=self._progress.__getitem__, reverse=True)
        searches = [self._iter_trials([index]) for index in best[:_MAX_PARTIAL_EDITS]]
        in_turn = chain.from_iterable(zip_longest(single_edits, *searches))
        return self._take_trials(in_turn, 1.0)

    def _take_trials(
        self, trials: Iterator[list[int] | None], time_fraction: float
    ) -> list[CodeLocation]:
        """Run `trials` until one succeeds, or until that fraction of the time is used."""
        for indices in trials:
            if indices:
                return self._client.send_request(
                    messages.LocateRequest(indices), list[CodeLocation]
                )
            seconds = self._get_cpu_seconds() - self._start_seconds
            if seconds > time_fraction * (MAX_SECONDS - _RESERVED_SECONDS):
                break
        return []

    def _get_cpu_seconds(self) -> float:
        return time.thread_time() + self._client.get_total_cpu_seconds()

    def _start_worker(self) -> None:
        """Find the first failing case, and have the worker list the edits of the code that ran."""
        self._checker.start_task(self._task)
        self._client.send_request(messages.StartEditorRequest(), object)
        self._failing_index = self._count_passed(self._tests)
        self._has_failed = False  # whether the latest edit has failed on that case
        probe = self._client.latest_call if isinstance(self._task.check, Check) else None
        self._client.send_request(messages.StartSearchRequest(self._correct_names, probe), object)

    def _count_passed(self, tests: list[Test]) -> int:
        """Return how many of `tests` pass before the first that fails."""
        for count, test in enumerate(tests):
            try:
                test()
            except (WorkerError, NotStartedError):
                raise
            except Wrong:
                return count
        return len(tests)

    def _iter_trials(self, base: list[int]) -> Iterator[list[int] | None]:
        """Try each edit together with `base`. Yield their indices if all cases pass, or None."""
        first = self._failing_index + (self._progress[base[0]] if base else 0)
        first %= len(self._tests)
        tests, index = self._tests[first:] + self._tests[:first], 0
        while index >= 0:
            passed_count = 0
            try:
                self._client.set_time_budget(_CRASH_SECONDS)
                request = messages.NextEditRequest(index, base, _REQUEST_SECONDS, self._has_failed)
                self._has_failed = False
                index, is_installed = self._client.send_request(request, tuple[int, bool])
                passed_count = self._count_passed(tests) if is_installed else 0
                self._has_failed = is_installed and not base and not passed_count
            except NotStartedError:  # the edit has reached a stub
                pass
            except WorkerError:
                index += _SKIPPED_AFTER_CRASH
                self._start_worker()
            if passed_count and not base:
                self._progress[index] = passed_count
            yield [*base, index] if passed_count == len(tests) else None
            index += index >= 0
