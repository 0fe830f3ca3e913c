"""Drive the real ``grade`` command, without running any student code."""

import csv
import itertools

import openpyxl

from tests.course.helpers import set_entry, write_file
from tests.helpers import run_main
from tp_common.exercise.spec import Status
from tp_course import cli

GROUP_HEADER = "Identifier,Full name,Group,Grade,Maximum grade,Last modified (grade)"


def check_by_marker(lab, gradebook, store, hashes, config):
    """Pass each task whose name is a word of the submission's files."""
    results = {}
    for files_hash in hashes:
        words = b" ".join(store.load(files_hash).files.values()).decode().split()
        statuses = {t.name: Status.PASSED if t.name in words else Status.WRONG for t in lab.tasks}
        results[files_hash] = {"statuses": statuses, "answers": {"1": " ".join(words)}}
    return results


class Term:
    """The files of one grading of the ranking lab. `output` is what the last run printed."""

    def __init__(self, directory, capsys):
        self.directory, self._capsys, self._file_numbers = directory, capsys, itertools.count()
        self.workbook, self.output = directory / "grades_teacher.xlsx", ""

    def write_input(self, suffix, content):
        path = self.directory / "inputs" / f"{next(self._file_numbers)}{suffix}"
        write_file(path, content)
        return path

    def run(self, *options, files=None, scheme=None, students=None):
        """Return the exit status. `students` holds the id, the name and the group of each."""
        arguments = [self.write_input(".zip", files)] if files else []
        arguments += ["--scheme", self.write_input(".toml", scheme)] if scheme else []
        if students:
            rows = [f"Participant {id_},{name},{group},,20,-" for id_, name, group in students]
            lines = [line.split(",") for line in (GROUP_HEADER, *rows)]
            has_groups = any(group for _, _, group in students)
            text = "\n".join(",".join(c if has_groups else c[:2] + c[3:]) for c in lines)
            arguments += ["--worksheet", self.write_input(".csv", text)]
        arguments += [*options, "--out", self.directory / "grades.csv"]
        status = run_main(lambda argv: cli.main("tp_ranking", argv), "grade", *arguments)
        self.output = "".join(self._capsys.readouterr())
        return status

    def grade(self, *options, **inputs):
        """Return the mark of each name, after a run that must succeed."""
        assert self.run(*options, **inputs) == 0, self.output
        return {row["name"]: float(row["mark"]) for row in self.read_table("grades.csv")}

    def read_table(self, name):
        with (self.directory / name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def enter(self, key, header, value, title="Marks"):
        set_entry(self.workbook, title, key, header, value)

    def read_sheet(self, title="Marks"):
        """Return the cells of each row by header, under the row's key."""
        headers, *rows = openpyxl.load_workbook(self.workbook)[title].iter_rows(3, values_only=True)
        return {row[0]: dict(zip(headers, row, strict=True)) for row in rows if row[0]}


def name_upload(name, moodle_id, file="ranking.py"):
    return f"{name}_{moodle_id}_assignsubmission_file/{file}"
