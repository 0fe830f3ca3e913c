"""The results of one answer, as text and as a score."""

from dataclasses import dataclass, field

from tp_common.exercise.formatting import escape_control_characters
from tp_common.exercise.spec import Lab, Result, Status
from tp_common.i18n import _


@dataclass(frozen=True)
class Summary:
    """The results of `answer`, which is a file's path or a phrase such as "your code"."""

    lab: Lab
    answer: str
    results: list[Result]
    notes: list[str] = field(default_factory=list)
    is_ambiguous: bool = False  # other files could have been the answer
    has_all_tasks: bool = True  # whether all tasks were checked
    is_in_notebook: bool = False
    skipped_statements: dict[int, str] = field(default_factory=dict)  # as in `WorkerClient`

    @property
    def passed(self) -> bool:
        """Whether every required task passes."""
        return all(result.passed for result in self.results if result.required)

    @property
    def score(self) -> float:
        """The fraction of the scored tasks that pass."""
        return _compute_pass_rate([result for result in self.results if result.task.scored])

    @property
    def bonus(self) -> float:
        """The fraction of the bonus tasks that pass."""
        return _compute_pass_rate([result for result in self.results if result.task.bonus_of])

    def format_table(self) -> str:
        """Return one line per task, with its status."""
        rows = [r for r in self.results if not (r.task.step_of and r.status is Status.LEFT_OUT)]
        rows = rows or self.results
        width = max(len(result.task.name) for result in rows)
        return "\n".join(f"  {r.task.name:<{width}}  {_format_status(r)}" for r in rows)

    def format_counts(self) -> str:
        """Return the number of tasks that pass."""
        required = [r for r in self.results if r.required and not r.task.step_of]
        bonus = [r for r in self.results if r.task.bonus_of and r.status is not Status.LEFT_OUT]
        line = _("Progress: {} of {} required tasks pass").format(
            _count_passed(required), len(required)
        )
        if bonus:
            line += _(", and {} of {} bonus tasks").format(_count_passed(bonus), len(bonus))
        return f"{line}."

    def _describe_next_step(self) -> str:
        """Return what the student should do next. A step is proposed until its task is started."""
        command = f"python -m {self.lab.package}.exercise"
        unstarted = {r.task.name for r in self.results if r.status is Status.NOT_STARTED}
        for result in self.results:
            name = result.task.name
            if name in unstarted and (result.required or result.task.step_of in unstarted):
                return _("write {task}. {reason}", task=name, reason=result.reason)
            if result.required and not result.passed:
                advice = _("fix {task}, with the help of what is shown above.", task=name)
                return f"{advice} {self._describe_help(name)}"
        reminder = _("To list your blank written answers and build the zip to hand in:")
        return f"{self._describe_final_step()}\n{reminder}\n  {command} submit"

    def _describe_help(self, name: str) -> str:
        """Return how to locate the mistake in the task `name`."""
        command = f"python -m {self.lab.package}.exercise"
        commands = f"  {command} hint {name}\n  {command} debug {name}"
        commands = f'  check("{name}", hint=True)' if self.is_in_notebook else commands
        return f"{_('If you are stuck, `hint` searches for the line that is wrong:')}\n{commands}"

    def _describe_final_step(self) -> str:
        """Return what remains once every required task passes."""
        bonus = [r for r in self.results if r.task.bonus_of and r.status is not Status.LEFT_OUT]
        file = self.answer if self.answer.endswith((".py", ".ipynb")) else "."
        run = f'python -m {self.lab.package}.run --solution "{escape_control_characters(file)}"'
        if remaining_bonuses := [result.task.name for result in bonus if not result.passed]:
            return _(
                "try the bonus {task}, or run {command}", task=remaining_bonuses[0], command=run
            )
        return _("run {command}", command=run)

    def __str__(self) -> str:
        return self.format_report()

    def format_report(self, explain_required: bool = True, has_next_step: bool = True) -> str:
        """Return each failure, then the notes, the table and the progress."""
        failures: dict[str, list[str]] = {}
        for result in self.results:
            failed = result.status in (Status.WRONG, Status.EDGE)
            if failed and (explain_required or not result.required):
                failures.setdefault(result.details, []).append(result.task.name)
        blocks = [f"--- {', '.join(names)} ---\n{details}" for details, names in failures.items()]
        blocks += [escape_control_characters(_("Note: {note}", note=note)) for note in self.notes]
        title = escape_control_characters(_("Tasks in {answer}:", answer=self.answer))
        blocks.append(
            f"{title}\n{self.format_table()}" if self.has_all_tasks else self.format_table()
        )
        if self.has_all_tasks and has_next_step:
            next_step = _("Next: {step}", step=self._describe_next_step())
            blocks.append(f"{self.format_counts()}\n{next_step}")
        failed_names = [
            r.task.name
            for r in self.results
            if r.status in (Status.WRONG, Status.EDGE) and r.required
        ]
        if (
            has_next_step
            and failed_names
            and self._describe_help(failed_names[0]) not in blocks[-1]
        ):
            blocks.insert(len(blocks) - self.has_all_tasks, self._describe_help(failed_names[0]))
        return "\n\n".join(blocks)

    def _ipython_display_(self) -> None:
        """Show nothing more under a notebook's cell: `check` has printed the summary."""


def _format_status(result: Result) -> str:
    """Return the translated status of `result`, marked if it is a step or a bonus."""
    if result.task.step_of:
        return _("{status} (step)", status=_(result.status))
    if not result.task.bonus_of:
        return _(result.status)
    word = _("not yet") if result.status is Status.WRONG else _(result.status)
    return f"{word} (bonus)"


def _count_passed(results: list[Result]) -> int:
    return sum(result.passed for result in results)


def _compute_pass_rate(results: list[Result]) -> float:
    return _count_passed(results) / max(len(results), 1)
