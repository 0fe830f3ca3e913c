"""Detect solutions in a copy of the packages, by their source text and by their behaviour."""

import inspect
import json
import pickle
import tempfile
from pathlib import Path

import tp_ranking.reference
import tp_tme8.reference
from tests.helpers import run_python
from tp_common.logistic import likelihood, optimizer, solver
from tp_ranking import SRanking
from tp_ranking.engine import binned_hinge, ground_truth, inference, most_violating, pair_gain
from tp_ranking.engine.preprocessing import design_matrix
from tp_ranking.exercise.checks.outputs import get_labels
from tp_ranking.exercise.key import KEYS as RANKING_KEYS
from tp_tme8 import gaussian, rejection
from tp_tme8.ascent import numpy_backend
from tp_tme8.exercise.key import KEYS as USPS_KEYS

SOLUTIONS = [
    *(SRanking, tp_ranking.reference, ground_truth, inference, pair_gain, design_matrix),
    *(most_violating, binned_hinge, optimizer),
    *(tp_tme8.reference, gaussian, rejection, numpy_backend, likelihood, solver),
]

# Calls each function of each module on each task's inputs, and prints those that solve one.
_PROBE = """
import importlib, inspect, json, pathlib, pickle, sys
import numpy as np

def flatten(value):
    parts = value if isinstance(value, tuple) else [value]
    return np.sort(np.concatenate([np.ravel(part) for part in parts]).astype(float))

root, found = pathlib.Path(sys.argv[1]), []
sys.path.insert(0, str(root))
cases = pickle.loads(pathlib.Path("cases.pickle").read_bytes())
for path in root.glob("tp_*/**/[!_]*.py"):
    if "\\nimport keras" in (text := path.read_text("utf-8")) or "\\nfrom keras" in text:
        continue
    try:
        module = importlib.import_module(".".join(path.relative_to(root).with_suffix("").parts))
    except ImportError:
        continue
    assert module.__file__ == str(path)
    for name, function in inspect.getmembers(module, inspect.isfunction):
        for task, arguments, expected in cases * (function.__module__ == module.__name__):
            try:
                actual = function(*pickle.loads(arguments))
                if task == "lai" and list(actual) != expected[0].tolist():
                    continue
                np.testing.assert_allclose(flatten(actual), flatten(expected), strict=True)
            except BaseException:
                continue
            found.append([f"{module.__name__}.{name}", task])
pathlib.Path("found.json").write_text(json.dumps(found))
"""


def find_solution_sources(root):
    """Return the name of each of `SOLUTIONS` whose source text is in a file under `root`."""
    text = "".join(path.read_text("utf-8") for path in root.glob("tp_*/**/*.py"))
    return [solution.__name__ for solution in SOLUTIONS if inspect.getsource(solution) in text]


def find_solving_functions(root):
    """Return a [function, task] pair for each function under `root` that solves a task's case."""
    cases = []
    for task, key in (RANKING_KEYS | USPS_KEYS).items():
        all_cases = key.get_cases(0)
        case = next((case for case in all_cases if case.has_real_images), all_cases[-1])
        arguments, expected = tuple(case.inputs.values()), tuple(case.expected.values())
        if task == "psi":
            arguments = case.inputs["X"], get_labels(case.inputs), case.inputs["order"]
        elif task == "lai":
            arguments = case.inputs["X"] @ case.inputs["w"], get_labels(case.inputs)
            expected = expected[:1]
        cases.append((task, pickle.dumps(arguments), expected))
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "cases.pickle").write_bytes(pickle.dumps(cases))
        process = run_python("-c", _PROBE, root, cwd=directory)
        assert process.returncode == 0, process.stderr
        return json.loads(Path(directory, "found.json").read_text())
