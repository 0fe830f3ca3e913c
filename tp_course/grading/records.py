"""The persistent gradebook of one lab: its settings, each submission's results, and the marks."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from tp_common.errors import UserError
from tp_common.exercise.spec import Limits, Status

FORMAT = 3

Entries = dict[str, float | str]  # the teacher's values for one submission, by column name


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
    concerns: list[str] = field(default_factory=list)
    answers: dict[str, str] = field(default_factory=dict)  # to the written questions, by number
    reports: list[str] = field(default_factory=list)  # paths within the submission's stored files
    files_hash: str = ""  # of the files' paths and contents
    content_hash: str = ""  # of their contents alone: identical submissions share it
    superseded_hashes: list[str] = field(default_factory=list)  # of its earlier versions
    settings_hash: str = ""  # of the settings and the checker that produced the results


@dataclass
class Gradebook:
    """Everything that a grading run keeps for the next. `entries` and `marks` are by key."""

    lab: str
    language: str
    seed: int
    timeout_seconds: float = Limits.seconds
    memory_mb: int = Limits.memory_mb
    is_trusted: bool = False  # whether the results were obtained without a sandbox
    scheme: str = ""  # the text of its TOML file
    submissions: list[Record] = field(default_factory=list)
    entries: dict[str, Entries] = field(default_factory=dict)
    marks: dict[str, float] = field(default_factory=dict)
    keys_by_participant: dict[str, str] = field(default_factory=dict)  # whose mark each student has
    teacher_csv_hash: str = ""  # of version 0.2's file, once it is migrated

    def serialize(self) -> bytes:
        """Return the content of the gradebook's file."""
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=1).encode()


def load_gradebook(package: str, path: Path) -> Gradebook | None:
    """Return the gradebook at `path`, migrated to the current format, or None if there is none."""
    if not path.exists():
        return None
    try:
        content = json.loads(path.read_bytes())
        if content["format"] == 1:
            _migrate_format_1(content)
        if content["format"] == 2:
            content |= {"format": 3, "seed": content["submissions"][0]["seed"]}
        if content["format"] != FORMAT:
            raise UserError(f"{path} was written by a later version. Upgrade tp-labs.")
        gradebook = msgspec.convert(content, Gradebook)
    except (ValueError, LookupError, TypeError, msgspec.ValidationError) as error:
        raise UserError(f"{path} is not a gradebook ({error}). Choose another --out.") from None
    if gradebook.lab != package:
        raise UserError(f"{path} is the gradebook of {gradebook.lab}. Choose another --out.")
    return gradebook


def _migrate_format_1(content: dict[str, Any]) -> None:
    """Replace, in place, the English hints that format 1 stored by their mistake ids."""
    ids_by_lab = json.loads(Path(__file__).with_name("format_1_mistakes.json").read_bytes())
    ids = ids_by_lab.get(content["lab"], {})
    for row in content["submissions"]:
        row["mistakes"] = {
            task: [ids[hint.strip()] for hint in hints.splitlines()]
            for task, hints in row["mistakes"].items()
        }
    content["format"] = 2
