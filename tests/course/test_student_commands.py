"""The ``hint``, ``debug`` and ``submit`` commands."""

import subprocess
import sys
import zipfile

import pytest

from tests.course.test_lesson import FOR_EACH_LAB, run_exercise
from tests.helpers import replace_all
from tests.ranking.answers import PSI, build_answer
from tests.write_answers import fill_stubs
from tp_ranking.exercise import LAB


@pytest.fixture(autouse=True)
def exercise_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@FOR_EACH_LAB
def test_each_call_reveals_one_more_hint(lab, capsys):
    for task in (task for task in lab.tasks if not task.bonus_of):
        for count in range(1, len(lab.progressive_hints[task.name]) + 1):
            assert run_exercise(lab, "hint", task.name) == 0
            assert capsys.readouterr().out.count("Hint ") == count
    assert run_exercise(lab, "hint", "typo") == 2 and lab.tasks[0].name in capsys.readouterr().err


def test_debug_stops_at_a_breakpoint_on_the_failing_case(tmp_path):
    psi = "        breakpoint()" + replace_all(PSI["loops"], "else -1", "else 0")
    (tmp_path / "ranking.py").write_text(build_answer(psi))
    command = [sys.executable, "-m", "tp_ranking.exercise", "debug", "psi"]
    run = subprocess.run(command, input="p X.shape\nc\n", capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "psi is wrong" in run.stdout and f"{tmp_path / 'ranking.py'}(" in run.stdout
    assert "(Pdb) (2, 1)" in run.stdout and "It returns:" in run.stdout


@FOR_EACH_LAB
def test_submit_lists_blank_answers_and_writes_the_zip(lab, tmp_path, capsys):
    run_exercise(lab, "start", tmp_path)
    script = tmp_path / f"{lab.stem}.py"
    text = fill_stubs(script.read_text("utf-8"), lab.stem)
    script.write_text(replace_all(text, "**Answer 2.**", "**Answer 2.** Mine."), "utf-8")
    (tmp_path / "report.pdf").write_text("%PDF")
    capsys.readouterr()
    assert run_exercise(lab, "submit") == 0
    assert "Blank written answers: 1, 3, 4, 5." in capsys.readouterr().out
    with zipfile.ZipFile(tmp_path / f"{lab.stem}_submission.zip") as archive:
        assert sorted(archive.namelist()) == sorted([script.name, "report.pdf"])


def test_commands_outside_an_exercise_directory_name_the_cause(capsys):
    assert run_exercise(LAB, "submit") == 2 and "ranking.py" in capsys.readouterr().err
