"""The files that a run leaves, after success, failure or an interrupt."""

import errno
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.helpers import run_and_read_results, run_main, run_python
from tp_common.atomic_write import create_unique_directory, write_files
from tp_ranking.run import main

FAST_OPTIONS = ("--backend", "numpy", "--epochs", "2")


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.mark.parametrize(
    ("error", "code", "message"),
    [
        (OSError(errno.ENOSPC, "No space left"), 2, "No space left"),
        (KeyboardInterrupt(), 130, "Interrupted"),
    ],
)
def test_write_error_keeps_the_previous_result(
    small_data, tmp_path, monkeypatch, capsys, error, code, message
):
    out, write = tmp_path / "out", Path.write_bytes
    run_and_read_results(main, out, "--data", small_data, *FAST_OPTIONS)
    before = read_directory(out)

    def write_partially_then_raise(path, content):
        write(path, content[:9] if path.name == "3" else content)
        if path.name == "3":
            raise error

    monkeypatch.setattr(Path, "write_bytes", write_partially_then_raise)
    assert run_main(main, "--out", out, "--data", small_data, "--class", 2, *FAST_OPTIONS) == code
    assert read_directory(out) == before and message in capsys.readouterr().err


def test_foreign_files_are_not_modified(small_data, tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("mine")
    run_and_read_results(main, tmp_path, "--data", small_data, *FAST_OPTIONS)
    assert (tmp_path / "notes.txt").read_text() == "mine"
    (tmp_path / "report.html").write_text("my own report")
    assert run_main(main, "--out", tmp_path, "--data", small_data, *FAST_OPTIONS) == 2
    assert (tmp_path / "report.html").read_text() == "my own report"


def test_an_unwritable_directory_is_refused_before_the_work(small_data, capsys):
    assert run_main(main, "--out", small_data / "inside a file") == 2
    printed = capsys.readouterr()
    assert "cannot write" in printed.err and not printed.out


def test_concurrent_writers_do_not_mix_files(tmp_path):
    def write(n):
        write_files(tmp_path / "out", {f"{i}.txt": str(n).encode() for i in range(30)})
        return create_unique_directory(tmp_path, "run")

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(write, range(8)))) == 8
    assert len(set(read_directory(tmp_path / "out").values())) == 1


def test_special_file_names_on_an_ascii_terminal(small_data, tmp_path):
    data, out = small_data.rename(tmp_path / "é & $x$ 数.npz"), tmp_path / "mes résultats 数"
    run = run_python(
        "-m",
        "tp_ranking.run",
        "--data",
        data,
        "--out",
        out,
        *FAST_OPTIONS,
        PYTHONIOENCODING="ascii",
    )
    assert run.returncode == 0 and "Warning" not in run.stderr
    assert json.loads((out / "results.json").read_text())["data"]["name"] == data.name
    assert "é &amp; $x$ 数" in (out / "report.html").read_text(encoding="utf-8")


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send Ctrl-C to one process")
def test_ctrl_c_shows_no_traceback(tmp_path):
    command = [sys.executable, "-m", "tp_ranking.run", "--backend", "numpy", "--epochs", "999999"]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        assert any(line.startswith("Structured") for line in run.stderr)
        run.send_signal(signal.SIGINT)
        assert run.stderr.read().strip() == "Interrupted."
    assert run.returncode == 130 and not list(tmp_path.iterdir())


def test_ctrl_c_that_a_library_turns_into_another_error():
    code = """import signal, tp_common.cli
def load():
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        raise ImportError("initialisation failed")
signal.signal(signal.SIGINT, signal.default_int_handler)
tp_common.cli.run_and_exit(load)"""
    run = run_python("-c", code)
    assert (run.returncode, run.stderr.strip()) == (130, "Interrupted.")


def test_user_image_is_never_replaced(small_data, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    (out / "pr_test.png").write_bytes(b"mine")
    for seed in (0, 1):
        run_and_read_results(main, out, "--data", small_data, "--seed", seed, *FAST_OPTIONS)
    assert (out / "pr_test.png").read_bytes() == b"mine"
    assert [path.name for path in out.glob("*-*.png")] == ["pr_test-2.png"]


def test_failed_rename_rolls_back_all_files(tmp_path, monkeypatch):
    write_files(tmp_path, {"a": b"old", "c": b"old"})
    rename = Path.replace

    def locked(path, target):
        if "c" in (path.name, target.name):
            raise PermissionError(errno.EACCES, "in use")
        return rename(path, target)

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(ValueError, match="in use"):
        write_files(tmp_path, dict.fromkeys("abc", b"new"))
    assert read_directory(tmp_path) == {"a": b"old", "c": b"old"}


def test_lock_files_do_not_accumulate(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    for name in "abc":
        write_files(tmp_path / name, {"file": b""})
    assert len(list(tmp_path.glob("*.lock"))) <= 1


def test_corrupt_compilation_cache_is_rebuilt(tmp_path):
    code = "import tp_ranking.metrics as m; print(m.mean_average_precision([0, 1], [1, 0]))"
    assert run_python("-c", code, NUMBA_CACHE_DIR=str(tmp_path)).stdout == "0.5\n"
    for file in tmp_path.rglob("*.nb?"):
        file.write_bytes(b"")
    assert run_python("-c", code, NUMBA_CACHE_DIR=str(tmp_path)).stdout == "0.5\n"
    assert all(file.stat().st_size for file in tmp_path.rglob("*.nbi"))


DROPS_CTRL_C = """
import signal, time
from tp_common.cli import run_and_exit

class Finalised:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def command():
    Finalised()
    for _ in range(500):
        time.sleep(0.01)

signal.signal(signal.SIGINT, signal.default_int_handler)
run_and_exit(command)
"""


def test_a_ctrl_c_during_a_finaliser_is_not_lost():
    run = run_python("-c", DROPS_CTRL_C)
    assert (run.returncode, run.stderr.strip()) == (130, "Interrupted.")


CTRL_C_WHILE_LOADING = """
import signal
from concurrent.futures import ThreadPoolExecutor
import numpy as np
from numba.core.caching import FunctionCache
from tp_ranking.engine.vectors import dot

assert ThreadPoolExecutor().submit(dot, np.ones(2, "f4"), np.ones(2, "f4")).result() == 2
FunctionCache.load_overload = lambda *arguments: signal.raise_signal(signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    dot(np.ones(2), np.ones(2))
except KeyboardInterrupt:
    print(len(dot.signatures), signal.getsignal(signal.SIGINT) is signal.default_int_handler)
"""


def test_ctrl_c_is_deferred_while_numba_loads():
    assert run_python("-c", CTRL_C_WHILE_LOADING).stdout == "2 True\n"


def test_the_compiled_loops_also_run_as_plain_python():
    code = "import tp_ranking.metrics as m; print(m.mean_average_precision([0, 1], [2, 1]))"
    assert run_python("-c", code, NUMBA_DISABLE_JIT="1").stdout == "0.5\n"
