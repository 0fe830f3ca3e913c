"""Random terms give the marks of a dictionary model of the gradebook's rules."""

import os
import random
from copy import deepcopy

import pytest

from tests.course.term import name_upload

GROUPS = ("Red", "Green", "Blue")
STUDENTS = ("S1", "S2", "S3", "S4", "S5")  # the first three never change group
KEYS = {
    group: name_upload(group, 1 + index).partition("/")[0] for index, group in enumerate(GROUPS)
}
CODES = ("psi", "lai", "psi lai", "psi lai psi_at_scale", "nothing")
SCHEMES = [
    {"total": 20, "psi": 6, "lai": 10, "psi_at_scale": 2, "question_1": 4},
    {"total": 100, "psi": 1, "lai": 1, "psi_at_scale": 1, "question_1": 1},
    {"total": 10, "psi": 2, "lai": 4, "psi_at_scale": 4, "question_1": 8},
]
COLUMNS = ("lai", "question_1", "adjustment", "adjustment", "override", "comment")
STEP_COUNT = 30


class Model:
    """A number is stored as a fraction of its maximum."""

    def __init__(self):
        self.codes, self.entries, self.scheme = {}, {}, SCHEMES[0]
        self.groups = dict(zip(STUDENTS, GROUPS * 2, strict=False))

    def get_maximum(self, column):
        return self.scheme.get(column, self.scheme["total"])

    def compute_mark(self, name):
        group = self.groups.get(name, name)
        own = self.entries.get(name, {}) if name in STUDENTS else {}
        shared = self.entries.get(group, {})
        merged, words = shared | own, self.codes.get(group, "").split()
        points = {task: merged.get(task, task in words) for task in ("psi", "lai", "psi_at_scale")}
        points["question_1"] = merged.get("question_1", 0)
        earned = sum(self.scheme[name] * fraction for name, fraction in points.items())
        fraction = min(earned / sum(self.scheme[name] for name in ("psi", "lai", "question_1")), 1)
        fraction = shared.get("override", fraction + shared.get("adjustment", 0))
        fraction = own.get("override", fraction + own.get("adjustment", 0))
        return self.scheme["total"] * min(max(fraction, 0), 1)

    def list_names(self):
        return [*self.codes, *(name for name in STUDENTS if self.entries.get(name))]


class Teacher:
    """Does each step to the real files and to the model."""

    def __init__(self, term, rng):
        self.term, self.rng, self.model = term, rng, Model()
        self.copies = []  # each workbook that a run wrote, with the model at that time
        self.seen_files = set()

    def submit(self):
        group, code = self.rng.choice(GROUPS), self.rng.choice(CODES)
        if (group, code) in self.seen_files:  # a replaced version would be ignored
            code += f" version{len(self.seen_files)}"
        self.seen_files.add((group, code))
        if group not in self.model.codes:
            original = next((g for g, other in self.model.codes.items() if other == code), None)
            points = self.model.entries.get(original, {}).get("question_1")
            self.model.entries[group] = {} if points is None else {"question_1": points}
        self.model.codes[group] = code
        return {"files": {f"{KEYS[group]}/ranking.py": code}}

    def add_report(self):
        group = self.rng.choice(list(self.model.codes))
        report = f"report{len(self.copies)}"
        self.model.codes[group] += f" {report}"
        return {"files": {f"{KEYS[group]}/{report}.pdf": report}}

    def change_scheme(self):
        scheme = self.model.scheme = self.rng.choice(SCHEMES)
        text = "total = {total}\ntasks = {{psi = {psi}, lai = {lai}}}\n"
        text += "bonus = {{psi_at_scale = {psi_at_scale}}}\nquestions = {{1 = {question_1}}}"
        return {"scheme": text.format(**scheme)}

    def change_group(self):
        self.model.groups[self.rng.choice(STUDENTS[len(GROUPS) :])] = self.rng.choice(GROUPS)
        return {"students": [(10 + i, *item) for i, item in enumerate(self.model.groups.items())]}

    def remove(self):
        if len(self.model.codes) == 1:
            return {}
        group = self.rng.choice(list(self.model.codes))
        del self.model.codes[group]
        for name in (group, *(s for s in STUDENTS if self.model.groups[s] == group)):
            self.model.entries.pop(name, None)
        return {"options": ("--remove", KEYS[group])}

    def edit(self, shown):
        """Type in a workbook that was written for the model `shown`. Return False on a conflict."""
        column = self.rng.choice(COLUMNS)
        groups = [group for group in shown.codes if group in self.model.codes]
        if column == "question_1":
            rows = self.term.read_sheet("Question 1")
            rows = {key: str(row["name"]).split("\n") for key, row in rows.items()}
            if not (choices := [k for k, names in rows.items() if set(names) <= set(groups)]):
                return True
            key = self.rng.choice(choices)
            names, header, title = rows[key], "points", "Question 1"
        else:
            names, header, title = [self.rng.choice([*groups, *STUDENTS])], column, "Marks"
            key = KEYS.get(names[0], names[0])
        fraction = self.rng.choice([None, 0, 0.25, 0.5, 1])
        if fraction is not None and column in ("adjustment", "comment"):
            fraction = f"text {fraction}" if column == "comment" else fraction / 2 - 0.25
        is_number = fraction is not None and column != "comment"
        self.term.enter(
            key, header, fraction * shown.get_maximum(column) if is_number else fraction, title
        )

        base = shown.entries.get(names[0], {}).get(column)
        if fraction == base:
            return True
        if any(self.model.entries.get(n, {}).get(column) not in (base, fraction) for n in names):
            return False
        for name in names:
            self.model.entries.setdefault(name, {}).pop(column, None)
            self.model.entries[name] |= {} if fraction is None else {column: fraction}
        return True

    def take_step(self):
        """Perhaps save an old or an edited workbook, perhaps do something else, then grade."""
        content, shown = self.rng.choice([self.copies[-1]] * 2 + [self.rng.choice(self.copies)])
        self.term.workbook.write_bytes(content)
        if self.rng.random() < 0.8 and not self.edit(shown):
            assert self.term.run() == 2 and "was changed here" in self.term.output
            self.term.workbook.write_bytes(content)
        operations = (
            self.submit,
            self.add_report,
            self.change_scheme,
            self.change_group,
            self.remove,
        )
        self.grade(**self.rng.choices([*operations, dict], [4, 1, 2, 2, 1, 3])[0]())

    def grade(self, options=(), **inputs):
        marks, model = self.term.grade(*options, **inputs), self.model
        expected = {name: model.compute_mark(name) for name in model.list_names()}
        assert marks == pytest.approx(expected, abs=0.011)
        for name, row in zip(STUDENTS, self.term.read_table("grades_moodle.csv"), strict=True):
            mark = expected.get(name, expected.get(model.groups[name]))
            uploaded = float(row["Grade"]) / 20 * model.scheme["total"] if row["Grade"] else None
            assert uploaded == pytest.approx(mark, abs=0.04)
        for row in self.term.read_table("grades.csv"):
            entries = model.entries.get(model.groups.get(row["name"]), {})
            comment = (entries | model.entries.get(row["name"], {})).get("comment")
            feedback = (self.term.directory / row["feedback"]).read_text("utf-8")
            assert comment in feedback if comment else "text " not in feedback
        self.copies.append((self.term.workbook.read_bytes(), deepcopy(model)))


@pytest.mark.parametrize("seed", range(int(os.environ.get("TP_TERM_COUNT", 4))))
def test_every_mark_of_a_random_term_equals_the_model(term, seed):
    teacher = Teacher(term, random.Random(seed))
    teacher.grade(**teacher.submit(), **teacher.change_scheme(), **teacher.change_group())
    for _ in range(STEP_COUNT):
        teacher.take_step()
