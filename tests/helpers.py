import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tp_common.cli import get_exit_status
from tp_common.exercise.checker import Checker
from tp_common.exercise.source import read_source
from tp_common.exercise.spec import Limits

ROOT = Path(__file__).parents[1]


def skip_unavailable(reason):
    """Skip, except in the project's own CI, which must have everything."""
    (pytest.fail if os.environ.get("TP_REQUIRE_ALL") else pytest.skip)(reason)


def run_python(*args, cwd=None, **env):
    """Run Python in a new process."""
    return subprocess.run(
        [sys.executable, *map(str, args)],
        cwd=cwd,
        env={**os.environ, **env},
        capture_output=True,
        text=True,
        errors="replace",
        timeout=300,
    )


def run_main(main, *args):
    """Run a command in this process and return its exit status."""
    try:
        return get_exit_status(lambda: main([str(arg) for arg in args]))
    except SystemExit as stop:
        return stop.code


def run_and_read_results(main, out, *args):
    assert run_main(main, "--out", out, *args) == 0
    return json.loads((out / "results.json").read_text())


def check_answer(lab, code, task, seeds=(0,), seconds=10):
    """Check one task of an answer given as text or bytes."""
    source = read_source(f"{lab.stem}.py", code.encode() if isinstance(code, str) else code)
    with Checker(lab, source, seeds, Limits(seconds)) as checker:
        return checker.check_task(lab.get_task(task))


def replace_all(code, *replacements):
    """Apply (old, new, old, new...) to `code`; each old text must be there."""
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        assert old in code, old
        code = code.replace(old, new)
    return code


def collapse_whitespace(text):
    return " ".join(text.split())


def build_notebook(*cells):
    code = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    cells = [code | {"source": cell.splitlines(True)} for cell in cells]
    return json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells})


def find_imports(path):
    """Return the dotted name of everything that the module at `path` imports."""
    names = set()
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom):
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
    return names


def fit_logistic_baseline(X, y, C):
    """Fit scikit-learn's logistic regression. A uniform weight stands for its renamed `C`."""
    from sklearn.linear_model import LogisticRegression

    baseline = LogisticRegression(tol=1e-10, solver="newton-cholesky")
    return baseline.fit(np.float64(X), y, sample_weight=np.full(len(y), C))


def draw_binary_labels(rng, n, positives=None):
    return rng.permutation(np.arange(n) < (positives or rng.integers(1, n))).astype(int)
