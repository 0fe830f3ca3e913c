"""Refuse a zip or a worksheet from another assignment. Moodle's ids belong to one assignment."""

from tp_common.errors import UserError
from tp_common.i18n import _
from tp_course.grading.inputs.roster import Submission, clean_moodle_name
from tp_course.grading.inputs.worksheet import Worksheet
from tp_course.grading.records import Gradebook, Record

_ANONYMOUS_NAMES = ("", "Participant")

Names = dict[str, str]  # by Moodle id


def check_worksheet(previous: Gradebook, worksheet: Worksheet) -> None:
    """Raise a `UserError` unless `worksheet` agrees with the stored one and the submissions."""
    old, new = (
        {p.id: clean_moodle_name(p.name) for p in sheet.participants}
        for sheet in (Worksheet(previous.worksheet), worksheet)
    )
    if old and new and (old.keys().isdisjoint(new) or _are_mostly_renamed(old, new)):
        _raise_other_assignment(_("the worksheet has other participants"))
    if not old and not _matches_any(worksheet, previous.submissions):
        _raise_other_assignment(_("the worksheet matches no submission"))


def check_submissions(
    records: list[Record], worksheet: Worksheet, submissions: list[Submission]
) -> None:
    """Raise a `UserError` unless `submissions` agree with `records` and the worksheet."""
    old = {record.moodle_id: record.name for record in records if record.moodle_id}
    new = {s.moodle_id: s.name for s in submissions if s.moodle_id}
    given = [Record(s.key, s.name, s.moodle_id) for s in submissions]
    if old.keys().isdisjoint(new) and not _matches_any(worksheet, given):
        _raise_other_assignment(_("no submission matches a row of the worksheet"))
    if _are_mostly_renamed(old, new):
        _raise_other_assignment(_("the submissions have known ids with other names"))
    # A namesake is known from the worksheet, or from a zip that has both.
    listed = {(p.id, clean_moodle_name(p.name)) for p in worksheet.participants}
    absent_names = {old[id_] for id_ in old.keys() - new} - set(_ANONYMOUS_NAMES)
    for id_, name in new.items():
        if id_ not in old and name in absent_names and (id_, clean_moodle_name(name)) not in listed:
            _raise_other_assignment(_("{name} has another Moodle id", name=name))


def _matches_any(worksheet: Worksheet, records: list[Record]) -> bool:
    """Return whether a row matches a record that came from Moodle, or there is none to compare."""
    records = [record for record in records if record.moodle_id]
    pairs = ((p, record) for record in records for p in worksheet.participants)
    return not (records and worksheet.participants) or any(
        worksheet.find_record(participant, [record]) for participant, record in pairs
    )


def _are_mostly_renamed(old: Names, new: Names) -> bool:
    """Return whether most of the common ids, and at least two, have another name."""
    ids = [id_ for id_ in old.keys() & new if not {old[id_], new[id_]} & {*_ANONYMOUS_NAMES}]
    return sum(old[id_] != new[id_] for id_ in ids) > max(len(ids) / 2, 1)


def _raise_other_assignment(cause: str) -> None:
    message = _(
        "this is another assignment: {cause}. For another class, choose another --out. For late "
        "work, put it in a directory, with each file named after its student. For a new student, "
        "download the whole worksheet again."
    )
    raise UserError(message.format(cause=cause))
