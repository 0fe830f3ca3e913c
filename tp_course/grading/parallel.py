"""Check, in parallel, the submissions whose results are out of date."""

import os
import tempfile
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from tp_common.exercise.checker import Checker
from tp_common.exercise.discovery import find_candidate_answers
from tp_common.exercise.formatting import escape_control_characters
from tp_common.exercise.rpc.process import Launcher
from tp_common.exercise.selection import check_best_answer
from tp_common.exercise.source import Source
from tp_common.exercise.spec import STUDENT_SEED, Lab, Limits, Result, Status, WorkerError
from tp_common.exercise.summary import Summary
from tp_common.i18n import _
from tp_common.progress import track_with_bar
from tp_course.grading.config import GradingConfig
from tp_course.grading.inputs.written_answers import extract_written_answers
from tp_course.grading.records import Gradebook, Record
from tp_course.grading.review_flags import list_review_flags
from tp_course.grading.sandbox.bubblewrap import BubblewrapLauncher
from tp_course.grading.sandbox.unprivileged_user import UnprivilegedUserLauncher
from tp_course.grading.submission_store import SubmissionFiles, SubmissionStore, compute_hash
from tp_course.release.wheel_builder import read_package_files

_WALL_TIME_FACTOR, _MIN_WALL_SECONDS = 60, 120.0  # for one submission, relative to the timeout
_GRADESCOPE_WALL_SECONDS = 480.0  # the service stops the whole run after 10 minutes
_MAX_LISTED_PROBLEMS = 3


def update_results(
    lab: Lab, gradebook: Gradebook, store: SubmissionStore, config: GradingConfig
) -> tuple[list[Record], int]:
    """Return the gradebook's records with current results, and how many were checked."""
    settings_hash = _compute_settings_hash(lab, gradebook)
    stale_records = [
        record
        for record in gradebook.submissions
        if record.settings_hash != settings_hash and record.files_hash
    ]
    hashes = list(dict.fromkeys(record.files_hash for record in stale_records))
    results = _check_versions(lab, gradebook, store, hashes, config) if hashes else {}
    updated = {
        record.submission: replace(
            record, settings_hash=settings_hash, **results[record.files_hash]
        )
        for record in stale_records
    }
    return [updated.get(record.submission, record) for record in gradebook.submissions], len(
        updated
    )


def _compute_settings_hash(lab: Lab, gradebook: Gradebook) -> str:
    """Return a hash of everything besides a submission's files that determines its results."""
    checker_hashes = sorted(map(compute_hash, read_package_files().values()))
    limits = float(gradebook.timeout_seconds), gradebook.memory_mb, gradebook.is_trusted
    task_names = [task.name for task in lab.tasks]
    settings = gradebook.seed, gradebook.language, limits, task_names, checker_hashes
    return compute_hash(repr(settings).encode())


def _check_versions(
    lab: Lab, gradebook: Gradebook, store: SubmissionStore, hashes: list[str], config: GradingConfig
) -> dict[str, dict[str, Any]]:
    """Return the result fields of a `Record` for each stored version in `hashes`."""
    with (
        tempfile.TemporaryDirectory(prefix="tp-kit-") as bundle_directory,
        ThreadPoolExecutor(config.job_count or os.process_cpu_count()) as pool,
    ):
        launcher = _create_launcher(lab, Path(bundle_directory), config)
        seconds = max(_WALL_TIME_FACTOR * gradebook.timeout_seconds, _MIN_WALL_SECONDS)
        seconds = min(seconds, _GRADESCOPE_WALL_SECONDS) if config.gradescope_path else seconds
        jobs = [_Job(lab, gradebook, launcher) for _hash in hashes]
        try:
            results = pool.map(lambda job, key: job.run(store.load(key), seconds), jobs, hashes)
            progress = track_with_bar(results, _("Grading"), len(hashes))
            return dict(zip(hashes, progress, strict=True))
        finally:  # after Ctrl-C, do not wait for running checks
            pool.shutdown(wait=False, cancel_futures=True)
            for job in jobs:
                job.interrupt("Interrupted.")


class _Job:
    """The check of one submission, which another thread can interrupt."""

    def __init__(self, lab: Lab, gradebook: Gradebook, launcher: Launcher) -> None:
        self._lab, self._seed, self._launcher = lab, gradebook.seed, launcher
        self._limits = Limits(gradebook.timeout_seconds, gradebook.memory_mb)
        self._checkers: list[weakref.ref[Checker]] = []
        self._interrupt_reason = ""

    def interrupt(self, reason: str) -> None:
        """Make every task that has not finished fail with `reason`."""
        self._interrupt_reason = reason
        for checker in filter(None, [reference() for reference in self._checkers]):
            checker.client.interrupt(reason)

    def run(self, submission: SubmissionFiles, seconds: float) -> dict[str, Any]:
        """Check `submission` within `seconds` of wall time. Return its `Record`'s result fields."""
        reason = _("Stopped at the time limit for a submission ({seconds:g} s).", seconds=seconds)
        timer = threading.Timer(seconds, self.interrupt, [reason])
        timer.start()
        try:
            summary, sources = self._check_files(submission)
        finally:
            timer.cancel()
        sources.sort(key=lambda source: source.path != summary.answer)
        results = {result.task.name: result for result in summary.results}
        report = summary.format_report(has_next_step=False)
        return {
            "file": summary.answer,
            "seed": self._seed,
            "score": summary.score,
            "bonus": summary.bonus,
            "statuses": {task: result.status for task, result in results.items()},
            "reasons": {task: result.reason for task, result in results.items()},
            "details": {task: result.details for task, result in results.items()},
            "mistakes": {task: list(result.mistake_ids) for task, result in results.items()},
            "feedback": f"{report}\n\n{summary.format_counts()}",
            "review_flags": list_review_flags(summary, submission.problems),
            "answers": extract_written_answers(self._lab, sources, submission.files),
        }

    def _check_files(self, submission: SubmissionFiles) -> tuple[Summary, list[Source]]:
        """Return the summary of the best answer in `submission`, and all the candidates."""
        problems = list(submission.problems)
        try:
            if submission.error:
                raise ValueError(submission.error)
            sources = find_candidate_answers(self._lab, submission.files, problems)
        except ValueError as error:
            reason = escape_control_characters(
                _("The submission cannot be read: {error}.", error=error)
            )
            results = [
                Result(task, Status.WRONG, reason, reason, error_type=WorkerError)
                for task in self._lab.tasks
            ]
            return Summary(self._lab, "", results), []
        summary = check_best_answer(self._lab, sources, create_checker=self._create_checker)
        for problem in [] if summary.passed else problems[:_MAX_LISTED_PROBLEMS]:
            summary.notes.append(escape_control_characters(_("Not read: {}.").format(problem)))
        return summary, sources

    def _create_checker(self, lab: Lab, source: Source) -> Checker:
        seeds = list(dict.fromkeys([STUDENT_SEED, self._seed]))
        checker = Checker(lab, source, seeds, self._limits, self._launcher)
        self._checkers.append(weakref.ref(checker))
        if self._interrupt_reason:
            checker.client.interrupt(self._interrupt_reason)
        return checker


def _create_launcher(lab: Lab, bundle_directory: Path, config: GradingConfig) -> Launcher:
    """Return the worker launcher for the sandbox that `config` selects."""
    if config.is_trusted:
        return Launcher()
    private_paths = [config.output_path.parent]
    private_paths += [config.submissions_path] if config.submissions_path else []
    private_paths += [config.gradescope_path.parent] if config.gradescope_path else []
    if config.sandbox_user:
        return UnprivilegedUserLauncher(lab, bundle_directory, private_paths, config.sandbox_user)
    return BubblewrapLauncher(lab, bundle_directory, private_paths)
