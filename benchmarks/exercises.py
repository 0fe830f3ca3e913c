"""The exercises"""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.commands import create_import_command, run_python
from benchmarks.measure import Row, build_cost_row, measure_times
from tests.course.helpers import set_entry
from tests.ranking.answers import CORRECT
from tests.tme8.answers import VECTORISED

ANSWERS = {
    "ranking, plain loops": ("ranking", CORRECT["loops"]),
    "ranking, with the bonus": ("ranking", CORRECT["fast"]),
    "USPS": ("tme8", VECTORISED),
}


def time_grading(stem: str, code: str, submission_count: int, directory: Path) -> float:
    (directory / str(submission_count)).mkdir()
    for i in range(submission_count):
        (directory / f"{submission_count}/{i}.py").write_text(f"{code}\n# {i}", encoding="utf-8")
    (directory / "scheme.toml").write_text("questions = 5")
    arguments = ["grade", str(submission_count), "--out", f"{submission_count}.csv"]
    arguments += ["--scheme", "scheme.toml"]
    command = partial(run_python, "-m", f"tp_{stem}.exercise", *arguments, cwd=directory)
    return measure_times(command, round_count=1, warm_up=False)[0]


def measure_answer(name: str, stem: str, code: str, directory: Path) -> Iterator[Row]:
    run_python("-m", f"tp_{stem}.exercise", "start", "lab", cwd=directory)
    (directory / f"lab/{stem}.py").write_text(code, encoding="utf-8")
    check, baseline = measure_times(
        partial(run_python, "-m", "pytest", cwd=directory / "lab"),
        create_import_command(directory),
        round_count=3,
    )
    yield build_cost_row(f"`pytest` / `import keras`, {name}", check, baseline)
    if name == "USPS":
        for arguments in (("hint", "gradient"), ("debug", "gradient"), ("submit",)):
            command = partial(
                run_python, "-m", "tp_tme8.exercise", *arguments, cwd=directory / "lab"
            )
            (seconds,) = measure_times(command, round_count=3, warm_up=False)
            yield build_cost_row(f"`{arguments[0]}` / one `pytest`, {name}", seconds, check)
    hundred = time_grading(stem, code, 100, directory)
    yield build_cost_row(f"Grading 100, confined / one `pytest`, {name}", hundred, check)
    if name == "USPS":
        apply_entries = partial(
            run_python, "-m", "tp_tme8.exercise", "grade", "--out", "100.csv", cwd=directory
        )
        set_entry(directory / "100_teacher.xlsx", "Question 1", "7", "points", 1)
        (seconds,) = measure_times(apply_entries, round_count=1, warm_up=False)
        yield build_cost_row("Applying the entries / grading 100, USPS", seconds, hundred)


def measure_rows() -> Iterator[Row]:
    for name, (stem, code) in ANSWERS.items():
        with tempfile.TemporaryDirectory() as directory:
            yield from measure_answer(name, stem, code, Path(directory))
