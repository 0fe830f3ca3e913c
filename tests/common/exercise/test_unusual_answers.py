"""Correct work keeps its marks, and a failure is explained from general evidence."""

import json

import numpy as np
import pytest

from tests.course.helpers import get_scores, grade_and_read_rows, write_file
from tests.helpers import build_notebook, replace_all
from tests.ranking.answers import LAI, PSI, build_answer
from tests.tme8.answers import VECTORISED
from tp_common.exercise.checker import Checker
from tp_common.exercise.source import read_source
from tp_common.exercise.spec import Status, StudentCodeError
from tp_ranking.exercise import LAB
from tp_tme8.exercise import LAB as USPS_LAB

GRADIENT = """
def gradient(X, y, w, b):
    residuals = y - {sigmoid}
    return residuals @ X, residuals.sum()
"""
SIGMOID = "1 / (1 + np.exp(-(X @ w + b)))"
CORRECT_VARIANTS = {
    "plots": "from tp_tme8.plots import plot_curves"
    + GRADIENT.format(sigmoid=f"(plot_curves({{}}) or {SIGMOID})"),
    "reused names": "f = lambda z: 1 / (ONE + np.exp(-z))\nONE = 1"
    + GRADIENT.format(sigmoid="f(X @ w + b)")
    + "with open('notes', 'w') as f: pass\nfor ONE in (2, 3): pass",
    "annotations": "from dataclasses import dataclass\nfrom typing import ClassVar\n"
    "@dataclass\nclass Unit:\n    ONE: 'ClassVar[int]' = 1\n    z: object"
    + GRADIENT.format(sigmoid="Unit.ONE / (1 + np.exp(-Unit(X @ w + b).z))"),
    "singledispatch": "from functools import singledispatch\n@singledispatch\ndef f(z): pass\n"
    "@f.register\ndef _(z: np.ndarray): return 1 / (1 + np.exp(-z))"
    + GRADIENT.format(sigmoid="f(X @ w + b)"),
    "lazy import": "lazy import math" + GRADIENT.format(sigmoid=f"math.cos(0) * {SIGMOID}"),
    "breakpoint": GRADIENT.format(sigmoid=f"(breakpoint() or {SIGMOID})"),
}
POOL = """
import multiprocessing
def compute_top_two(column): return np.sort(column)[-2:]
def reject(probabilities, min_top, min_gap):
    with multiprocessing.Pool() as pool:
        second, top = np.transpose(pool.map(compute_top_two, probabilities.T))
    return (top <= min_top) | (top - second < min_gap)
"""
TENSORFLOW = """
def reject(probabilities, min_top, min_gap):
    import tensorflow as tf
    second, top = tf.sort(probabilities, axis=0)[-2:]
    return (top <= min_top) | (top - second < min_gap)
"""


def check_task(lab, code, name, filename="a.py", seed=0):
    with Checker(lab, read_source(filename, code.encode()), [seed]) as checker:
        return checker.check_task(lab.get_task(name))


@pytest.mark.parametrize("name", CORRECT_VARIANTS)
def test_a_correct_variant_passes(name):
    result = check_task(USPS_LAB, "import numpy as np\n" + CORRECT_VARIANTS[name], "gradient")
    assert result.passed, result.details


@pytest.mark.parametrize(
    "code", [POOL, pytest.param(TENSORFLOW, marks=pytest.mark.slow)], ids=range(2)
)
def test_pools_and_tensorflow_work_in_the_sandbox(code, tmp_path, request):
    request.getfixturevalue("confined")
    if code is TENSORFLOW:
        request.getfixturevalue("keras")
    write_file(tmp_path / "class/a.py", VECTORISED + code)
    assert get_scores(grade_and_read_rows(tmp_path / "class", package="tp_tme8")) == {"a": 1}


@pytest.mark.parametrize(
    ("task", "old", "new"),
    [
        ("learnGauss", "np.unique(Y)", "range(10)"),
        ("one_against_all", "np.unique(Y)", "range(10)"),
        ("one_against_all", "np.zeros(X.shape[1])", "np.zeros(256)"),
    ],
)
def test_a_hard_coded_size_costs_only_the_edge_case(task, old, new):
    code = replace_all(VECTORISED, old, new)
    result = check_task(USPS_LAB, code, task)
    assert result.status is Status.EDGE and "hard-coded" in result.hint
    also_wrong = code + f"\n_f = {task}\ndef {task}(X, *rest): return _f(2 * X, *rest)"
    assert check_task(USPS_LAB, also_wrong, task).status is Status.WRONG


@pytest.mark.parametrize(
    ("sigmoid", "evidence"),
    [
        ("np.exp(X @ w + b) / (1 + np.exp(X @ w + b))", "overflows"),
        (f"({SIGMOID})[:, None]", "broadcasts to"),
        ("1 / (1 + np.exp(-(X @ W[: len(w)] + b)))", "global array `W`"),
        (f"{SIGMOID} * (ONES == 1)", "compares the list `ONES`"),
    ],
)
def test_general_evidence_names_the_line(sigmoid, evidence):
    code = "import numpy as np\nW, ONES = np.ones(256), [1, 1]" + GRADIENT.format(sigmoid=sigmoid)
    hint = check_task(USPS_LAB, code, "gradient").hint
    assert evidence in hint and "a.py, line 4" in hint


@pytest.mark.parametrize("task", ["psi", "lai"])
def test_the_printed_call_reproduces_the_failure(task):
    code = build_answer(replace_all(PSI["loops"], "else -1", "else 0"), "        return Y")
    result = check_task(LAB, code, task)
    *statements, expression = result.snippet.splitlines()
    exec("\n".join([code, *statements]), namespace := {})
    value = eval(expression, namespace)
    shown = str(value.ranking) if task == "lai" else f"[{np.ravel(value)[0]:g}]"
    assert expression in result.details and shown in result.details.partition("actual")[2]


@pytest.mark.parametrize("decimals", [1, 2, 3])
def test_rounded_scores_fail_the_students_own_cases(decimals):
    rounding = f"        X, w = (X @ self.w).round({decimals})[:, None], self.w\n"
    lai = rounding + replace_all(LAI["table"], "self.w", "np.ones(1)")
    assert check_task(LAB, build_answer(lai=lai), "lai").status is Status.WRONG


def test_a_task_in_a_text_cell_is_reported():
    notebook = json.loads(build_notebook(USPS_LAB.template, VECTORISED))
    notebook["cells"][-1]["cell_type"] = "markdown"
    result = check_task(USPS_LAB, json.dumps(notebook), "reject", "a.ipynb")
    assert "Markdown" in result.reason and result.error_type is StudentCodeError


def test_conflict_markers_in_a_notebook_are_reported():
    with pytest.raises(ValueError, match="Git conflict"):
        read_source("a.ipynb", b'{\n<<<<<<< HEAD\n"cells": []\n=======\n>>>>>>> main\n}')
