"""The gradebook never changes, loses or misdelivers a mark unnoticed."""

import json
import shutil
import subprocess
import sys
import zipfile

import openpyxl
import pytest

from tests.course.helpers import set_entry, write_file
from tests.course.test_lesson import run_exercise
from tests.course.test_marks import WRONG, grade_and_read_marks, read_rows
from tests.helpers import run_python
from tests.tme8.answers import VECTORISED
from tp_ranking.exercise import LAB
from tp_tme8.exercise import LAB as USPS_LAB

pytestmark = pytest.mark.slow  # each test grades a class from end to end

ANSWER = "# Answer 1. =1+1\n"
KILL_AT_RENAME = """
import os, signal, sys
from tp_course import cli
remaining = int(sys.argv.pop(1))
def count_rename(event, arguments):
    global remaining
    remaining -= event == "os.rename" and "pycache" not in str(arguments[1])
    if remaining < 0 and event == "os.rename":
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(count_rename)
cli.main("tp_tme8")
"""


@pytest.fixture
def graded(tmp_path, capsys):
    """A graded class of three, in which a and duplicate are identical. Question 1 is worth 4."""
    for name, code in {
        "a": VECTORISED + ANSWER,
        "duplicate": VECTORISED + ANSWER,
        "b": WRONG,
    }.items():
        write_file(tmp_path / f"class/{name}.py", code)
    write_file(tmp_path / "scheme.toml", "[questions]\n1 = 4")
    options = "--scheme", tmp_path / "scheme.toml", "--timeout", 7
    assert grade_and_read_marks(tmp_path / "class", *options) == {"a": 16, "b": 14, "duplicate": 16}
    capsys.readouterr()
    return tmp_path / "class"


@pytest.fixture
def workbook(tmp_path):
    return tmp_path / "out/grades_teacher.xlsx"


def apply_entries(tmp_path):
    return run_exercise(USPS_LAB, "grade", "--out", tmp_path / "out/grades.csv")


def test_a_second_run_keeps_the_settings_and_changes_nothing(graded, tmp_path, capsys):
    before = {path: path.read_bytes() for path in tmp_path.glob("out/*.*")}
    grade_and_read_marks(graded)
    assert "Checked 0 of 3" in capsys.readouterr().out
    assert {path: path.read_bytes() for path in tmp_path.glob("out/*.*")} == before
    assert json.loads(before[tmp_path / "out/grades_records.json"])["timeout_seconds"] == 7


def test_new_settings_check_even_the_submissions_that_are_not_given(graded, tmp_path, capsys):
    write_file(tmp_path / "late/c.py", VECTORISED)
    assert len(grade_and_read_marks(tmp_path / "late")) == 4
    assert "Checked 1 of 4" in (printed := capsys.readouterr().out) and "New mark: c: 16" in printed
    grade_and_read_marks(tmp_path / "late", "--seed", 5)
    assert "Checked 4 of 4 with --seed 5" in capsys.readouterr().out


def test_another_lab_is_refused(graded, tmp_path, capsys):
    assert run_exercise(LAB, "grade", graded, "--out", tmp_path / "out/grades.csv") == 2
    assert "gradebook of tp_tme8" in capsys.readouterr().err


def test_identical_submissions_are_marked_once(graded, workbook, capsys):
    sheet = openpyxl.load_workbook(workbook)["Question 1"]
    assert "overshoot" in sheet["A2"].value and sheet.data_validations.count == 1
    assert [(c.value, c.data_type) for c in sheet[4][1:3]] == [("a\nduplicate", "s"), ("=1+1", "s")]
    set_entry(workbook, "Question 1", "a", "points", 3)
    assert grade_and_read_marks(graded) == {"a": 19, "b": 14, "duplicate": 19}
    assert "Changed: duplicate: from 16 to 19 (your entries: question_1)" in capsys.readouterr().out
    write_file(graded / "a.py", WRONG)
    assert grade_and_read_marks(graded) == {"a": 17, "b": 14, "duplicate": 19}
    set_entry(workbook, "Question 1", "a", "points", 0)
    assert grade_and_read_marks(graded) == {"a": 14, "b": 14, "duplicate": 19}


def test_a_resubmission_never_changes_another_students_points(graded, workbook, tmp_path):
    set_entry(workbook, "Question 1", "a", "points", 4)
    set_entry(workbook, "Question 1", "b", "points", 1)
    assert apply_entries(tmp_path) == 0
    write_file(tmp_path / "late.zip", {"b/tme8.py": VECTORISED + ANSWER})
    for _ in range(2):
        assert grade_and_read_marks(tmp_path / "late.zip") == {"a": 20, "b": 17, "duplicate": 20}
    write_file(graded / "duplicate.pdf", "%PDF")
    assert grade_and_read_marks(graded, "--remove", "a", "--only", "duplicate") == {
        "b": 17,
        "duplicate": 20,
    }


def test_a_new_scheme_rescales_the_entries_and_lists_them(graded, workbook, tmp_path, capsys):
    set_entry(workbook, "Marks", "a", "override", 15)
    set_entry(workbook, "Marks", "b", "adjustment", -2)
    assert apply_entries(tmp_path) == 0
    set_entry(workbook, "Question 1", "a", "points", 4)
    write_file(tmp_path / "out/grades_scheme.toml", "total = 100\n[questions]\n1 = 20")
    assert grade_and_read_marks(graded) == {"a": 75, "b": 60, "duplicate": 100}
    assert "Rescaled: b: adjustment: from -2/20 to -10/100" in capsys.readouterr().out


def test_a_resubmission_is_flagged_until_the_teacher_clears_it(graded, workbook, tmp_path, capsys):
    set_entry(workbook, "Marks", "b", "adjustment", -2)
    write_file(tmp_path / "late/b.py", VECTORISED)
    assert grade_and_read_marks(tmp_path / "late")["b"] == 14
    assert grade_and_read_marks(graded)["b"] == 14  # the earlier version does not come back
    assert capsys.readouterr().out.count("Needs review: b: Your entries are for an earlier") == 2
    set_entry(workbook, "Marks", "b", "resubmitted", None)
    assert apply_entries(tmp_path) == 0 and "Needs review" not in capsys.readouterr().out
    assert grade_and_read_marks(graded, "--only", "b")["b"] == 12
    assert "from 14 to 12 (resubmitted; new result for generate" in capsys.readouterr().out


def test_every_kind_of_entry_reaches_the_feedback(graded, workbook, tmp_path):
    set_entry(workbook, "Marks", "b", "generate", "1,5")
    set_entry(workbook, "Marks", "b", "comment", "Très bien\u202f!")
    set_entry(workbook, "Marks", "b", "my notes", "kept")
    set_entry(workbook, "Marks", "Absent", "override", 10)
    write_file(graded / "c/report.pdf", "%PDF")
    marks = grade_and_read_marks(graded)
    assert (marks["b"], marks["Absent"]) == (15.5, 10)
    feedback = (tmp_path / "out/grades_feedback/b.txt").read_text("utf-8")
    assert "generate: 1.5 of 2 points, set by" in feedback and "Très bien\u202f!" in feedback
    cells = [cell for row in openpyxl.load_workbook(workbook)["Marks"] for cell in row]
    (link,) = (cell.hyperlink.target for cell in cells if cell.hyperlink)
    assert (tmp_path / "out" / link).read_text() == "%PDF" and "kept" in [c.value for c in cells]
    workbook.unlink()
    assert grade_and_read_marks(graded) == marks


@pytest.mark.parametrize(
    ("sheet", "coordinate", "value", "cause"),
    [
        ("Question 1", "D4", 4.5, "Question 1!D4"),
        ("Question 1", "D4", "good", "Question 1!D4"),
        ("Question 1", "D4", "=1+1", "Question 1!D4"),
        ("Question 1", "D9", 1, "D9 is filled"),
        ("Question 1", "D3", "note", "no header 'points'"),
        ("Marks", "AZ3", "comment", "'comment' twice"),
        ("Marks", "F3", "gauss", "no header 'learnGauss'"),
    ],
)
def test_an_unusable_entry_stops_the_run(
    graded, workbook, tmp_path, capsys, sheet, coordinate, value, cause
):
    book = openpyxl.load_workbook(workbook)
    book[sheet][coordinate] = value
    book.save(workbook)
    assert apply_entries(tmp_path) == 2 and cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('submission;override;comment\nb;8;"Revoir\na;9;Bien\n', "unclosed quote"),
        ('submission;override;comment\nb;8;"Revoir\na;9;Bien"\n', "Close its quote"),
        ("submission;note;comment\na;8;\n", "'note'"),
        ("submission,override,comment\na,12,5,\n", "more cells"),
        ("submission,override,comment\n?ukasz,12,\n", "matches no submission"),
    ],
)
def test_a_teacher_csv_that_could_be_misread_is_refused(tmp_path, capsys, text, cause):
    write_file(tmp_path / "class/a.py", "")
    write_file(tmp_path / "g_teacher.csv", text)
    assert run_exercise(USPS_LAB, "grade", tmp_path / "class", "--out", tmp_path / "g.csv") == 2
    assert cause in capsys.readouterr().err


def test_the_teacher_csv_is_migrated_once(tmp_path, workbook, capsys):
    write_file(tmp_path / "class/a.py", VECTORISED)
    csv_path = tmp_path / "out/grades_teacher.csv"
    write_file(csv_path, "Submission;Override;Comment\na;1,5E+00;Très bien".encode("cp1252"))
    assert grade_and_read_marks(tmp_path / "class") == {"a": 1.5}
    set_entry(workbook, "Marks", "a", "override", 7)
    assert grade_and_read_marks(tmp_path / "class") == {"a": 7}
    write_file(csv_path, "submission;override;comment\na;9;")
    assert apply_entries(tmp_path) == 2 and "has replaced it" in capsys.readouterr().err


def test_concurrent_runs_lose_no_update(graded, tmp_path):
    write_file(graded / "a.py", WRONG), write_file(graded / "b.py", VECTORISED)
    command = [sys.executable, "-m", "tp_tme8.exercise", "grade", graded, "--trusted"]
    command += ["--out", tmp_path / "out/grades.csv", "--only"]
    processes = [subprocess.Popen([*command, name]) for name in "ab"]
    assert [process.wait() for process in processes] == [0, 0]
    assert [row["mark"] for row in read_rows(tmp_path / "out/grades.csv")] == [
        "14.0",
        "16.0",
        "16.0",
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_kill_at_any_rename_loses_nothing(graded, workbook, tmp_path):
    set_entry(workbook, "Question 1", "b", "points", 2)
    write_file(graded / "c.py", "")
    shutil.copytree(tmp_path / "out", tmp_path / "initial")
    arguments = "grade", graded, "--trusted", "--out", tmp_path / "out/grades.csv"
    rename_count = 0
    while run_python("-c", KILL_AT_RENAME, rename_count, *arguments).returncode == -9:
        assert grade_and_read_marks(graded) == {"a": 16, "b": 16, "duplicate": 16, "c": 0}
        shutil.rmtree(tmp_path / "out")
        shutil.copytree(tmp_path / "initial", tmp_path / "out")
        rename_count += 1
    assert rename_count > 10


def test_groups_with_similar_names_stay_apart(tmp_path):
    entries = {
        f"{name}_assignsubmission_file/a.py": VECTORISED for name in ("Team 2.1_7", "TD1-11_8")
    }
    write_file(tmp_path / "class.zip", entries)
    groups = ["Team 2.1", "Team 21", "TD1-11", "TD11-1", "Team 2.1"]
    rows = [f"Participant {i},S{i},{group},3,20,-,old" for i, group in enumerate(groups, start=6)]
    header = (
        "Identifier,Full name,Group,Grade,Maximum grade,Last modified (grade),Feedback comments"
    )
    write_file(tmp_path / "sheet.csv", "\n".join([header, *rows]))
    grade_and_read_marks(tmp_path / "class.zip", "--worksheet", tmp_path / "sheet.csv")
    set_entry(tmp_path / "out/grades_teacher.xlsx", "Marks", "S10", "adjustment", -5)
    set_entry(tmp_path / "out/grades_teacher.xlsx", "Marks", 7, "override", 1)  # also a group's id
    assert apply_entries(tmp_path) == 0
    filled = read_rows(tmp_path / "out/grades_moodle.csv")
    assert [row["Grade"] for row in filled] == ["20.00", "1.00", "20.00", "", "15.00"]
    assert "Feedback comments" not in filled[0]
    names = zipfile.ZipFile(tmp_path / "out/grades_moodle.zip").namelist()
    assert [name.split("_")[:2] for name in names] == [["Team 2.1", "7"], ["TD1-11", "8"]]


def test_duplicate_names_are_distinguished_and_an_invalid_entry_fails_one_submission(tmp_path):
    long_name = "x" * 300
    write_file(
        tmp_path / "class.zip",
        {
            f"Participant_1_assignsubmission_file/{long_name}.py": VECTORISED + ANSWER,
            "Participant_2_assignsubmission_file/a": "a file, then a directory of the same name",
            "Participant_2_assignsubmission_file/a/tme8.py": VECTORISED,
        },
    )
    grade_and_read_marks(tmp_path / "class.zip")
    assert [row["mark"] for row in read_rows(tmp_path / "out/grades.csv")] == ["20.0", "0.0"]
    page = (tmp_path / "out/grades_class.html").read_text("utf-8")
    assert "Participant (1)" in page and "Participant (2)" in page and "is corrupt" in page
