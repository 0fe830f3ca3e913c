"""The search for a small edit that makes a task pass."""

import random
import re

import pytest

from tests.helpers import ROOT, find_imports, run_python
from tp_common.exercise import locating
from tp_common.exercise.checker import Checker
from tp_common.exercise.hints import show_hints
from tp_common.exercise.source import read_source
from tp_tme8.exercise import LAB

GRADIENT = """import numpy as np


def compute_sigmoid(z):
    return np.exp(-np.logaddexp(0, -z))


def gradient(X, y, w, b):
    total, bias_total = np.zeros(len(w)), 0.0
    for row, label in zip(X, y):
        residual = label - compute_sigmoid(row @ w + b)
        total = total + residual * row
        bias_total += residual
    return total, bias_total
"""


@pytest.fixture(autouse=True)
def allow_a_slow_machine(monkeypatch):
    monkeypatch.setattr(locating, "MAX_SECONDS", 20)


def locate_lines(code):
    task = LAB.get_task("gradient")
    with Checker(LAB, read_source("tme8.py", code.encode())) as checker:
        assert not checker.check_task(task).passed
        return {location.line_number for location in locating.locate_mistake(checker, task, [])}


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("0, -z", "0, z", 5),  # in a helper
        ("        bias_total +=", "    bias_total +=", 13),  # across a loop's boundary
        ("    return total", "        return total", 14),
        ("bias_total\n", "residual\n", 14),
    ],
)
def test_a_mistake_is_located(old, new, line):
    assert locate_lines(GRADIENT.replace(old, new)) == {line}


@pytest.mark.parametrize("seed", range(3))
def test_any_other_operator_is_located(seed):
    rng = random.Random(seed)
    match = rng.choice(list(re.finditer(r" ([-+*]) ", GRADIENT)))
    operator = rng.choice([other for other in "-+*" if other != match[1]])
    code = GRADIENT[: match.start(1)] + operator + GRADIENT[match.end(1) :]
    assert locate_lines(code) == {1 + GRADIENT.count("\n", 0, match.start())}


@pytest.mark.parametrize("body", ["raise NotImplementedError", "return w, b", "return X"])
def test_a_stub_never_becomes_a_solution(body):
    assert not locate_lines(f"def gradient(X, y, w, b):\n    {body}\n")


def test_the_hint_shows_the_code_and_never_the_edit(tmp_path, capsys):
    source = read_source("tme8.py", GRADIENT.replace("w + b", "w - b").encode())
    show_hints(LAB, LAB.get_task("gradient"), [source], tmp_path)
    printed = capsys.readouterr().out.partition("Hint 1")[0]
    assert "line 11" in printed and "row @ w - b" in printed and "^" * 11 in printed
    assert "+" not in printed


def test_grading_never_searches():
    imports = {i for path in (ROOT / "tp_course/grading").rglob("*.py") for i in find_imports(path)}
    assert imports and not [name for name in imports if name.endswith((".hints", ".locating"))]


@pytest.mark.slow
def test_pytest_runs_wherever_the_exercise_lies(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.pytest.ini_options]\naddopts = '--nothing'")
    directory = tmp_path / "Cours [M1]" / "tp"
    for target in (directory, directory / "old"):
        run_python("-m", "tp_tme8.exercise", "start", target)
    (directory / "tme8.py").write_text(GRADIENT)
    for options in ([], ["-n", "2"], ["-k", "gradient"]):
        printed = run_python("-m", "pytest", *options, cwd=directory).stdout
        assert re.search(r"gradient +passed", printed) and "1 of 1 " not in printed, printed
        assert "exercise submit" not in printed
    (directory / "numpy.py").touch()
    run = run_python("-m", "tp_tme8.exercise", "hint", "gradient", cwd=directory)
    assert "numpy.py hides the library numpy" in run.stderr
