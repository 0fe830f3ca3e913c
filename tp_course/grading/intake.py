"""Merge a directory or zip of submissions into the gradebook's records."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from tp_common.errors import UserError
from tp_common.exercise.discovery import CODE_SUFFIXES
from tp_common.exercise.spec import Lab
from tp_common.i18n import _
from tp_course.grading import assignment
from tp_course.grading.config import GradingConfig
from tp_course.grading.inputs import roster
from tp_course.grading.inputs.archives import REPORT_SUFFIXES, read_submission_files
from tp_course.grading.inputs.roster import Submission
from tp_course.grading.inputs.worksheet import Worksheet
from tp_course.grading.output_paths import OutputPaths
from tp_course.grading.records import Gradebook, Record
from tp_course.grading.submission_store import SubmissionFiles, SubmissionStore, compute_hash


def merge_submissions(
    lab: Lab,
    gradebook: Gradebook,
    config: GradingConfig,
    paths: OutputPaths,
    store: SubmissionStore,
) -> tuple[list[Record], list[str]]:
    """Store the given submissions. Return all the records, and the notices for the teacher.

    A record that has changed has an empty `settings_hash`, so it will be checked.
    """
    for key in config.removed_keys:
        if key not in gradebook.marks:
            message = _("--remove: {} is not in the column `submission` of {}.")
            raise UserError(message.format(key, paths.csv))
    by_key = {
        r.submission: r for r in gradebook.submissions if r.submission not in config.removed_keys
    }
    stored_records, notices = list(by_key.values()), []
    for submission, content in _iter_submissions(lab, gradebook, stored_records, config, paths):
        record = _find_record(submission, stored_records)
        if record.statuses and not record.files_hash and not _has_code(content):
            notices.append(_("{name} has no code, so it was left out.", name=submission.key))
            continue  # version 0.2 stored no files to join
        given_hash = content.compute_hashes()[0]
        if record.files_hash not in ("", given_hash):
            content = _join_versions(store.load(record.files_hash), content)
        files_hash, content_hash = content.compute_hashes()
        is_superseded = {given_hash, files_hash} & {*record.superseded_hashes}
        if is_superseded and files_hash != record.files_hash and not config.selected_names:
            notice = _(
                "{name}: this version was replaced by a later one. To restore it, use --only."
            )
            notices.append(notice.format(name=record.submission))
            continue
        store.add(files_hash, content)
        if files_hash != record.files_hash or config.selected_names:
            superseded = {*record.superseded_hashes, record.files_hash, given_hash}
            record = replace(
                record,
                reports=[f"{files_hash}/{name}" for name in content.get_reports()],
                files_hash=files_hash,
                content_hash=content_hash,
                superseded_hashes=sorted(superseded - {files_hash, ""}),
                settings_hash="",
            )
        by_key[record.submission] = record
    if not by_key:
        raise UserError(_("there is no submission to grade. Give their directory or zip."))
    for record in filter(lambda record: record.files_hash, by_key.values()):
        store.verify_and_back_up(record.files_hash)
    return list(by_key.values()), notices


def _has_code(content: SubmissionFiles) -> bool:
    return any(path.suffix.lower() in CODE_SUFFIXES for path in content.files)


def _join_versions(stored: SubmissionFiles, given: SubmissionFiles) -> SubmissionFiles:
    """Return `given` with the stored files that it does not replace: the code, or the reports."""
    if not _has_code(given):
        problems = [*given.problems, given.error] if given.error else given.problems
        marker = {PurePosixPath("unread"): b""} if problems else {}  # makes it a new version
        return SubmissionFiles(stored.files | given.files | marker, problems + stored.problems)
    if not _has_code(stored):
        return replace(given, files=stored.files | given.files)
    reports = {p: data for p, data in stored.files.items() if p.suffix.lower() in REPORT_SUFFIXES}
    return given if given.get_reports() else replace(given, files=reports | given.files)


def _find_record(submission: Submission, records: list[Record]) -> Record:
    """Return the record with the submission's Moodle id, key or exact name, or else a new one."""
    for record in records:
        if submission.moodle_id and submission.moodle_id == record.moodle_id:
            return replace(record, name=submission.name)
    matches = [record for record in records if record.submission == submission.key]
    if not matches and not submission.moodle_id:
        matches = [record for record in records if record.name == submission.name]
    if len(matches) == 1:
        return matches[0]
    return Record(submission.key, submission.name, submission.moodle_id)


def _iter_submissions(
    lab: Lab, gradebook: Gradebook, records: list[Record], config: GradingConfig, paths: OutputPaths
) -> Iterator[tuple[Submission, SubmissionFiles]]:
    """Yield each selected submission with its files, one at a time."""
    if not (source := config.submissions_path):
        return

    def is_submission(directory: Path) -> bool:
        return directory.name in gradebook.marks or any(directory.glob(f"{lab.stem}.*"))

    with tempfile.TemporaryDirectory(prefix="tp-class-") as temp_directory:
        directory, failed_paths = roster.extract_class(source, Path(temp_directory), is_submission)
        if config.gradescope_path or (
            source.is_file() and roster.is_one_submission(directory, lab.stem)
        ):
            name = source.stem if source.is_file() else directory.resolve().name
            if name == f"{lab.stem}_submission":  # every student's zip has this name
                name += f"_{compute_hash(source.read_bytes())[:6]}"
            submissions = [Submission(name, name, "", {directory.resolve(): name})]
        else:
            inputs = [
                path.resolve() for path in (config.scheme_path, config.worksheet_path) if path
            ]
            submissions = roster.list_submissions(
                directory, lambda path: paths.is_output_path(path) or path.resolve() in inputs
            )
        if not submissions:
            raise UserError(_("{path} holds no submission.", path=source))
        assignment.check_submissions(records, Worksheet(gradebook.worksheet), submissions)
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
