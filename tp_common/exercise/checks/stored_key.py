"""An answer key as plain values, which replaces the key's code in the student edition."""

import pickle
import zlib
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from tp_common.exercise.checks.answer_key import AnswerKey, Case, DiagnosticCases
from tp_common.exercise.checks.complexity import SIZES
from tp_common.exercise.spec import STUDENT_SEED
from tp_common.exercise.worker.recording import RecordedFunction

STORED_KEY_FILENAME = "values.pickle"
# With protocol 5, arrays refer to a private NumPy function whose signature varies between releases.
_PICKLE_PROTOCOL = 4


@dataclass(frozen=True)
class StoredKey:
    """The cases of `STUDENT_SEED`. The diagnostic cases stay compressed until an answer fails."""

    _cases: list[Case]
    _compressed_diagnostic_cases: bytes

    def get_cases(self, seed: int) -> list[Case]:
        return self._cases

    def get_diagnostic_cases(self, seed: int) -> DiagnosticCases:
        return pickle.loads(zlib.decompress(self._compressed_diagnostic_cases))


def list_all_cases(key: AnswerKey) -> list[Case]:
    """Return every case that a student's check may run, diagnostic ones included."""
    diagnostic_cases = key.get_diagnostic_cases(STUDENT_SEED)
    return [
        *key.get_cases(STUDENT_SEED),
        *(case for pairs in diagnostic_cases.varied.values() for _, case in pairs),
        *diagnostic_cases.reduced,
        *diagnostic_cases.padded,
    ]


def serialize_keys(module: ModuleType) -> bytes:
    """Return the pickled values of `module`, a lab's ``key`` package."""
    keys = {
        task: StoredKey(
            key.get_cases(STUDENT_SEED),
            zlib.compress(pickle.dumps(key.get_diagnostic_cases(STUDENT_SEED), _PICKLE_PROTOCOL)),
        )
        for task, key in module.KEYS.items()
    }
    large = {
        task: {row_count: build_case(row_count) for row_count in SIZES}
        for task, build_case in module.LARGE_CASES.items()
    }
    recordings = {name: RecordedFunction() for name in module.REFERENCE_FUNCTIONS}
    for name, arguments, result in module.iter_reference_calls():
        recordings[name].add_call(arguments, result)
    return pickle.dumps((keys, large, recordings), _PICKLE_PROTOCOL)


def load_keys(
    module_file: str,
) -> tuple[dict[str, AnswerKey], dict[str, Any], dict[str, RecordedFunction]]:
    """Return a lab's KEYS, LARGE_CASES and REFERENCE_FUNCTIONS, stored beside `module_file`."""
    keys, large, recordings = pickle.loads(
        Path(module_file).with_name(STORED_KEY_FILENAME).read_bytes()
    )
    return keys, {task: cases.__getitem__ for task, cases in large.items()}, recordings
