"""Other assignments, damage, single members, and what the teacher adds to the workbook."""

import ast
import io
import shutil
import zipfile
from copy import deepcopy
from itertools import permutations

import openpyxl
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from openpyxl.styles import Border, Side
from openpyxl.worksheet.datavalidation import DataValidation

from tests.course.helpers import write_file
from tests.course.term import name_upload
from tests.helpers import ROOT
from tp_course.grading.outputs.marks_table import fit_cell_text

CLASS = {name_upload("Ann", 1): "psi lai", name_upload("Bob", 2): "psi"}
STUDENTS = [(1, "Ann", ""), (2, "Bob", ""), (3, "Cy", "")]
ANN = "Ann_1_assignsubmission_file"
TEXT_BOX = (
    b"<twoCellAnchor><from><col>1</col><colOff>0</colOff><row>9</row><rowOff>0</rowOff></from><to>"
    b'<col>3</col><colOff>0</colOff><row>12</row><rowOff>0</rowOff></to><sp><nvSpPr><cNvPr id="9" '
    b'name="my text box"/><cNvSpPr txBox="1"/></nvSpPr><spPr/></sp><clientData/></twoCellAnchor>'
)
RULE_EXTENSION = (
    b'<extLst><ext uri="{CCE6A557-97BC-4b89-ADB6-D9C93CAAB3DF}"><dataValidations count="0" '
    b'xmlns="http://schemas.microsoft.com/office/spreadsheetml/2009/9/main"/></ext></extLst>'
)


@pytest.mark.parametrize("first_students", [STUDENTS, None])
@pytest.mark.parametrize(
    "inputs",
    [
        {"files": {name_upload("Ann", 8): "lai"}},
        {"files": {name_upload("Dee", 1): "lai", name_upload("Eve", 2): "lai"}},
        {"files": {name_upload("Dee", 7): "lai"}, "students": [(7, "Dee", ""), (8, "Ann", "")]},
        {"students": [(7, "Ann", ""), (8, "Bob", "")]},
    ],
)
def test_another_assignment_is_refused(term, first_students, inputs):
    marks = term.grade(files=CLASS, students=first_students)
    assert term.run(**inputs) == 2 and "another assignment" in term.output
    assert term.grade() == marks


def test_late_work_joins_by_name_and_a_namesake_by_the_worksheet(term):
    term.grade(files=CLASS, students=[*STUDENTS, (4, "Ann", "")])
    assert term.grade(files={"Bob.py": "psi lai", "Cy.py": "lai"}) == {
        "Ann": 20,
        "Bob": 20,
        "Cy": 10,
    }
    term.grade(files={name_upload("Ann", 4): "nothing"})
    marks = [row["Grade"] for row in term.read_table("grades_moodle.csv")]
    assert marks == ["20.00", "20.00", "10.00", "0.00"]
    assert "skip a mark of 0. Enter it there for: Ann." in term.output


@pytest.mark.parametrize("pattern", ["grades_records.json", "grades_submissions/*.zip"])
@pytest.mark.parametrize("is_deleted", [False, True])
def test_damage_is_an_error_that_names_a_current_backup(term, pattern, is_deleted):
    term.grade(files=CLASS)
    term.enter(ANN, "adjustment", -3)
    marks, path = term.grade(), next(term.directory.glob(pattern))
    path.unlink() if is_deleted else path.write_bytes(path.read_bytes()[:50])
    backup = term.directory / "grades_backup" / path.name
    assert term.run() == 2 and str(backup) in term.output
    shutil.copy(backup, path)
    assert term.grade() == marks == {"Ann": 17, "Bob": 10}


def test_an_older_gradebook_takes_the_entries_of_a_newer_workbook(term):
    term.grade(files=CLASS)
    older = (path := term.directory / "grades_records.json").read_bytes()
    term.enter(ANN, "adjustment", -3)
    term.grade()
    path.write_bytes(older)
    assert term.grade()["Ann"] == 17


def test_the_workbook_of_another_gradebook_is_refused(term):
    term.grade(files=CLASS)
    other = term.workbook.read_bytes()
    shutil.rmtree(term.directory)
    term.grade(files=CLASS)
    term.workbook.write_bytes(other)
    assert term.run() == 2 and "another gradebook" in term.output


def test_a_members_comment_and_mark_reach_that_member_alone(term):
    students = [(5, "Ann", "Ann & Bob"), (6, "Bob", "Ann & Bob")]
    term.grade(files={name_upload("Ann amp; Bob", 1): "psi"}, students=students)
    term.enter("Ann amp; Bob", "lai", 8)
    term.enter("Bob", "comment", "<b>Speak up</b>")
    term.enter("Bob", "adjustment", -1)
    term.grade()
    assert [row["Grade"] for row in term.read_table("grades_moodle.csv")] == ["18.00", "17.00"]
    (row,) = term.read_table("grades_moodle_comments.csv")
    assert row["Full name"] == "Bob" and "&lt;b&gt;Speak up" in row["Feedback comments"]
    with zipfile.ZipFile(term.directory / "grades_moodle.zip") as archive:
        (feedback,) = map(archive.read, archive.namelist())
    assert b"18 out of 20" in feedback and b"Speak" not in feedback


def test_the_bonus_does_not_absorb_a_penalty(term):
    term.grade(files={"a.py": "psi lai psi_at_scale"}, scheme="[bonus]\npsi_at_scale = 3")
    term.enter("a", "adjustment", -2)
    assert term.grade() == {"a": 18}
    row = term.read_sheet()["a"]
    assert (row["computed mark"], row["computed psi"], row["computed psi_at_scale"]) == (20, 10, 3)


def test_two_rows_that_disagree_stop_the_run(term):
    term.grade(files=CLASS)
    term.enter(ANN, "override", 3), term.enter("Ann", "override", 4)
    assert term.run() == 2 and "differ for" in term.output


def test_a_stale_copy_keeps_the_resubmitted_flag_and_cannot_revive_a_removal(term):
    term.grade(files=CLASS)
    term.enter(ANN, "lai", 5)
    stale = term.workbook.read_bytes()
    term.grade(files={name_upload("Ann", 1): "lai"})
    term.workbook.write_bytes(stale)
    assert term.grade()["Ann"] == 5 and "for an earlier version" in term.output
    assert term.grade("--remove", ANN) == term.grade() == {"Bob": 10}
    term.workbook.write_bytes(stale)
    assert term.run() == 2 and "has been removed" in term.output


@pytest.mark.parametrize("report", ["Ann.pdf", "Ann.JPG", name_upload("Ann", 1, "page.png")])
def test_a_report_that_arrives_alone_joins_the_submission(term, report):
    marks = term.grade(files=CLASS)
    assert term.grade(files={report: "text"}) == term.grade(files=CLASS) == marks
    assert term.read_sheet()[ANN]["report"][-3:] == report[-3:].lower()


@pytest.mark.parametrize("order", list(permutations(["Cy.pdf", "Cy.py", "Cy.ipynb"])))
def test_code_and_reports_replace_only_their_own_kind(term, order):
    versions = [{name: "psi lai" if name == "Cy.ipynb" else "psi"} for name in order]
    marks = [term.grade(files=files) for files in versions][-1]
    assert marks == {"Cy": 10 if order.index("Cy.py") > order.index("Cy.ipynb") else 20}
    assert all(term.grade(files=files) == marks for files in versions)
    assert [row["report"] for row in term.read_sheet().values()] == ["1-Cy.pdf"]


def test_a_report_that_cannot_be_read_is_kept_as_a_problem(term):
    marks = term.grade(files=CLASS)
    assert term.grade(files={name_upload("Ann", 1, "report.zip"): "PK\3\4"}) == marks
    indices = [zipfile.Path(p, "index.json") for p in term.directory.glob("*_submissions/*.zip")]
    assert sum("report.zip" in index.read_text("utf-8") for index in indices) == 1


def test_no_number_in_the_marks_sheet_depends_on_its_entries(term):
    term.grade(files=CLASS)
    before, entries = term.read_sheet()[ANN], {"psi": 5, "adjustment": -1, "override": 3}
    for header, value in entries.items():
        term.enter(ANN, header, value)
    term.grade()
    assert term.read_sheet()[ANN] == before | entries | {"final mark": "3 out of 20"}


def test_a_removal_leaves_no_row(term):
    term.grade(files=CLASS), term.grade("--remove", ANN)
    assert len(term.read_sheet()) == 1


def test_the_zip_that_submit_writes_is_one_student(term):
    for code in ("psi", "lai"):
        write_file(
            path := term.directory / "ranking_submission.zip", {"ranking.py": code, "a.pdf": ""}
        )
        marks = term.grade(path)
    assert list(marks.values()) == [10, 10]


def test_a_percentage_is_refused_and_a_column_without_header_is_ignored(term):
    term.grade(files=CLASS)
    book = openpyxl.load_workbook(term.workbook)
    book["Marks"].cell(4, book["Marks"].max_column + 1, 1)
    book.save(term.workbook)
    assert term.grade(scheme="bonus = 6") == term.grade() == {"Ann": 20, "Bob": 10}
    book = openpyxl.load_workbook(term.workbook)
    column = next(cell.column for cell in book["Marks"][3] if cell.value == "adjustment")
    book["Marks"].cell(4, column, -0.1).number_format = "0%"
    book.save(term.workbook)
    assert term.run() == 2 and "'-10%'" in term.output


def replace_in_workbook(path, *replacements):
    """Apply (old, new) pairs of bytes to the XML of a workbook, as Excel would."""
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    for old, new in replacements:
        name = next(name for name in parts if old in parts[name])
        parts[name] = parts[name].replace(old, new)
    write_file(path, parts)


@pytest.mark.parametrize(
    ("saved", "mark"), [(b' t="str"><f>A1</f><v></v>', 20), (b"><f>A1</f><v>-2</v>", 18)]
)
def test_a_formula_counts_by_its_value_and_is_kept(term, saved, mark):
    term.grade(files=CLASS)
    term.enter(ANN, "adjustment", "=A1")
    replace_in_workbook(term.workbook, (b"><f>A1</f><v />", saved))
    for code in ("a", "b"):
        assert term.grade(files={"late.py": code})["Ann"] == mark
    assert term.read_sheet()[ANN]["adjustment"] == "=A1"


def test_what_the_teacher_adds_is_kept(term):
    term.grade(files=CLASS)
    book = openpyxl.load_workbook(term.workbook)
    sheet, rich_text = book["Marks"], CellRichText("see ", TextBlock(InlineFont(b=True), "me"))
    sheet["Z4"] = sheet.cell(4, [c.value for c in sheet[3]].index("comment") + 1).value = rich_text
    sheet.add_data_validation(DataValidation("list", formula1='"yes,no"', sqref="Y4:Y50"))
    sheet["A200"].border = Border(Side("thin"))
    (chart := BarChart()).add_data(Reference(sheet, 3, 4, 3, 5))
    sheet.add_chart(chart, "A20")
    sheet["B4"].comment = Comment("late", "teacher")
    book.create_chartsheet("Chart").add_chart(deepcopy(chart))
    book.save(term.workbook)
    replace_in_workbook(
        term.workbook,
        (b"</wsDr>", TEXT_BOX + b"</wsDr>"),
        (b"</worksheet>", RULE_EXTENSION + b"</worksheet>"),
    )
    for name in ("Cy", "Dee"):
        term.grade(files={f"{name}.py": "lai"})
    with pytest.warns(UserWarning, match="extension"):
        sheet = openpyxl.load_workbook(term.workbook, rich_text=True)["Marks"]
    assert [cell.value for cell in sheet[4]].count(rich_text) == 2 and len(sheet._charts) == 1
    assert sheet["B4"].comment.text == "late" and len(sheet.parent["Chart"]._charts) == 1
    assert "list" in [rule.type for rule in sheet.data_validations.dataValidation]
    assert (sheet["A6"].value, sheet["A7"].value) == ("Cy", "Dee")
    with zipfile.ZipFile(term.workbook) as archive:
        assert b"my text box" in archive.read("xl/drawings/drawing1.xml")


def test_a_french_run_has_french_labels_answers_and_errors(term):
    term.grade(files=CLASS, scheme="questions = 5")
    term.enter(ANN, "adjustment", -1)
    assert term.grade("--lang", "fr")["Ann"] == 14
    assert {"rendu", "nom", "note calculée", "commentaire"} <= term.read_sheet()[ANN].keys()
    assert "Le haut de la liste" in openpyxl.load_workbook(term.workbook)["Question 1"]["A2"].value
    term.enter(ANN, "ajustement", 99)
    assert term.run() == 2 and "doit être un nombre" in term.output


def test_no_error_for_the_teacher_is_a_plain_english_string():
    for path in (ROOT / "tp_course").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "UserError":
                assert not isinstance(node.args[0], ast.Constant | ast.JoinedStr), path


def test_a_cell_fits_in_excel():
    assert 65_000 < len(fit_cell_text("😀" * 20_000).encode("utf-16-le")) <= 2 * 32_767
