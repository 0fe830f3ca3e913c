"""Create a class's submissions, and grade them."""

import csv
import zipfile

import openpyxl

from tests.helpers import run_main
from tp_course import cli


def run_grade(directory, *options, package="tp_ranking"):
    out = directory.parent / "grades.csv"
    return run_main(
        lambda argv: cli.main(package, argv), "grade", directory, "--out", out, *options
    )


def grade_and_read_rows(directory, *options, **package):
    assert run_grade(directory, *options, **package) == 0
    with (directory.parent / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["submission"]: row for row in csv.DictReader(file)}


def get_scores(rows):
    return {name: float(row["score"]) for name, row in rows.items()}


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, member in content.items():
                archive.writestr(name, member)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def set_entry(path, title, key, header, value):
    """Type `value` in the teacher's workbook, adding the row or the column if it is missing."""
    workbook = openpyxl.load_workbook(path)
    sheet = workbook[title]
    keys, headers = [cell.value for cell in sheet["A"]], [cell.value for cell in sheet[3]]
    row, column = [*keys, key].index(key) + 1, [*headers, header].index(header) + 1
    sheet.cell(row, 1, key), sheet.cell(3, column, header)
    sheet.cell(row, column).value = value
    workbook.save(path)
