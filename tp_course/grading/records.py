"""The persistent gradebook of one lab: its settings, submissions, entries and marks."""

import json
from dataclasses import asdict, dataclass, field

from tp_common.exercise.spec import Limits, Status

FORMAT = 4

Value = float | str


@dataclass(frozen=True)
class Entry:
    """What the teacher entered in one cell. A number is out of `maximum`."""

    value: Value
    maximum: float = 0.0


Entries = dict[str, Entry]  # of one submission or student, by column name


@dataclass(frozen=True)
class Record:
    """One submission and its results. `statuses`, `reasons`, `details` and `mistakes` are by task.

    A record that was migrated from version 0.2 has no hashes, and its files are not stored.
    """

    submission: str  # the unique key
    name: str
    moodle_id: str
    file: str = ""
    seed: int = 0
    score: float = 0.0
    bonus: float = 0.0
    statuses: dict[str, Status] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    details: dict[str, str] = field(default_factory=dict)
    mistakes: dict[str, list[str]] = field(default_factory=dict)
    feedback: str = ""
    review_flags: list[str] = field(default_factory=list)
    answers: dict[str, str] = field(default_factory=dict)  # to the written questions, by number
    reports: list[str] = field(default_factory=list)  # paths within the submission's stored files
    files_hash: str = ""  # of the files' paths and contents
    content_hash: str = ""  # of their contents alone: identical submissions share it
    superseded_hashes: list[str] = field(default_factory=list)  # of its earlier versions
    settings_hash: str = ""  # of the settings and the checker that produced the results


@dataclass
class Gradebook:
    """Everything that a grading run keeps for the next.

    `entries` and `marks` are by key: that of a submission, or that of a student in `student_ids`,
    who is a member of a group or has submitted nothing.
    """

    lab: str
    language: str
    seed: int
    id: str  # identifies its workbooks
    revision: int = 0  # increases when `entries` changes
    timeout_seconds: float = Limits.seconds
    memory_mb: int = Limits.memory_mb
    is_trusted: bool = False  # whether the results were obtained without a sandbox
    scheme: str = ""  # the text of its TOML file
    worksheet: list[list[str]] = field(default_factory=list)  # the rows of Moodle's
    student_ids: dict[str, str] = field(default_factory=dict)  # in the worksheet, or ""
    submissions: list[Record] = field(default_factory=list)
    entries: dict[str, Entries] = field(default_factory=dict)
    marks: dict[str, float] = field(default_factory=dict)
    keys_by_participant: dict[str, str] = field(default_factory=dict)  # whose mark each student has
    teacher_csv_hash: str = ""  # of version 0.2's file, once it is migrated

    def serialize(self) -> bytes:
        """Return the content of the gradebook's file."""
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=1).encode()
