"""Whom the teacher's entries are for: a submission, or a student who has none of their own."""

import unicodedata
from dataclasses import replace
from typing import Any

from tp_course.grading.inputs.roster import clean_moodle_name
from tp_course.grading.inputs.worksheet import Worksheet
from tp_course.grading.records import Gradebook, Record


def normalize_key(key: Any) -> str:
    """Undo the changes that a spreadsheet makes to a key."""
    return unicodedata.normalize("NFKC", str(key).strip().removeprefix("'").strip())


class Subjects:
    """The submissions and the students of a gradebook, by key."""

    def __init__(self, gradebook: Gradebook) -> None:
        self.records = {record.submission: record for record in gradebook.submissions}
        self.student_ids = dict(gradebook.student_ids)
        self.worksheet = Worksheet(gradebook.worksheet)
        self._participants = {p.id: p for p in self.worksheet.participants}
        self._keys_by_text = {normalize_key(key): key for key in (*self.student_ids, *self.records)}

    def find_keys(self, text: str) -> list[str]:
        """Return the subjects that `text` may name, by key, Moodle id or exact name."""
        text = normalize_key(text)
        return [self._keys_by_text[text]] if text in self._keys_by_text else self._search(text)

    def find_own_submission(self, key: str) -> str | None:
        """Return the key of the submission that the student `key` has made since, if any."""
        moodle_id = self.student_ids.get(key)
        keys = [key] if key in self.records else self._search(moodle_id or key, key)
        return keys[0] if len(keys) == 1 and keys[0] in self.records else None

    def _search(self, text: str, student_key: str = "") -> list[str]:
        """Return the keys for an id or a name. A participant who has none is added as a student."""
        participants = self.worksheet.find_participants(text)
        if len(participants) > 1:
            return [participant.id for participant in participants]
        if not participants:
            name = clean_moodle_name(text)
            records = self.records.items()
            return [
                k for k, r in records if text == r.moodle_id or name == clean_moodle_name(r.name)
            ]
        (participant,) = participants
        record = self.worksheet.find_record(participant, list(self.records.values()))
        if record and self.worksheet.is_own_record(participant, record):
            return [record.submission]
        key = self.find_student(participant.id) or student_key or text
        self.student_ids[key] = participant.id
        return [key]

    def find_student(self, moodle_id: str) -> str | None:
        """Return the key of the student with this id in the worksheet."""
        return next((key for key, id_ in self.student_ids.items() if id_ == moodle_id), None)

    def get_source(self, key: str) -> Record | None:
        """Return the submission whose results count for `key`: its own, or its group's."""
        if key in self.records:
            return self.records[key]
        participant = self._participants.get(self.student_ids.get(key, ""))
        records = list(self.records.values())
        return self.worksheet.find_record(participant, records) if participant else None

    def get_version(self, key: str) -> str:
        """Return the hash of the files that count for `key`, or "" if there are none."""
        return source.files_hash if (source := self.get_source(key)) else ""

    def build_record(self, key: str) -> Record:
        """Return a submission's record. A student's has the results of their group."""
        if key in self.records:
            return self.records[key]
        moodle_id = self.student_ids.get(key, "")
        name = self._participants[moodle_id].name if moodle_id in self._participants else ""
        source = self.get_source(key) or Record("", "", "")
        return replace(
            source, submission=key, name=name or key, moodle_id=moodle_id, review_flags=[]
        )
