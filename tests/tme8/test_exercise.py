import pytest

from tests.helpers import check_answer, collapse_whitespace, replace_all
from tests.tme8.answers import LOOPS, VECTORISED
from tp_common.exercise.checker import Checker
from tp_common.exercise.source import read_source
from tp_tme8.exercise import LAB

GUARDED = "return (y * z - np.logaddexp(0, z)).sum()"
UPDATE = "w, b = w + step * dw, b + step * db"
MODELS = "return np.array([w for w, b in models]), np.array([b for w, b in models])"
MOMENTS = "m, v = X[Y == label].mean(axis=0), X[Y == label].var(axis=0)"
GRADIENT = "return (y - f) @ X, (y - f).sum()"

# The task, words from its hint, then what to replace and with what.
MISTAKES = [
    ("learnGauss", "must become 1", "np.where(v == 0, 1, v)", "v"),
    ("learnGauss", "standard deviations", "X[Y == c].var(", "X[Y == c].std("),
    (
        "learnGauss",
        "divided by n - 1",
        "X[Y == c].var(axis=0)",
        "np.nan_to_num(X[Y == c].var(0, ddof=1))",
    ),
    ("logpobs", "is missing", "np.log(2 * np.pi * v) + ", ""),
    ("logpobs", "transposed", "in theta])", "in theta]).T"),
    (
        "log_likelihood",
        "guard against log 0",
        GUARDED,
        "f = 1 / (1 + np.exp(-z)); return (y * np.log(f) + (1 - y) * np.log(1 - f)).sum()",
    ),
    (
        "log_likelihood",
        "exp overflows",
        GUARDED,
        "import math; return sum(t * v - math.log(1 + math.exp(v)) for t, v in zip(y, z))",
    ),
    (
        "log_likelihood",
        "another result the second time",
        GUARDED,
        "np.total = getattr(np, 'total', 0) + (y * z - np.logaddexp(0, z)).sum(); return np.total",
    ),
    ("log_likelihood", "a mean", "z)).sum()", "z)).mean()"),
    ("gradient", "One probability", "np.exp(-(X @ w", "np.exp(-(X[0] @ w"),
    ("gradient", "shapes do not fit", "(y - f) @ X", "X @ (y - f)"),
    ("gradient", "Images and pixels", "(y - f) @ X", "((y - f)[:, None] * X).sum(axis=1)"),
    ("gradient", "a mean", GRADIENT, "return (y - f) @ X / len(y), (y - f).mean()"),
    (
        "ascend",
        "already updated w",
        UPDATE,
        "w = w + step * dw; b += step * gradient(X, y, w, b)[1]",
    ),
    ("ascend", "not reset", "L.append(", "L.append(L[-1] + "),
    ("ascend", "previous L", "tol * abs(L[-2])", "tol * abs(L[-1])"),
    ("ascend", "signed change", "abs(L[-1] - L[-2])", "L[-1] - L[-2]"),
    ("ascend", "no iteration cap", "for _ in range(max_iter):", "while True:"),
    ("ascend", "changes its input", UPDATE, UPDATE + "; y *= 1 - 1e-9"),
    (
        "ascend",
        "computed once",
        "gradient(X, y, w, b)\n        w",
        "gradient(X, y, *ascend.s)\n        w",
        "    L = [",
        "    ascend.s = w, b\n    L = [",
    ),
    (
        "ascend",
        "Correct in every case: b, the list",
        UPDATE,
        "old = w; " + UPDATE,
        "            break",
        "            return old, b, L",
    ),
    ("ascend", "first differ at update 3", UPDATE, UPDATE + " * (1 if len(L) < 3 else 2)"),
    ("gradient", "b is left out", "np.exp(-(X @ w + b))", "np.exp(-(X @ w))"),
    (
        "gradient",
        "Correct in every case: dL/dw. dL/db is 2 times",
        "(y - f).sum()",
        "2 * (y - f).sum()",
    ),
    ("gradient", "times 1 / (images)", "(y - f).sum()", "(y - f).mean()"),
    ("log_likelihood", "off by +3", "z)).sum()", "z)).sum() + 3"),
    ("log_likelihood", "never changes with y", "(y * z", "(0.3 * z"),
    ("logpobs", "pi is rounded", "np.pi", "3.14"),
    ("logpobs", "(a / 2) * v", "** 2 / v", "** 2 * v"),
    (
        "logpobs",
        "real images",
        "(np.log(2 * np.pi * v) +",
        "(np.log(np.prod(2 * np.pi * v)) / len(v) +",
    ),
    ("learnGauss", "real images", "v == 0", "np.isclose(v, 0)"),
    ("learnGauss", "raised to a floor", "np.where(v == 0, 1, v)", "np.maximum(v, 1e-2)"),
    ("learnGauss", "variances only", "append((m,", "append((np.where(m == 0, 1, m),"),
    ("one_against_all", "Pass tol = 0", "max_iter, 0)", "max_iter, 1e-4)"),
    ("one_against_all", "last class's b", "np.array([b for w, b in models])", "models[-1][1]"),
    (
        "one_against_all",
        "taken to be 0..K-1",
        "for c in np.unique(Y):\n        models",
        "for c in range(len(set(Y))):\n        models",
    ),
    ("generate", "like rng.random", "rng.normal(", "rng.random("),
    ("generate", "not reflected", "np.clip(m +", "np.clip(abs(m +", "len(m))),", "len(m)))),"),
    ("generate", "Another rng", "rng.normal(", "np.random.default_rng(0).normal("),
    ("one_against_all", "not made binary", "1.0 * (Y == c)", "Y"),
    (
        "one_against_all",
        "Gaussian model's",
        "np.array([w for w, b in models])",
        "learnGauss(X, Y)[:, 0]",
    ),
    ("one_against_all", "ragged", MODELS, "return np.array(models)"),
    ("one_against_all", "ragged", MODELS, "return np.array(models, dtype=object)"),
    (
        "one_against_all",
        "own class's images only",
        "X, 1.0 * (Y == c)",
        "X[Y == c], np.ones(sum(Y == c))",
    ),
    ("reject", "Ambiguous images are kept", " | (top - second < min_gap)", ""),
    (
        "reject",
        "data sets stay whole",
        "return (top <= min_top) | (top - second < min_gap)",
        "return probabilities[:, (top > min_top) & (top - second >= min_gap)]",
    ),
    ("generate", "vary together", "size=(count, len(m))", "size=(count, 1)"),
    (
        "generate",
        "substitute variance 1",
        MOMENTS,
        "m, v = learnGauss(X, Y)[np.unique(Y) == label][0]",
    ),
    ("generate", "used as the standard deviation", "np.sqrt(v) * rng", "v * rng"),
    ("generate", "Clip", "X.min(), X.max()", "0, 2"),
    (
        "generate",
        "over all classes",
        "X.min(), X.max()",
        "X[Y == label].min(), X[Y == label].max()",
    ),
    ("generate", "divided by n - 1", "label].var(axis=0)", "label].var(axis=0, ddof=1)"),
    ("learnGauss", "Small variances become 1", "v == 0", "v < 1e-5"),
    ("generate", "Clip", "X.min(), X.max()", "-9, 9"),
]


def check_all_tasks(code, seeds=(0,)):
    with Checker(LAB, read_source("tme8.py", code.encode()), seeds) as checker:
        return [result for result in checker.results() if not result.task.step_of]


@pytest.mark.parametrize("code", [VECTORISED, LOOPS], ids=["vectorised", "loops"])
@pytest.mark.slow
def test_correct_answers_pass(code):
    assert [r.details for r in check_all_tasks(code, range(8)) if not r.passed] == []


@pytest.mark.parametrize("mistake", MISTAKES, ids=[f"{m[0]}: {m[1]}" for m in MISTAKES])
def test_each_mistake_gets_its_hint(mistake):
    task, hint, *changes = mistake
    result = check_answer(LAB, replace_all(VECTORISED, *changes), task, seconds=2)
    assert result.status == ("edge case" if is_edge_case(mistake) else "wrong")
    assert hint in collapse_whitespace(result.details)


def is_edge_case(mistake):
    return mistake[1] in ("guard against log 0", "exp overflows", "taken to be 0..K-1") or (
        mistake[-1] == "0, 2"
    )


@pytest.mark.parametrize(
    ("task", "changes"),
    [
        ("ascend", (UPDATE, "w += step * dw; b += step * db")),
        ("reject", ("top - second < min_gap", "top - second <= min_gap")),
        ("reject", ("top <= min_top", "top < min_top")),
        ("log_likelihood", ("z = X @ w + b", "z = np.clip(X @ w + b, -30, 30)")),
    ],
)
def test_where_the_lab_leaves_a_choice_each_is_accepted(task, changes):
    assert check_answer(LAB, replace_all(VECTORISED, *changes), task, seeds=range(3)).passed


def test_in_place_update_of_shared_weights_fails_the_caller():
    shared = ("    models = []", "    models, start = [], np.zeros(X.shape[1])")
    code = replace_all(
        VECTORISED,
        UPDATE,
        "w += step * dw; b += step * db",
        "np.zeros(X.shape[1])",
        "start",
        *shared,
    )
    assert [r.task.name for r in check_all_tasks(code) if not r.passed] == ["one_against_all"]


def test_an_edge_is_named_and_the_entry_that_differs_is_shown():
    result = check_answer(LAB, replace_all(VECTORISED, "X.min(), X.max()", "0, None"), "generate")
    assert result.status == "edge case" and "past X.max()" in result.reason
    result = check_answer(LAB, replace_all(VECTORISED, "v == 0", "np.isclose(v, 0)"), "learnGauss")
    assert "first difference = at [" in collapse_whitespace(result.details)


def test_error_in_a_reference_function_shows_the_student_line():
    code = replace_all(
        VECTORISED, "dw, db = gradient(X, y, w, b)", "dw, db = gradient(X, y, None, b)"
    )
    code = replace_all(code, GRADIENT, "raise NotImplementedError")
    assert "code = dw, db = gradient(X, y, None, b)" in collapse_whitespace(
        check_answer(LAB, code, "ascend").details
    )


def test_earlier_functions_may_have_other_parameters():
    code = replace_all(
        VECTORISED, "max_iter, tol):", "max_iter, tol=0):", "max_iter, 0)", "max_iter)"
    )
    assert check_answer(LAB, code, "one_against_all").passed


def test_incorrect_task_does_not_fail_later_tasks():
    code = replace_all(VECTORISED, GUARDED, "return None", GRADIENT, "raise NotImplementedError")
    assert [r.task.name for r in check_all_tasks(code) if not r.passed] == [
        "log_likelihood",
        "gradient",
    ]


@pytest.mark.parametrize(
    "code",
    [
        "from tp_tme8 import learnGauss",
        "def learnGauss(X, Y):\n    import tp_tme8.gaussian as g\n    return g.learnGauss(X, Y)",
        "from tp_tme8.reference import learnGauss",
    ],
)
def test_calling_the_package_solution_fails(code):
    assert "calls the package" in check_answer(LAB, code, "learnGauss").reason
