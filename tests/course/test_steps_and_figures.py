"""The steps, the figures, the page, and the numbers that the lessons and hints state."""

import numpy as np
import pytest

from tests.course.test_lesson import FOR_EACH_LAB, run_exercise
from tests.helpers import replace_all, run_python
from tests.step_answers import RANKING, STEP_ANSWERS, USPS
from tests.write_answers import ANSWERS, fill_stubs
from tp_common.exercise.checker import Checker
from tp_common.exercise.source import read_source
from tp_common.exercise.spec import Status
from tp_course import lesson
from tp_ranking import reference
from tp_ranking.exercise import LAB, figures
from tp_tme8.exercise import LAB as USPS_LAB


def check_task(lab, code, name):
    with Checker(lab, read_source("a.py", code.encode()), seeds=range(3)) as checker:
        return checker.check_task(lab.get_task(name))


@pytest.mark.parametrize(
    ("lab", "name", "old", "new"),
    [
        (LAB, "compute_ranked_ap", "len(precisions)", "len(labels)"),
        (LAB, "compute_alphas", ") - labels[:r]", ") + labels[:r]"),
        (LAB, "take_subgradient_step", "eta * llambda", "llambda"),
        (LAB, "compute_slot_gains", "2 * (s", "(s"),
        (LAB, "merge_by_slots", "slots == slot", "slots == slot - 1"),
        (USPS_LAB, "estimate_gradient", "function(w - e) for e in h", "function(w) for e in 2 * h"),
        (USPS_LAB, "compute_full_log_density", "mean, covariance).", "mean, np.diag(covariance))."),
        (USPS_LAB, "build_logistic_layer", '(), "zeros"', '(), "zeros", trainable=False'),
    ],
)
@pytest.mark.slow
def test_a_step_accepts_its_definition_and_rejects_a_mistake(lab, name, old, new, request):
    if lab.get_task(name).needs_keras:
        request.getfixturevalue("keras")
    code = STEP_ANSWERS[lab.stem]
    assert check_task(lab, code, name).details == "" and check_task(lab, code, name).passed
    assert check_task(lab, replace_all(code, old, new), name).status is Status.WRONG


@FOR_EACH_LAB
def test_skipped_steps_do_not_fail_pytest(lab, tmp_path):
    run_exercise(lab, "start", tmp_path)
    script = tmp_path / f"{lab.stem}.py"
    script.write_text(fill_stubs(script.read_text("utf-8"), lab.stem), "utf-8")
    run = run_python("-m", "pytest", cwd=tmp_path)
    assert run.returncode == 0 and "not started (step)" in run.stdout and "submit" in run.stdout


def test_figures_and_examples_follow_from_the_definitions():
    exec(RANKING, steps := {})
    assert steps["compute_alphas"](figures.RANKED_LABELS) == figures.ALPHAS
    expected_ap = np.mean([hits / position for hits, position in figures.PRECISIONS])
    assert steps["compute_ranked_ap"](figures.RANKED_LABELS) == pytest.approx(expected_ap)
    s, t = figures.POSITIVE_SCORES, figures.NEGATIVE_SCORES
    gains = [steps["compute_slot_gains"](s, t_j, j, 3) for j, t_j in enumerate(t, start=1)]
    np.testing.assert_allclose(figures.GAINS, gains, atol=5e-4)
    names = np.array(["s1", "s2", "s3", "t1", "t2", "t3"])
    best = reference.lai(np.array(s + t), np.array([1, 1, 1, 0, 0, 0]))
    assert names[best].tolist() == figures.INTERLEAVING

    assert steps["compute_ranked_ap"]([1, 0, 1]) == pytest.approx(0.8333, abs=5e-5)
    assert steps["compute_ranked_ap"]([0, 1, 1]) == pytest.approx(7 / 12)
    assert steps["compute_alphas"]([1, 0, 1]) == [1, 0, -1]
    assert steps["merge_by_slots"](*np.array([[7, 8], [3, 4], [1, 3]])) == [3, 7, 8, 4]
    assert reference.psi(np.array([[1.0], [2], [4]]), np.array([1, 0, 0]), [1, 0, 2]) == -1
    assert list(reference.lai(np.array([0.25, 0.2, 0]), np.array([1, 1, 0]))) == [0, 1, 2]


@pytest.mark.slow
def test_usps_step_experiments_give_what_the_lesson_states(usps, keras, tmp_path):
    script = fill_stubs(lesson.render_script(USPS_LAB), "tme8", ANSWERS["tme8"] + USPS)
    script += "\nprint('gap', np.abs(np.add(curve, history['loss']) / curve).max())"
    (tmp_path / "mine.py").write_text(script, "utf-8")
    run = run_python("mine.py", cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    values = {line.split()[0]: line.split()[-1] for line in run.stdout.splitlines()}
    assert float(values["largest_error"]) < 1e-6 and float(values["gap"]) < 1e-3


@FOR_EACH_LAB
@pytest.mark.parametrize("language", ["en", "fr"])
def test_the_page_is_typeset_and_self_contained(lab, language, tmp_path):
    run_exercise(lab, "start", tmp_path, "--lang", language)
    page = (tmp_path / "lesson.html").read_text("utf-8")
    assert page.count("<math") > 30 and 'src="data:image/png' in page
    assert not any(text in page for text in ("$", "\\", "<script", 'src="http', "<link"))
