"""Merge a directory or zip of submissions into the gradebook's records."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from tp_common.errors import UserError
from tp_common.exercise.spec import Lab
from tp_common.i18n import _
from tp_course.grading.config import GradingConfig
from tp_course.grading.inputs import roster
from tp_course.grading.inputs.archives import read_submission_files
from tp_course.grading.inputs.roster import Submission
from tp_course.grading.output_paths import OutputPaths
from tp_course.grading.records import Record
from tp_course.grading.submission_store import SubmissionFiles, SubmissionStore


def merge_submissions(
    lab: Lab, records: list[Record], config: GradingConfig, paths: OutputPaths, notices: list[str]
) -> list[Record]:
    """Store the given submissions, and return `records` with those that are new or have changed.

    Such a record has an empty `settings_hash`, so it will be checked. Only ``--remove`` drops one.
    """
    store = SubmissionStore(paths.directory / paths.submissions)
    by_key = {record.submission: record for record in records}
    for key in config.removed_keys:
        if not by_key.pop(key, None):
            raise UserError(f"--remove: {key} is not in the column `submission` of {paths.csv}.")
    by_moodle_id = {record.moodle_id: record for record in by_key.values() if record.moodle_id}

    def is_submission(directory: Path) -> bool:
        return directory.name in by_key or any(directory.glob(f"{lab.stem}.*"))

    for submission, content in _iter_submissions(config, paths, is_submission):
        record = by_moodle_id.get(submission.moodle_id) or by_key.get(submission.key)
        record = record or Record(submission.key, submission.name, submission.moodle_id)
        files_hash, content_hash = content.compute_hashes()
        if files_hash in record.superseded_hashes and not config.selected_names:
            notice = _(
                "{name}: this version was replaced by a later one. To restore it, use --only."
            )
            notices.append(notice.format(name=record.submission))
            continue
        store.add(files_hash, content)
        record = replace(record, name=submission.name)
        if files_hash != record.files_hash or config.selected_names:
            superseded = {*record.superseded_hashes, record.files_hash} - {files_hash, ""}
            record = replace(
                record,
                reports=[f"{files_hash}/{name}" for name in content.get_reports()],
                files_hash=files_hash,
                content_hash=content_hash,
                superseded_hashes=sorted(superseded),
                settings_hash="",
            )
        by_key[record.submission] = record
    return list(by_key.values())


def _iter_submissions(
    config: GradingConfig, paths: OutputPaths, is_submission: Callable[[Path], bool]
) -> Iterator[tuple[Submission, SubmissionFiles]]:
    """Yield each selected submission with its files, one at a time."""
    if not config.submissions_path:
        return
    with tempfile.TemporaryDirectory(prefix="tp-class-") as temp_directory:
        directory, failed_paths = roster.extract_class(
            config.submissions_path, Path(temp_directory), is_submission
        )
        if config.gradescope_path:
            name = directory.resolve().name
            submissions = [Submission(name, name, "", {directory.resolve(): name})]
        else:
            inputs = [
                path.resolve() for path in (config.scheme_path, config.worksheet_path) if path
            ]
            submissions = roster.list_submissions(
                directory, lambda path: paths.is_output_path(path) or path.resolve() in inputs
            )
        if not submissions:
            raise UserError(f"{config.submissions_path} holds no submission.")
        selected = [roster.find_submission(name, submissions) for name in config.selected_names]
        for submission in selected or submissions:
            yield submission, _read_submission(submission, failed_paths)


def _read_submission(submission: Submission, failed_paths: list[Path]) -> SubmissionFiles:
    try:
        files, problems = read_submission_files(submission.parts)
    except ValueError as error:
        return SubmissionFiles({}, [], str(error))
    failed_names = [p.name for p in failed_paths if any(map(p.is_relative_to, submission.parts))]
    return SubmissionFiles(files, [_("{name} is corrupt", name=n) for n in failed_names] + problems)
