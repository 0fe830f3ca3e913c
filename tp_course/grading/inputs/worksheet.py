"""Read Moodle's grading worksheet, and match its rows to submissions."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from tp_common.errors import UserError
from tp_common.i18n import _
from tp_course.grading import csv_files
from tp_course.grading.inputs.roster import clean_moodle_name
from tp_course.grading.records import Record

# The headers in English and in French. The last three are absent from some worksheets.
_HEADERS = {
    "id": ("identifier", "identifiant"),
    "grade": ("grade", "note"),
    "maximum": ("maximum grade", "note maximale"),
    "name": ("full name", "nom complet"),
    "group": ("group", "groupe"),
    "modified": ("last modified (grade)", "dernière modification (note)"),
}
_COMMENTS_HEADERS = "Feedback comments", "Feedback par commentaires"


@dataclass(frozen=True)
class Participant:
    """One row of the worksheet. `cells` holds all of it."""

    id: str
    name: str
    group: str
    maximum: str
    cells: list[str]


def read_worksheet_rows(path: Path) -> csv_files.Table:
    """Return the rows of a worksheet, from its header, or raise a `UserError` if it is unusable."""
    rows, _delimiter = csv_files.read_rows(path, _HEADERS["id"])
    worksheet = Worksheet(rows)
    for key in ("grade", "maximum"):
        if key not in worksheet.columns:
            message = _(
                "{} has no column {} or {}. It needs an assignment graded in points, and Moodle in "
                "English or French."
            )
            raise UserError(message.format(path, *_HEADERS[key]))
    for participant in worksheet.participants:
        if not csv_files.parse_number(participant.maximum) > 0:
            message = _("{} gives {!r} as the maximum grade of {}.")
            raise UserError(message.format(path, participant.maximum, participant.id))
    return rows


class Worksheet:
    """A worksheet as Moodle exports it, or none. `columns` has the index of each header."""

    def __init__(self, rows: csv_files.Table) -> None:
        self.header = rows[0] if rows else []
        headers = [header.strip().casefold() for header in self.header]
        self.columns = {
            key: headers.index(name)
            for key, names in _HEADERS.items()
            for name in names
            if name in headers
        }
        self.comments_header = _COMMENTS_HEADERS[_HEADERS["id"][1] in headers]
        self.participants = list(map(self._parse_row, rows[1:]))
        self._members_by_group = defaultdict(list)
        for participant in self.participants:
            self._members_by_group[clean_moodle_name(participant.group)].append(participant)

    def count_grade_columns(self) -> int:
        """Return the number of columns before those of the feedback, which come last."""
        return max(self.columns.values()) + 1 if "modified" in self.columns else len(self.header)

    def _parse_row(self, row: list[str]) -> Participant:
        cells = defaultdict(str, {key: row[index] for key, index in self.columns.items()})
        participant_id = re.sub(r"\D", "", cells["id"])
        return Participant(participant_id, cells["name"], cells["group"], cells["maximum"], row)

    @property
    def has_groups(self) -> bool:
        return "group" in self.columns

    def find_participants(self, text: str) -> list[Participant]:
        """Return the rows whose id or exact name is `text`."""
        name = clean_moodle_name(text)
        return [p for p in self.participants if text == p.id or name == clean_moodle_name(p.name)]

    def find_record(self, participant: Participant, records: list[Record]) -> Record | None:
        """Return a student's own submission, or else their group's. Raise if that is ambiguous."""
        matches = [record for record in records if self.is_own_record(participant, record)]
        if not matches and participant.group:
            matches = self._find_group_records(participant, records)
        if len({record.content_hash or record.submission for record in matches}) > 1:
            message = _("{} matches both {} and {}, which differ. Drop one with --remove.")
            keys = (record.submission for record in matches)
            raise UserError(message.format(participant.name or participant.id, *keys))
        return matches[0] if matches else None

    def is_own_record(self, participant: Participant, record: Record) -> bool:
        """In group work a record's id may be its group's, so the name must match as well."""
        name = clean_moodle_name(participant.name)
        if record.moodle_id:
            own_names = name, clean_moodle_name(f"{participant.group}-{participant.name}")
            return record.moodle_id == participant.id and (
                not self.has_groups or clean_moodle_name(record.name) in own_names
            )
        if name != clean_moodle_name(record.name):
            return False
        if len(self.find_participants(name)) > 1:
            message = _("several students of the worksheet are named {name}. Use Moodle's zip.")
            raise UserError(message.format(name=name))
        return True

    def _find_group_records(self, participant: Participant, records: list[Record]) -> list[Record]:
        """Return the records named after the student's group, alone or with a member."""
        group_name = clean_moodle_name(participant.group)
        members = self._members_by_group[group_name]
        member_names = {(clean_moodle_name(f"{m.group}-{m.name}"), m.id) for m in members}
        matches = [
            record
            for record in records
            if clean_moodle_name(record.name) == group_name
            or (clean_moodle_name(record.name), record.moodle_id) in member_names
        ]
        if matches and len(groups := sorted({member.group for member in members})) > 1:
            message = _(
                "the groups {!r} and {!r} have the same name in Moodle's zip. Rename one in "
                "Moodle, and download both files again."
            )
            raise UserError(message.format(*groups))
        return matches
