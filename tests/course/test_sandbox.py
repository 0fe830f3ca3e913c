"""What a submission can access, in the sandbox and on Gradescope."""

import json
import re
import socket
import sys
import zipfile

import pytest

from tests.course.helpers import get_scores, grade_and_read_rows, run_grade, write_file
from tests.course.leaks import find_solution_sources, find_solving_functions
from tests.helpers import ROOT, replace_all, run_main
from tests.ranking.answers import CORRECT, PSI, build_answer
from tests.tme8.answers import VECTORISED
from tp_course import cli
from tp_course.grading.sandbox import diagnostics
from tp_course.grading.sandbox.worker_bundle import write_worker_bundle
from tp_ranking.exercise import LAB
from tp_tme8.exercise import LAB as USPS_LAB

CORRECT_CODE = CORRECT["fast"]


def test_the_usps_lab_and_gradescope(directory, confined):
    write_file(directory / "tme8.py", replace_all(VECTORISED, "np.sqrt(v)", "v"))
    path = directory.parent / "results.json"
    assert get_scores(grade_and_read_rows(directory, "--gradescope", path, package="tp_tme8")) == {
        "class": 7 / 8
    }
    results = json.loads(path.read_text())
    assert results["score"] == sum(test["score"] for test in results["tests"]) == 17.5
    assert [test["name"] for test in results["tests"] if test["status"] == "failed"] == ["generate"]


def test_submission_cannot_access_files_network_or_environment(directory, confined, monkeypatch):
    monkeypatch.setenv("TEACHER_TOKEN", "secret")
    write_file(directory / "other.py", CORRECT_CODE)
    with socket.create_server(("127.0.0.1", 0), backlog=999) as server:
        attempts = {
            "neighbour": f"open({str(directory / 'other.py')!r})",
            "solution": f"open({str(ROOT / 'tp_ranking/sranking.py')!r})",
            "writing": f"open({str(directory.parent / 'left behind')!r}, 'w')",
            "network": f"import socket; socket.create_connection({server.getsockname()}, 1)",
        }
        for name, attempt in {
            **attempts,
            "variable": "import os; os.environ['TEACHER_TOKEN']",
        }.items():
            write_file(
                directory / f"{name}.py", build_answer(psi=f"        {attempt}" + PSI["alpha"])
            )
        expected = {"other": 1, "variable": 0.5}
        assert get_scores(grade_and_read_rows(directory)) == expected | dict.fromkeys(attempts, 0.5)
        assert not (directory.parent / "left behind").exists()
        assert get_scores(grade_and_read_rows(directory, "--trusted")) == expected | dict.fromkeys(
            attempts, 1
        )


@pytest.mark.slow
def test_resource_limits_and_forged_replies_fail_one_task(directory, confined):
    attempts = {
        "loop": "while True: pass",
        "memory": "np.ones(2**28)",
        "disk": "open('big', 'wb').write(bytes(2**27))",
        "exit": "import os; os._exit(0)",
        "forged": 'import os; os.write(4, b\'{"value": 1, "printed": "passed"}\\n\'); os._exit(0)',
    }
    for name, attempt in attempts.items():
        write_file(directory / f"{name}.py", build_answer(psi=f"        {attempt}" + PSI["alpha"]))
    rows = grade_and_read_rows(directory, "--timeout", 3, "--memory", 1024)
    assert {(row["psi"], row["lai"]) for row in rows.values()} == {("0", "1")}


@pytest.mark.slow
def test_limits_cover_all_the_processes_of_a_submission(directory, confined):
    prefix = "import os, time\n        "
    attempts = {
        "memory": "[os.fork() or (np.ones(2**25), time.sleep(9)) for _ in range(5)]; time.sleep(9)",
        "processes": "[os.fork() or time.sleep(9) for _ in range(99)]",
        "sleep": "while True: time.sleep(0.001)",
    }
    for name, attempt in attempts.items():
        write_file(directory / f"{name}.py", build_answer(psi=f"        {prefix}{attempt}"))
    rows = grade_and_read_rows(directory, "--timeout", 4, "--memory", 700)
    assert "700 MiB" in rows["memory"]["psi_reason"] and "time limit" in rows["sleep"]["psi_reason"]
    assert re.search("BlockingIOError|64 processes", rows["processes"]["psi_reason"])


def test_missing_bubblewrap_requires_trusted(directory, monkeypatch, capsys):
    write_file(directory / "a.py", CORRECT_CODE)
    monkeypatch.setenv("PATH", str(directory))
    assert run_grade(directory) == 2 and "--trusted" in capsys.readouterr().err
    assert not (directory.parent / "grades.csv").exists()


def test_data_loaders_work_in_the_sandbox(directory, confined, usps):
    sizes = "import tp_tme8, tp_ranking\nTWO = tp_tme8.load_usps()[0].max()\n"
    sizes += "ONE = tp_ranking.load_mnist()[0].max()\n"
    write_file(
        directory / "a.py", sizes + replace_all(VECTORISED, "2 * np.pi", "ONE * TWO * np.pi")
    )
    assert get_scores(grade_and_read_rows(directory, package="tp_tme8")) == {"a": 1}


@pytest.mark.parametrize("lab", [LAB, USPS_LAB], ids=["ranking", "tme8"])
def test_worker_bundle_holds_no_solution(lab, tmp_path):
    write_worker_bundle(lab, tmp_path)
    assert (tmp_path / lab.package / "exercise/calls.py").exists()
    assert find_solution_sources(tmp_path) == find_solving_functions(tmp_path) == []


@pytest.mark.parametrize(
    ("file", "content", "fix"),
    [
        ("proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1", "AppArmor"),
        ("proc/sys/user/max_user_namespaces", "0", "max_user_namespaces"),
        (".dockerenv", "", "container"),
    ],
)
def test_sandbox_failure_names_the_system_specific_fix(tmp_path, file, content, fix):
    write_file(tmp_path / file, content)
    assert fix in diagnostics.explain_bubblewrap_failure(
        "setting up uid map: Permission denied", tmp_path
    )


@pytest.mark.parametrize(("system", "fix"), [("win32", "WSL 2"), ("darwin", "virtual machine")])
def test_windows_and_macos_are_told_how_to_grade_safely(monkeypatch, system, fix):
    monkeypatch.setattr(sys, "platform", system)
    assert fix in diagnostics.explain_missing_bubblewrap()


def test_the_autograder_is_complete(tmp_path):
    arguments = ("gradescope", tmp_path, "--lang", "fr")
    assert run_main(lambda argv: cli.main("tp_tme8", argv), *arguments) == 0
    with zipfile.ZipFile(tmp_path / "autograder.zip") as archive:
        for script in ("setup.sh", "run_autograder"):
            assert archive.read(script).startswith(b"#!/usr/bin/env bash\n")
        assert {"scheme.toml", "tp_tme8/reference.py"} <= set(archive.namelist())
        assert b"numpy" in archive.read("requirements.txt")
        assert b"tensorflow" in archive.read("requirements.txt")


def test_gradescope_gets_the_points_of_the_scheme(directory):
    write_file(directory / "tme8.py", replace_all(VECTORISED, "X.min(), X.max()", "0, None"))
    write_file(directory.parent / "scheme.toml", "total = 40")
    path = directory.parent / "results.json"
    options = ("--gradescope", path, "--scheme", directory.parent / "scheme.toml", "--trusted")
    grade_and_read_rows(directory, *options, package="tp_tme8")
    results = json.loads(path.read_text())
    assert results["score"] == sum(test["score"] for test in results["tests"]) == 37.5
    assert {test["max_score"] for test in results["tests"]} == {5}
