"""Report a lab's tasks through pytest. An exercise's test file loads this and imports ``LAB``."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import pytest

from tp_common.exercise.discovery import find_local_answers
from tp_common.exercise.selection import check_best_answer
from tp_common.exercise.spec import Status, Task
from tp_common.exercise.summary import Summary
from tp_common.i18n import _, use_language

_LANGUAGE = pytest.StashKey[ExitStack]()
_NOT_STARTED = ("status", Status.NOT_STARTED.value)
_SUMMARY_PROPERTY = "summary"  # of a test's report, which reaches the main process under xdist


class _SummaryPrinter:
    """Prints each lab's summary once, after pytest's own."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if text := dict(report.user_properties).get(_SUMMARY_PROPERTY):
            self._texts.setdefault(report.fspath, str(text))

    def pytest_unconfigure(self, config: pytest.Config) -> None:
        terminal = config.pluginmanager.get_plugin("terminalreporter")
        for text in self._texts.values():
            if terminal and not hasattr(config, "workerinput"):
                terminal.write_line("\n" + text)
                terminal.flush()


def pytest_configure(config: pytest.Config) -> None:
    config.stash[_LANGUAGE] = ExitStack()
    config.add_cleanup(config.stash[_LANGUAGE].close)
    config.pluginmanager.register(_SummaryPrinter())


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Parametrise the exercise's test function with each task of the lab."""
    if "check_task" in metafunc.fixturenames:
        metafunc.parametrize("task", metafunc.module.LAB.tasks, ids=lambda task: task.name)


@pytest.fixture(scope="module")
def _summary(request: pytest.FixtureRequest) -> Summary:
    """Check the tasks that pytest has selected."""
    lab = request.module.LAB
    request.config.stash[_LANGUAGE].enter_context(use_language(directory=request.path.parent))
    try:
        sources = find_local_answers(lab, request.path.parent)
    except ValueError as error:
        pytest.exit(_("cannot read your answer: {error}", error=error), returncode=2)
    selected = {item.name for item in request.session.items if item.path == request.path}
    tasks = [task for task in lab.tasks if any(f"[{task.name}]" in name for name in selected)]
    summary = check_best_answer(lab, sources, tasks)
    return replace(summary, has_all_tasks=len(tasks) == len(lab.tasks))


@pytest.fixture
def check_task(_summary: Summary, request: pytest.FixtureRequest) -> Callable[[Task], None]:
    """Return the function that fails a test unless its task passes or is optional."""

    report = _summary.format_report(explain_required=False)
    request.node.user_properties.append((_SUMMARY_PROPERTY, report))

    def check(task: Task) -> None:
        result = next(result for result in _summary.results if result.task == task)
        if result.passed:
            return
        if not result.required:
            pytest.skip(result.reason)
        request.node.user_properties.append(("status", result.status.value))
        first = next(other for other in _summary.results if other.details == result.details)
        text = result.details if first is result else _("As for {task}.", task=first.task.name)
        pytest.fail(text, pytrace=False)

    return check


def pytest_report_teststatus(report: Any) -> tuple[str, str, str] | None:
    """Report a task that is not started under its own status, instead of as failed."""
    if report.when == "call" and _NOT_STARTED in report.user_properties:
        return _(Status.NOT_STARTED), "-", _(Status.NOT_STARTED).upper()
    return None
