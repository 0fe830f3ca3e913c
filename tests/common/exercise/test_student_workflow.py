"""The student's workflow: start, pytest, notebooks, and code that crashes or hangs."""

import json
import re

import pytest

from tests.helpers import (
    build_notebook,
    check_answer,
    collapse_whitespace,
    replace_all,
    run_main,
    run_python,
    skip_unavailable,
)
from tests.ranking.answers import CORRECT, LAI, PSI, build_answer
from tests.tme8.answers import VECTORISED
from tp_common.exercise.checker import Checker
from tp_common.exercise.source import read_source
from tp_common.exercise.spec import Limits
from tp_course import cli
from tp_ranking.exercise import LAB, check
from tp_tme8.exercise import LAB as USPS_LAB

FOR_EACH_LAB = pytest.mark.parametrize(
    ("lab", "right"), [(LAB, CORRECT["loops"]), (USPS_LAB, VECTORISED)], ids=["ranking", "tme8"]
)


def start_exercise(lab, *arguments):
    assert run_main(lambda argv: cli.main(lab.package, argv), "start", *arguments) == 0


@FOR_EACH_LAB
def test_from_stubs_to_passing(lab, right, tmp_path):
    directory = tmp_path / "mon TP é"
    start_exercise(lab, directory)
    stubs = run_python("-m", "pytest", cwd=directory)
    assert stubs.returncode == 1 and "wrong" not in stubs.stdout and "failed" not in stubs.stdout
    assert stubs.stdout.splitlines()[-1].startswith(f"Next: write {lab.tasks[0].name}.")

    (directory / f"{lab.stem}.py").write_text(right)
    start_exercise(lab, directory)  # a second start keeps the work
    done = run_python("-X", "importtime", "-m", "pytest", "-s", cwd=directory)
    assert done.returncode == 0 and "--solution" in done.stdout.splitlines()[-3]
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"tensorflow", "numba", "tp_ranking.sranking", "tp_tme8.gaussian"}


def test_error_shows_the_student_line(tmp_path):
    start_exercise(LAB, tmp_path)
    code = replace_all(CORRECT["loops"], "total = 0", "total = np.zeros(3).reshape(2)")
    (tmp_path / "ranking.py").write_text(code)
    run = run_python("-m", "pytest", cwd=tmp_path)
    line = code[: code.index("total = np")].count("\n") + 1
    assert run.returncode == 1 and f"ranking.py, line {line}" in run.stdout
    assert "tp_common" not in run.stdout and "Next: fix psi" in run.stdout


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("while True: print('x' * 999)", "time limit"),
        ("import sys; sys.exit(0)", "SystemExit"),
        ("import os; os._exit(0)", "crashed"),
        ("return self.psi(X, Y)", "RecursionError"),
        ("input()", "EOFError"),
        ("return 'x' * 10**7", "too large"),
        ("return None", "None"),
        ("return [[1], 2]", "not a regular array"),
        ("return X[0] * np.nan", "psi is wrong"),
        ("raise ValueError('\\x1b[2J')", "\\x1b[2J"),
    ],
)
def test_crash_or_timeout_fails_only_its_task(statement, reason):
    source = read_source("ranking.py", build_answer(psi=f"        {statement}").encode())
    with Checker(LAB, source, limits=Limits(3)) as checker:
        first, psi, lai = (checker.check_task(task) for task in LAB.tasks if task.is_used_by_run)
    assert reason in psi.reason and len(psi.details) < 2000
    assert first.passed and lai.passed


@pytest.mark.parametrize(
    ("old", "new", "hint"),
    [
        ("total = 0", 'print "total"', "Python 2"),
        ("i in plus", "i in xrange(1)", "Python 2"),
        ("total = 0", "{}.iteritems()", "Python 2"),
        ("total = 0", "f = lambda (k, v): v", "Python 2"),
        ("total = 0", "total\u00a0= 0", "non-breaking"),
        ("        total = 0", "\u00a0" * 8 + "total = 0", "non-breaking"),
        ("        total = 0", "\ttotal = 0", "Indent with spaces"),
        ("else -1", "else \u22121", "word processor"),
        ("from tp_ranking import RankingOutput, SModel", "", "Add `from tp_ranking"),
    ],
)
def test_pasted_code_is_explained(old, new, hint):
    result = check_answer(LAB, replace_all(CORRECT["loops"], old, new), "psi")
    assert hint in collapse_whitespace(result.details) and "ranking.py, line" in result.details


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_answer_passes_in_any_encoding(encoding):
    code = f"# Réponse d'Éloïse\n{CORRECT['loops']}".replace("\n", "\r\n")
    assert check_answer(LAB, code.encode(encoding), "psi").passed


@pytest.mark.parametrize(
    "ending",
    ["X = np.load('data.npy')\nprint(X)", "import sys; sys.exit()", "while True: pass", "ZERO = 0"],
)
def test_statements_after_the_answer_are_ignored(ending):
    code = replace_all(CORRECT["loops"], "total = 0", "total = ZERO") + f"\n{ending}\nZERO = 0\n"
    assert check_answer(LAB, code, "psi").passed


def test_raw_output_does_not_corrupt_replies():
    noise = (
        "        import os, sys; os.write(1, b'{}\\n'); sys.stdout.buffer.write(b'x'); print('é')"
    )
    assert check_answer(LAB, build_answer(psi=noise + PSI["loops"]), "psi").passed


def test_check_takes_a_live_class_of_any_name(capsys):
    namespace = {"__name__": "live"}
    exec(build_answer(lai=LAI["loops"]).replace("SRanking", "Mine"), namespace)
    assert check(namespace["Mine"]).passed and "2 of 2 required" in capsys.readouterr().out
    with pytest.raises(TypeError, match="check takes"):
        check(len)


@FOR_EACH_LAB
@pytest.mark.slow
def test_the_notebook_runs(lab, right, tmp_path):
    try:
        import nbclient
        import nbformat
    except ImportError:
        skip_unavailable("needs nbclient")
    start_exercise(lab, tmp_path, "--notebook")
    path = tmp_path / f"{lab.stem}.ipynb"
    notebook = nbformat.reads(path.read_text(encoding="utf-8"), 4)
    nbformat.validate(notebook)
    notebook.cells = [
        c for c in notebook.cells if re.match(r'import glob|"""|def |class |check', c.source)
    ]
    untouched = notebook.cells[-1]
    notebook.cells += map(nbformat.v4.new_code_cell, ("%time 1", right, "check()"))
    nbclient.execute(notebook, cwd=str(tmp_path))
    assert all(text in json.dumps(untouched.outputs) for text in ("Progress: 0 of", "of its cell"))
    assert "--solution" in "".join(output.text for output in notebook.cells[-1].outputs)
    nbformat.write(notebook, path)
    assert run_python("-m", "pytest", cwd=tmp_path).returncode == 0


TRAINING = "import keras\nX = np.ones((9, 9))\nmodel = sum(iter(lambda: 1, 0))"


@pytest.mark.parametrize("name", ["ranking.py", "ranking.ipynb"])
def test_only_what_the_answer_uses_is_run(name):
    code = replace_all(CORRECT["loops"], "total = 0", "total = start['total']")
    cells = (code, TRAINING, "from math import *\nzero, start = sin(0), {}\nstart['total'] = zero")
    content = build_notebook(*cells) if name.endswith("ipynb") else "\n".join(cells)
    with Checker(LAB, read_source(name, content.encode()), limits=Limits(3)) as checker:
        assert checker.check_task(LAB.get_task("psi")).passed


def test_syntax_error_in_a_later_cell_fails_only_its_task():
    content = build_notebook(VECTORISED, "def gradient(X, y, w, b)\n    pass")
    with Checker(USPS_LAB, read_source("tme8.ipynb", content.encode())) as checker:
        (failed,) = (
            result for result in checker.results() if result.required and not result.passed
        )
    assert "SyntaxError" in failed.reason and "code cell 2, line 1" in failed.reason


def test_local_files_and_libraries_are_reported(tmp_path):
    (tmp_path / "two.txt").write_text("2")
    needs = f"import pandas\nTWO = int(pandas.read_csv({str(tmp_path / 'two.txt')!r}).columns[0])\n"
    start_exercise(USPS_LAB, tmp_path / "lab")
    (tmp_path / "lab/tme8.py").write_text(
        needs + replace_all(VECTORISED, "2 * np.pi", "TWO * np.pi")
    )
    printed = collapse_whitespace(run_python("-m", "pytest", cwd=tmp_path / "lab").stdout)
    assert "8 of 8" in printed and "two.txt, which the grader will not have" in printed
    assert "the library pandas" in printed


def test_check_warns_when_the_saved_file_would_lose_points(tmp_path):
    (tmp_path / "tme8.py").write_text(replace_all(VECTORISED, "np.pi", "3"))
    session = VECTORISED + "\nfrom tp_tme8.exercise import check\nassert check().passed"
    run = run_python("-c", session, cwd=tmp_path)
    assert run.returncode == 0 and "tme8.py would not pass logpobs" in run.stdout
    (tmp_path / "tme8.py").write_text(VECTORISED)
    assert "Note" not in run_python("-c", session, cwd=tmp_path).stdout
