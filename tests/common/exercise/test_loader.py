"""A correct answer passes whatever other code surrounds it, and however it was saved."""

import ast

import pytest

from tests.helpers import build_notebook, check_answer, collapse_whitespace, replace_all
from tests.ranking.answers import CORRECT
from tests.tme8.answers import VECTORISED
from tp_common.exercise.checker import Checker
from tp_common.exercise.source import read_source
from tp_common.exercise.spec import Limits
from tp_common.exercise.worker.loader.parsing import parse_statements
from tp_common.exercise.worker.loader.slicing import Step, select_required_steps
from tp_course import lesson
from tp_ranking.exercise import LAB as RANKING
from tp_tme8.exercise import LAB

USES_HALF = replace_all(VECTORISED, "-0.5 *", "-HALF *")
INFINITE_LOOP = "sum(iter(lambda: 1, 0))"


def run_slice(code):
    """Return the namespace that the kept steps build, and their text."""
    steps = [Step("cell", statement) for statement in parse_statements("cell", code, [])]
    required = [step.statement for step in select_required_steps(steps, {"f"})[0]]
    text, namespace = "\n".join(map(ast.unparse, required)), {}
    exec(text, namespace)
    return namespace, text


@pytest.mark.parametrize(
    "code",
    [
        "T = 1\nT += 1",
        "T = 0\nfor i in range(2):\n    T += 1\n    NEVER()",
        "T = 0\nwhile True:\n    T += 1\n    if T == 2:\n        break",
        "T, i = 0, 0\nwhile i < 2:\n    T += 1\n    i += 1",
        "T = a = 0\nfor i in range(3):\n    T = a\n    a = a + 1",
        "if 1 > 2:\n    T = 0\nelse:\n    T = 2\n    NEVER()",
        "try:\n    import no_such_module\n    T = 0\nexcept ImportError:\n    T = 2",
        "try:\n    import NEVER\n    T = 2\nexcept ImportError:\n    pass",
        "d = {}\nd.update(a=2)\nT = d['a']",
        "d = []\nalias = d\nalias.append(2)\nT = d[0]",
        "d = [[], []]\nfor row in d:\n    row.append(1)\nT = len(sum(d, []))",
        "d = []\ndef fill(x):\n    x.append(2)\nfill(d)\nT = d[0]",
        "def setup():\n    global T\n    T = 2\nsetup()",
        "d = {}\ndef register(g):\n    d['g'] = g\n@register\ndef h():\n    return 2\nT = d['g']()",
        "class C: pass\nsetattr(C, 'v', 2)\nT = C.v",
        "class C:\n    @classmethod\n    def load(cls):\n        cls.v = 2\nC.load()\nT = C.v",
        "import numpy as np\nd = np.zeros((2, 2))\nnp.fill_diagonal(d, 1)\nT = d.sum()",
        "two = 2\nexec('T = two')",
        "globals()['T'] = 2",
        "[(T := i) for i in range(3)]",
        "from math import *\nT = floor(2.5)",
        "import math, NEVER\nT = math.floor(2.5)",
        "T = math.floor(2.5)\nimport math",
        "if __name__ == 'builtins':\n    T = 2\n    NEVER()",
        "T = 2\nif __name__ == '__main__':\n    T = NEVER()",
        "a = NEVER\na = 2\nT = a\na = NEVER()",
        "T = 2\nresult = NEVER(f, T)\nfor _ in NEVER():\n    f()\nprint(T, input())",
        "import numpy as np\nT = np.int8(2)\nX = np.loadtxt(NEVER)\nnp.save(NEVER, X)",
        "T = 0\nfor i in range(2):\n    T += 1\nfor i in NEVER():\n    print(i)",
        "d = [2]\nT = d[0]\ndef show(x):\n    NEVER(len(x))\nshow(d)",
        "T = int(2.5)\nlabels = NEVER.astype(int)\nNEVER(labels, dtype=int)",
        "def train():\n    NEVER.astype(int)\nr = train()\nT = int(2.5)",
        "list = []\nlist.append(2)\nT = list[0]",
        "def fill(input):\n    input.append(2)\nd = []\nfill(d)\nT = d[0]",
        "import numpy as np\ndef train():\n    np.random.seed(NEVER)\ntrain()\nT = np.int8(2)",
        "import numpy as np\nr = np.add(np.setdiff1d(NEVER, 1), 1)\nT = np.int8(2)",
        "import random\nrandom.seed(1)\nT = random.randrange(10**9) - 144272507",
        "%time T = 2",
        "%%time\nT = 2\nNEVER()",
        "get_ipython().run_cell_magic('capture', '', 'T = 2\\n')",
        "# Commented out IPython magic to ensure Python compatibility.\n# %%time\n# T = 2\n",
    ],
)
def test_slice_keeps_exactly_the_required_statements(code):
    namespace, text = run_slice(
        f"{code}\ndef f():\n    return T"
        if "%%" not in code[:2]
        else f"{code}\ndef f():\n    return T\n"
    )
    assert namespace["f"]() == 2 and "NEVER" not in text


def find_failures(content, name="tme8.py", lab=LAB, seconds=10):
    content = content.encode() if isinstance(content, str) else content
    with Checker(lab, read_source(name, content), limits=Limits(seconds)) as checker:
        results = [checker.check_task(task) for task in lab.tasks if task.is_used_by_run]
    return {
        result.task.name: collapse_whitespace(result.details)
        for result in results
        if not result.passed
    }


EXPERIMENTS = [
    "from tp_tme8 import load_usps, learnGauss as theirs\nX, Y, XT, YT = load_usps()\ntheirs(X, Y)",
    "X = np.loadtxt('C:/Users/me/usps.txt')",
    "import seaborn as sns, google.colab\n%matplotlib inline\n!pip install a \\\n  b",
    "get_ipython().run_line_magic('matplotlib', 'inline')",
    "np.argsort?\nfiles = !ls\nt = %timeit -o f()\npip install seaborn",
    f"step = float(input())\nw = {INFINITE_LOOP}\nraise SystemExit",
    'print "Python 2"',
    "X = np.ones((3, 2))\nreject = reject(X, 0.5, 0.1)",
]


@pytest.mark.parametrize("form", ["script", "notebook"])
def test_experiments_between_functions_are_skipped(form):
    functions = VECTORISED.split("\n\n")
    cells = [cell for pair in zip(functions, ["", *EXPERIMENTS], strict=True) for cell in pair]
    if form == "script":
        assert not find_failures("\n".join(cells))
    else:
        assert not find_failures(build_notebook(*cells), "tme8.ipynb")


@pytest.mark.parametrize(
    "cells",
    [
        ["".join(f" {line}\n" for line in VECTORISED.splitlines())],
        ["%pylab inline", replace_all(VECTORISED, "import numpy as np", "")],
        [
            replace_all(USES_HALF, "import numpy as np", "HALF = np.float64(0.5)"),
            "import numpy as np",
        ],
        ["HALF = 1", USES_HALF, "HALF /= 2"],
        [VECTORISED, "%%script false\ndef gradient(X, y, w, b):\n    return 0, 0"],
        [VECTORISED, LAB.template],
        [replace_all(VECTORISED, "learnGauss(X,", "learnGauss(X: pd.DataFrame,")],
        ["HALF = 0.5", "HALF = float(input())", USES_HALF],
    ],
    ids=range(8),
)
def test_irregular_notebooks_pass(cells):
    assert not find_failures(build_notebook(*cells), "tme8.ipynb")


@pytest.mark.parametrize("statement", [INFINITE_LOOP, "__import__('os')._exit(0)"])
def test_required_statement_that_hangs_is_skipped(statement):
    assert not find_failures(f"HALF = 0.5\nHALF = {statement}\n{USES_HALF}", seconds=2)


def test_many_hanging_statements_are_skipped():
    train = f"LOG = []\ndef train():\n    LOG.append({INFINITE_LOOP})\n" + "train()\n" * 9
    code = train + replace_all(VECTORISED, "-0.5 *", "-0.5 * (LOG is not None) *")
    with Checker(LAB, read_source("a.py", code.encode()), limits=Limits(0.5)) as checker:
        assert checker.check_task(LAB.get_task("logpobs")).passed
        assert len(checker.client.skipped_statements) == 9


@pytest.mark.parametrize(("lab", "code"), [(RANKING, CORRECT["fast"]), (LAB, VECTORISED)])
def test_using_builtins_does_not_require_lesson_experiments(lab, code):
    experiments = [cell.text for cell in lesson.iter_cells(lab) if cell.kind == "experiment"]
    uses = f"\ndef {lab.names[0]}():\n    return int, float, bool, list, abs, max, sum, np"

    def required(*cells):
        steps = [
            Step("", statement) for cell in cells for statement in parse_statements("", cell, [])
        ]
        statements = (step.statement for step in select_required_steps(steps, set(lab.names))[0])
        return set(map(ast.unparse, statements))

    assert required(code + uses, *experiments) == required(code + uses)


@pytest.mark.parametrize(
    ("first_line", "name", "encoding"),
    [
        ("", "δ", "utf-8"),
        ("", "Δ", "utf-8-sig"),
        ("# coding: latin-1", "λ", "utf-8"),
        ("", "λ", "utf-16"),
        ("", "écart", "cp1252"),
        ("# -*- coding: mac_roman -*-", "écart", "mac_roman"),
        ("# coding: shift_jis", "変数", "shift_jis"),
    ],
)
def test_encodings(first_line, name, encoding):
    text = f"{first_line}\n{name} = 0.5\n" + USES_HALF.replace("HALF", name)
    assert read_source("tme8.py", text.replace("\n", "\r\n").encode(encoding)).text == text


@pytest.mark.parametrize(
    ("task", "old", "new"),
    [
        ("reject", "(top <= min_top)", "(top <= min_top"),
        ("logpobs", "in theta])", "in theta]"),
        ("gradient", "def gradient(X, y, w, b):", "def gradient(X, y, w, b)"),
        ("gradient", "def gradient(X, y, w, b):", " def gradient(X, y, w, b):"),
        ("generate", "    return np.clip", '    """Draw.\n    return np.clip'),
    ],
)
def test_syntax_error_fails_only_its_task(task, old, new):
    ((name, details),) = find_failures(replace_all(VECTORISED, old, new)).items()
    line = VECTORISED[: VECTORISED.index(old)].count("\n") + 1
    assert name == task and f"tme8.py, line {line}" in details


def test_syntax_error_fails_only_its_method():
    code = replace_all(CORRECT["loops"], "(X[i] - X[j])", "(X[i] - X[j]")
    assert list(find_failures(code, "ranking.py", RANKING)) == ["psi"]


def test_a_missing_name_is_traced_to_the_statement_that_failed():
    failed = find_failures("import numpy as np\nHALF = np.loadtxt('half.txt')\n" + USES_HALF)
    assert list(failed) == ["logpobs"] and "half.txt not found" in failed["logpobs"]


def test_missing_method_fails_only_its_task():
    code = CORRECT["from the lab text alone"].partition("    def lai")[0]
    assert check_answer(RANKING, code, "psi").passed
    assert check_answer(RANKING, code, "lai").status == "not started"
