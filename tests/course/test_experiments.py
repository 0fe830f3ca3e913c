"""Run each lesson's experiments, and assert what its text and its model answers claim."""

import re
import sys
from contextlib import redirect_stdout
from io import StringIO

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from tests.step_answers import STEP_ANSWERS
from tests.write_answers import fill_stubs
from tp_course import lesson
from tp_ranking.exercise import LAB
from tp_tme8.exercise import LAB as USPS_LAB

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


def run_lesson(lab, monkeypatch):
    """Return the completed script's variables, and the numbers that it prints, by name."""
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    variables, printed = {"__name__": "__main__"}, {}
    script = fill_stubs(lesson.render_script(lab), lab.stem)
    with redirect_stdout(output := StringIO()):
        exec(fill_stubs(script, lab.stem, STEP_ANSWERS[lab.stem]), variables)
    plt.close("all")
    for name, number in re.findall(r"([\w.()]+) = (-?[\d.e+-]+)", output.getvalue()):
        printed.setdefault(name, []).append(float(number))
    return variables, printed


def test_the_ranking_lesson(mnist, monkeypatch):
    variables, printed = run_lesson(LAB, monkeypatch)
    assert printed["labels.mean()"] == [0.087]
    for aps in (printed["train_ap"], printed["validation_ap"]):
        assert aps[0] == pytest.approx(aps[1], abs=0.01) and aps[2] < aps[1] - 0.02
    XT, is_relevant = variables["XT"], variables["test_digits"] == 8
    aps = {k: average_precision_score(is_relevant, XT @ w) for k, w in variables["weights"].items()}
    assert aps["baseline"] + 0.03 < aps["SRanking"] < aps["LogisticRegression"] + 0.005


def test_the_usps_lesson(usps, monkeypatch):
    variables, printed = run_lesson(USPS_LAB, monkeypatch)
    assert printed["train_accuracy"] == pytest.approx([0.822247, 0.941], abs=5e-4)
    assert printed["test_accuracy"] == pytest.approx([0.781266, 0.9003], abs=5e-4)
    assert printed["largest_error"][0] < 1e-6

    large, right, small = (-curve for curve in variables["curves"].values())
    assert list(np.flatnonzero(np.diff(right) < 0) + 1) == [1, 5, 6, 7, 8, 9]
    assert (np.diff(large) < 0).sum() > 1 and (np.diff(small) > 0).all()
    assert max(large[-1], small[-1]) < 4 * right[-1] < 0
    X, y = (variables[name][variables["fit_rows"]] for name in ("X", "is_zero"))
    assert 1 - y.mean() == pytest.approx(0.84, abs=0.005)
    for step in printed["step"]:
        assert len(variables["ascend"](X, y, np.zeros(256), 0.0, step, 120, 0.01)[2]) < 110

    for name, pair in (("gaussian", {4, 9}), ("logistic", {3, 5})):
        counts = np.zeros((10, 10))
        np.add.at(counts, (variables["YT"], variables[f"{name}_predicted"]), 1)
        np.fill_diagonal(counts, 0)
        assert set(np.unravel_index((counts + counts.T).argmax(), counts.shape)) == pair
    assert variables["reject"](variables["probabilities"], 0.5, 0).sum() == 250

    assert printed["full_test_accuracy"][0] > 100 * printed["test_accuracy"][1]
    assert (
        len(printed["per_class"]) == 4 and np.less(printed["gaussian"], printed["logistic"]).all()
    )
