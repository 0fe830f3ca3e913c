"""Whole commands, against `python -c "import keras"`"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.measure import Row, build_cost_row, measure_times

COMMANDS = (
    "tp_ranking.run",
    "tp_ranking.run --backend numpy",
    "tp_ranking.run --help",
    "tp_ranking.run --class 11",
    "tp_ranking.run --backend numpy --class all",
    "tp_ranking.run --backend numpy --train-size all",
    "tp_tme8.run",
    "tp_tme8.run --backend numpy",
)


FIT_SCRIPT = """import numpy as np
from {module} import {estimator}
X = np.random.default_rng(0).normal(size=(2000, 20))
{estimator}().fit(X, X[:, 0] + X[::-1, 1] > 1)"""


def run_python(*arguments: str, cwd: str | Path, status: int = 0, **env: str) -> None:
    """Run Python in a new process, and make sure that it ends as expected."""
    command = [sys.executable, *arguments]
    run = subprocess.run(command, cwd=cwd, env=os.environ | env, capture_output=True, text=True)
    if run.returncode != status:
        raise RuntimeError(run.stdout + run.stderr)


def create_import_command(directory: str | Path) -> Callable[[], None]:
    return partial(run_python, "-c", "import keras", cwd=directory)


def measure_rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as directory:

        def run_with_empty_cache() -> None:
            run_python(
                "-m",
                "tp_ranking.run",
                cwd=directory,
                NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=directory),
            )

        runs = [
            partial(run_python, "-m", *line.split(), cwd=directory, status=2 * line.endswith("11"))
            for line in COMMANDS
        ]
        baseline, first, *times = measure_times(
            create_import_command(directory),
            run_with_empty_cache,
            *runs,
            round_count=3,
            warm_up=False,
        )
    for line, seconds in zip(COMMANDS, times, strict=True):
        yield build_cost_row(f"`{line}`", seconds, baseline)
    yield build_cost_row("`tp_ranking.run`, first ever, while numba compiles", first, baseline)
    yield measure_first_fit()


def measure_first_fit() -> Row:
    own_script = FIT_SCRIPT.format(module="tp_ranking", estimator="APRanker")
    baseline_script = FIT_SCRIPT.format(
        module="sklearn.linear_model", estimator="LogisticRegression"
    )
    with tempfile.TemporaryDirectory() as directory:
        times = measure_times(
            lambda: run_python(
                "-c", own_script, cwd=directory, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=directory)
            ),
            partial(run_python, "-c", baseline_script, cwd=directory),
            round_count=3,
            warm_up=False,
        )
    return build_cost_row("A script's first ever `APRanker` fit / the baseline's script", *times)
