"""Marks: the scheme, the teacher's file, the class report and Moodle."""

import csv
import io
import re
import zipfile

import openpyxl
import pytest

from tests.course.helpers import set_entry, write_file
from tests.course.test_lesson import run_exercise
from tests.helpers import replace_all
from tests.ranking.answers import CORRECT, PSI, build_answer
from tests.tme8.answers import VECTORISED
from tp_ranking.exercise import LAB
from tp_tme8.exercise import LAB as USPS_LAB

EDGE = replace_all(VECTORISED, "X.min(), X.max()", "0, None")
WRONG = replace_all(VECTORISED, "np.sqrt(v)", "v")
WORKSHEETS = {
    "en": (
        "Identifier,Full name,Status,Grade,Maximum grade,Last modified (grade)",
        "Participant ",
        "100.00",
    ),
    "fr": (
        "Identifiant,Nom complet,Statut,Note,Note maximale,Dernière modification (note)",
        "Participant",
        '"100,00"',
    ),
}


def grade_and_read_marks(source, *options):
    out = source.parent / "out/grades.csv"
    assert run_exercise(USPS_LAB, "grade", source, "--out", out, "--trusted", *options) == 0
    return {row["name"]: float(row["mark"]) for row in read_rows(out)}


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_teacher_entries_persist_across_regrades(tmp_path):
    directory, out = tmp_path / "class", tmp_path / "out"
    written = "# Answer 1. <script>alert(1)</script>\n"
    for name, code in {"a": VECTORISED + written, "b": EDGE, "=c": WRONG}.items():
        write_file(directory / f"{name}.py", code)
    assert grade_and_read_marks(directory) == {"a": 20, "b": 18.75, "'=c": 17.5}
    page = (out / "grades_class.html").read_text("utf-8")
    assert (
        "&lt;script&gt;alert" in page and "<script" not in page and "Take its square root" in page
    )
    assert "Mean 18.75, median 18.75" in page and "<th>generate</th><td>33%</td><td>33%" in page
    sheet = openpyxl.load_workbook(out / "grades_marks.xlsx").active
    assert [(c.value, c.data_type) for c in sheet[2][:2]] == [("=c", "s"), (17.5, "n")]

    write_file(tmp_path / "scheme.toml", "total = 10\nedge_case = 0\ntasks = 8\n[questions]\n1 = 2")
    scheme = ("--scheme", tmp_path / "scheme.toml")
    assert grade_and_read_marks(directory, *scheme, "--only", "b") == {"a": 8, "b": 7, "'=c": 7}
    workbook = out / "grades_teacher.xlsx"
    set_entry(workbook, "Question 1", "a", "points", 1.5)
    set_entry(workbook, "Marks", "a", "comment", "Très bien")
    set_entry(workbook, "Marks", "=c", "override", 3)
    write_file(directory / "b.py", VECTORISED)
    write_file(directory / "a.py", "")
    assert grade_and_read_marks(directory, *scheme, "--only", "b.py") == {
        "a": 9.5,
        "b": 8,
        "'=c": 3,
    }
    assert "Très bien" in (out / "grades_feedback/a.txt").read_text("utf-8")
    assert grade_and_read_marks(directory) == {"a": 1.5, "b": 8, "'=c": 3}


def test_tasks_get_the_points_that_questions_do_not(tmp_path):
    write_file(tmp_path / "class/a.py", VECTORISED)
    write_file(tmp_path / "scheme.toml", "questions = 5")
    assert grade_and_read_marks(tmp_path / "class", "--scheme", tmp_path / "scheme.toml") == {
        "a": 15
    }


def test_every_output_shows_the_same_scaled_marks(tmp_path, capsys):
    """Tasks are worth 8 and the question 2, so a point counts 4 out of 40."""
    written = "# Answer 1. Yes.\n"
    codes = {"A_1": VECTORISED + written, "B_2": WRONG + written, "C_3": "def reject(): pass"}
    write_file(
        tmp_path / "class.zip", {f"{k}_assignsubmission_file/a.py": c for k, c in codes.items()}
    )
    write_file(tmp_path / "scheme.toml", "total = 40\ntasks = 8\n[questions]\n1 = 2")
    write_file(tmp_path / "sheet.csv", "Identifier,Grade,Maximum grade\nParticipant 1,,10")
    write_file(
        tmp_path / "out/grades_teacher.csv", "submission,question_1\nA_1_assignsubmission_file,1.5"
    )
    options = "--scheme", tmp_path / "scheme.toml", "--worksheet", tmp_path / "sheet.csv"
    assert grade_and_read_marks(tmp_path / "class.zip", *options) == {"A": 38, "B": 28, "C": 0}

    printed, out = capsys.readouterr().out, tmp_path / "out"
    assert "mean mark 22 out of 40" in printed and "no points yet: 1." in printed
    assert read_rows(out / "grades_moodle.csv")[0]["Grade"] == "9.50"
    feedback = (out / read_rows(out / "grades.csv")[0]["feedback"]).read_text("utf-8")
    assert feedback.startswith("A: 38 out of 40\nQuestion 1: 6 of 8 points")
    assert "8 of 8 required tasks" in feedback
    page = (out / "grades_class.html").read_text("utf-8")
    assert "Mean 22, median 28, from 0 to 38, out of 40." in page
    counts = re.findall(r"<th>\[\d+ – \d+[][]</th><td>(\d)", page)
    assert "".join(counts) == "1000000101"
    set_entry(
        out / "grades_teacher.xlsx", "Question 1", "A_1_assignsubmission_file", "points", None
    )
    grade_and_read_marks(tmp_path / "class.zip", "--only", "A")
    printed = capsys.readouterr().out
    assert "no points yet: 2." in printed and "No answer found: C: question 1" in printed


def test_grading_one_again_keeps_the_language(tmp_path):
    for name in "ab":
        write_file(tmp_path / f"class/{name}.py", VECTORISED)
    grade_and_read_marks(tmp_path / "class", "--lang", "fr")
    grade_and_read_marks(tmp_path / "class", "--only", "a")
    for name in "ab":
        feedback = (tmp_path / f"out/grades_feedback/{name}.txt").read_text("utf-8")
        assert "20 sur 20" in feedback and "passed" not in feedback


def test_bonus_compensates_up_to_the_total(tmp_path):
    write_file(tmp_path / "class/a.py", build_answer(PSI["alpha"], "        return Y"))
    write_file(tmp_path / "class/b.py", CORRECT["fast"])
    write_file(tmp_path / "scheme.toml", "[tasks]\npsi = 5\nlai = 15\n[bonus]\npsi_at_scale = 2")
    options = ("--trusted", "--out", tmp_path / "g.csv", "--scheme", tmp_path / "scheme.toml")
    assert run_exercise(LAB, "grade", tmp_path / "class", *options) == 0
    assert [(r["mark"], r["score"]) for r in read_rows(tmp_path / "g.csv")] == [
        ("7.0", "0.5"),
        ("20.0", "1.0"),
    ]
    feedback = (tmp_path / "g_feedback/a.txt").read_text("utf-8")
    assert "2 of 3 required tasks pass, and 2 of 3 bonus tasks" in feedback


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("scheme.toml", "totl = 20", "totl is not one of"),
        ("scheme.toml", "[tasks]\ngradiant = 1", "gradiant"),
        ("scheme.toml", "[tasks]\ngradient = 1", "lacks learnGauss"),
        ("scheme.toml", "total = 'x'", "total must be"),
        ("scheme.toml", "total = ", "Invalid value"),
        ("g_teacher.csv", "submission,override\na,25", "from 0 to 20"),
        ("g_class.html", "mine", "not from an earlier grading"),
        ("sheet.csv", "Name,Grade", "no column named identifier"),
    ],
)
def test_invalid_inputs_are_rejected_before_grading(tmp_path, capsys, file, content, cause):
    write_file(tmp_path / "class/a.py", "")
    write_file(tmp_path / file, content)
    option = {"scheme.toml": "--scheme", "sheet.csv": "--worksheet"}.get(file)
    given = (option, tmp_path / file) if option else ()
    assert (
        run_exercise(USPS_LAB, "grade", tmp_path / "class", "--out", tmp_path / "g.csv", *given)
        == 2
    )
    error = capsys.readouterr().err
    assert cause in error and "Grading" not in error


@pytest.mark.parametrize("language", WORKSHEETS)
@pytest.mark.parametrize("separator", ["/", "_/", "_"])
def test_moodle_zip_and_worksheet_round_trip(tmp_path, language, separator):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("tp/tme8.py", WRONG)
    write_file(
        tmp_path / "class.zip",
        {
            f"Zoé Roy_11_assignsubmission_file{separator}tme8.py": "from tools import *\n"
            + VECTORISED.replace("np.pi", "PI"),
            f"Zoé Roy_11_assignsubmission_file{separator}tools.py": "from math import pi as PI",
            f"Zoé Roy_11_assignsubmission_onlinetext{separator}onlinetext.html": (
                "<p>Réponse 2. Oui"
            ),
            f"Léo D Arc_12_assignsubmission_file{separator}tp.zip": packed.getvalue(),
        },
    )
    header, word, top = WORKSHEETS[language]
    people = {11: "Zoé Roy", 12: "Léo D_Arc", 13: "Absent"}
    write_file(
        tmp_path / "sheet.csv",
        "\ufeff" + "\n".join([header, *(f"{word}{i},{n},x,,{top},-" for i, n in people.items())]),
    )
    assert grade_and_read_marks(tmp_path / "class.zip", "--worksheet", tmp_path / "sheet.csv") == {
        "Zoé Roy": 20,
        "Léo D Arc": 17.5,
    }
    rows = read_rows(tmp_path / "out/grades_moodle.csv")
    point = "," if language == "fr" else "."
    assert ",".join(rows[0]) == header and {list(row.values())[5] for row in rows} == {"-"}
    assert [list(row.values())[3] for row in rows] == [f"100{point}00", f"87{point}50", ""]
    names = zipfile.ZipFile(tmp_path / "out/grades_moodle.zip").namelist()
    assert [name.split("_", 4)[1:4] for name in names] == [
        [i, "assignsubmission", "file"] for i in ("11", "12")
    ]
    assert ">Oui<" in (tmp_path / "out/grades_class.html").read_text("utf-8")

    key = read_rows(tmp_path / "out/grades.csv")[1]["submission"]
    set_entry(tmp_path / "out/grades_teacher.xlsx", "Marks", key, "override", 3)
    grade_and_read_marks(
        tmp_path / "class.zip", "--only", "12"
    )  # the worksheet is not named, yet must follow
    assert list(read_rows(tmp_path / "out/grades_moodle.csv")[0].values())[3] == f"15{point}00"


def test_group_mark_goes_to_members_not_to_a_matching_user_id(tmp_path):
    write_file(tmp_path / "class.zip", {"Binôme 1_3_assignsubmission_file/tme8.py": VECTORISED})
    rows = [
        "Participant 1,A,Binôme_1,,20",
        "Participant 2,B,Binôme_1,,20",
        "Participant 3,C,Binôme 2,,20",
    ]
    write_file(
        tmp_path / "sheet.csv", "\n".join(["Identifier,Full name,Group,Grade,Maximum Grade", *rows])
    )
    assert grade_and_read_marks(tmp_path / "class.zip", "--worksheet", tmp_path / "sheet.csv") == {
        "Binôme 1": 20
    }
    assert [row["Grade"] for row in read_rows(tmp_path / "out/grades_moodle.csv")] == [
        "20.00",
        "20.00",
        "",
    ]
