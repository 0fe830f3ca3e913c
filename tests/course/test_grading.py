import io
import json
import shutil
import tarfile

import pytest

from tests.course.helpers import get_scores, grade_and_read_rows, run_grade, write_file
from tests.helpers import ROOT, build_notebook, replace_all
from tests.ranking.answers import CORRECT, GROUND_TRUTH, build_answer
from tests.tme8.answers import VECTORISED
from tp_common.exercise import discovery
from tp_course.grading.csv_files import escape_cell
from tp_ranking.exercise import LAB
from tp_ranking.exercise.key import KEYS

CORRECT_CODE = CORRECT["fast"]


@pytest.mark.slow
def test_submissions_in_every_format(directory):
    with_helper = replace_all(CORRECT["loops"], "total = 0", "from tools import total")
    submissions = {
        "loose.py": CORRECT_CODE,
        "Zoé Müller_123_assignsubmission_file_/TP/ranking.py": with_helper,
        "Zoé Müller_123_assignsubmission_file_/TP/tools.py": "total = 0",
        "windows.PY": CORRECT_CODE.replace("\n", "\r\n").encode("utf-8-sig"),
        "zipped.zip": {
            "tp/ranking.py": LAB.template,
            "tp/mine.py": CORRECT_CODE,
            "__MACOSX/._mine.py": "?",
        },
        "inner/upload.zip": {"../../escaped.py": CORRECT_CODE},
        "book.ipynb": build_notebook(
            "!pip list\n%matplotlib inline",
            "data = load()",
            "%time 1\n" + replace_all(CORRECT_CODE, "// 2", "// (2\n%len('abc'))"),
            "train()",
        ),
        "half.py": build_answer(psi="        return X[0]"),
        "stubs.py": LAB.template,
        "essay.pdf": "%PDF",
        "cut.zip": "PK\x03\x04",
        "cut book.ipynb": "{",
        "two/a.py": CORRECT_CODE,
        "two/b.py": CORRECT["loops"],
        "twin.py": CORRECT_CODE,
        "twin.zip": {},
        "=1+1.py": "",
        ".DS_Store": "",
    }
    for name, content in submissions.items():
        write_file(directory / name, content)
    before = sorted(directory.rglob("*"))
    rows = grade_and_read_rows(directory, "--trusted")
    full = [
        "loose",
        "Zoé Müller_123_assignsubmission_file_",
        "windows",
        "zipped",
        "inner",
        "book",
        "twin.py",
        "two",
    ]
    zero = ["stubs", "essay", "cut", "cut book", "twin.zip", "'=1+1"]
    assert get_scores(rows) == dict.fromkeys(full, 1) | dict.fromkeys(zero, 0) | {"half": 0.5}
    reasons = {"stubs": "not started", "essay": "no .py", "cut": "corrupt"}
    assert all(reason in rows[name]["psi_reason"] for name, reason in reasons.items())
    assert len({row["feedback"] for row in rows.values()}) == len(rows)
    assert "expected" in (directory.parent / rows["half"]["feedback"]).read_text(encoding="utf-8")
    assert sorted(directory.rglob("*")) == before and not list(directory.parent.rglob("escaped.py"))


def test_memorised_outputs_fail(directory):
    table = {
        f"{c.inputs['X'].sum():.6f}{c.inputs['truth'].tolist()}{c.inputs['order'].tolist()}"
        f"{c.inputs['n_plus']}": (c.expected["psi"].tolist())
        for c in KEYS["psi"].get_cases(0)
    }
    key = "f'{X.sum():.6f}{self.rankingoutput.ranking}{Y.ranking}{Y.nbPlus}'"
    write_file(directory / "a.py", build_answer(psi=f"        return {table}.get({key}, X[0])"))
    assert get_scores(grade_and_read_rows(directory, "--trusted", "--seed", 0)) == {"a": 1}
    other = shutil.copytree(directory, directory.parent / "other/class")  # draws a new seed
    assert get_scores(grade_and_read_rows(other, "--trusted")) == {"a": 0.5}


def test_earlier_grades_and_other_spreadsheets_are_kept(directory):
    write_file(directory / "a.py", "")
    out = directory.parent / "grades.csv"
    out.write_text("name,exam\n")
    assert run_grade(directory, "--trusted") == 2 and out.read_text() == "name,exam\n"
    out.unlink()
    grade_and_read_rows(directory, "--trusted")
    out.write_bytes(edits := out.read_bytes() + b"late,0.9")
    for _ in range(3):
        grade_and_read_rows(directory, "--trusted")
    assert edits in [path.read_bytes() for path in directory.parent.rglob("grades.csv")]


def test_an_archive_past_the_limit_is_refused(directory):
    write_file(directory / "a.zip", {"ranking.py": bytes(discovery.MAX_CODE_BYTES + 1)})
    assert "limit" in grade_and_read_rows(directory, "--trusted")["a"]["psi_reason"]


def test_names_are_not_parsed_as_formulas():
    for name in ("=cmd()", "+1", "-a", "@b", " =1", "\t1", "007", "1e5", "3-4", "TRUE"):
        assert escape_cell(name) == f"'{name}"
    assert [escape_cell(name) for name in ("Zoé", "21304567", "a=b")] == ["Zoé", "21304567", "a=b"]


def test_the_answer_is_found_among_other_files(directory):
    warm_up = replace_all(
        LAB.template, '    raise NotImplementedError("ground_truth")', GROUND_TRUTH
    )
    submissions = {
        "main/tp.py": CORRECT_CODE,
        "main/main.py": "from tp import SRanking",
        "plots/tp.ipynb": build_notebook(LAB.template, CORRECT_CODE),
        "plots/plots.py": "from tp_ranking import SRanking",
        "both/ranking.py": warm_up,
        "both/ranking.ipynb": build_notebook(CORRECT_CODE),
        "data/ranking.py": CORRECT_CODE,
        "data/data.zip": "cut",
    }
    for name, content in submissions.items():
        write_file(directory / name, content)
    assert list(get_scores(grade_and_read_rows(directory, "--trusted")).values()) == [1] * 4


def build_tar(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, text in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


@pytest.mark.slow
def test_best_candidate_file_is_graded(directory, capsys):
    draft = build_answer(psi="        return X[0]")
    comments = "".join(f"# {line}\n" for line in LAB.template.splitlines())
    clone = {
        f"tp-labs/{path.relative_to(ROOT).as_posix()}": path.read_bytes()
        for name in ("tp_common", "tp_ranking", "tests")
        for path in (ROOT / name).rglob("*.py")
    }
    old_cell = {
        "cell_type": "code",
        "input": CORRECT_CODE.splitlines(True),
        "outputs": [],
        "language": "python",
    }
    version_3 = {"nbformat": 3, "nbformat_minor": 0, "metadata": {}}
    submissions = {
        "comments/ranking.py": comments + CORRECT_CODE,
        "comments/draft.py": draft,
        "clone.zip": clone | {"tp-labs/mylab/ranking.py": CORRECT_CODE},
        "copy/ranking.py": draft,
        "copy/ranking (1).py": CORRECT_CODE,
        "packed.tar.gz": build_tar({"./tp/ranking.py": CORRECT_CODE}),
        "heavy.zip": {"ranking.py": CORRECT_CODE, "data.zip": bytes(discovery.MAX_CODE_BYTES + 1)},
        "old.ipynb": json.dumps(version_3 | {"worksheets": [{"cells": [old_cell]}]}),
        "mailed.py.txt": CORRECT_CODE,
        "package/ranking.py": replace_all(
            CORRECT["loops"], "total = 0", "from lib.tools import total"
        ),
        "package/lib/tools.py": "total = 0\nwhile True: pass",
    }
    for name, content in submissions.items():
        write_file(directory / name, content)
    rows = grade_and_read_rows(directory, "--trusted")
    assert set(get_scores(rows).values()) == {1} and len(rows) == 8
    assert rows["copy"]["file"] == "ranking (1).py" and "mylab" in rows["clone"]["file"]
    flagged = [
        line.split(": ")[1] for line in capsys.readouterr().out.splitlines() if "review" in line
    ]
    assert flagged == ["comments", "copy"]


def test_tasks_split_across_files_are_combined(directory):
    cut = VECTORISED.index("def log_likelihood")
    write_file(directory / "a/gauss.py", VECTORISED[:cut])
    write_file(directory / "a/logistic.py", "import numpy as np\n" + VECTORISED[cut:])
    assert get_scores(grade_and_read_rows(directory, "--trusted", package="tp_tme8")) == {"a": 1}


def test_technical_failures_are_flagged_with_their_cause(directory, capsys):
    write_file(directory / "deflate64.zip", {"ranking.py": CORRECT_CODE})
    content = bytearray((directory / "deflate64.zip").read_bytes())
    content[8] = content[content.rindex(b"PK\x01\x02") + 10] = 9
    submissions = {
        "deflate64.zip": (bytes(content), "Deflate64"),
        "rar.rar": (b"Rar!\x1a\x07\x00", "RAR"),
        "seven.7z": (b"7z\xbc\xaf\x27\x1c", "7-Zip"),
        "slow.py": (build_answer(psi="        while True: pass"), "time limit"),
        "stubs.py": (LAB.template, "No task is started"),
        "theirs.py": ((ROOT / "tp_ranking/sranking.py").read_bytes(), "file of the package"),
        "typo.py": (build_answer(psi="        return (X"), "SyntaxError"),
    }
    for name, (content, _) in submissions.items():
        write_file(directory / name, content)
    write_file(directory / "wrong.py", build_answer(psi="        return X[0]"))
    grade_and_read_rows(directory, "--trusted", "--timeout", 2)
    listed = [line for line in capsys.readouterr().out.splitlines() if "Needs review" in line]
    for line, (name, (_, cause)) in zip(listed, submissions.items(), strict=True):
        assert name.partition(".")[0] in line and cause in line


def test_a_report_past_the_limit_is_flagged_even_if_the_code_passes(directory, monkeypatch):
    monkeypatch.setattr("tp_course.grading.inputs.archives._MAX_TOTAL_REPORT_BYTES", 3)
    write_file(directory / "a.zip", {"ranking.py": CORRECT_CODE, "report.pdf": "%PDF"})
    assert "report.pdf exceeds" in grade_and_read_rows(directory, "--trusted")["a"]["review"]


def test_a_correct_answer_passes_within_the_memory_of_gradescope(directory):
    write_file(directory / "a.py", CORRECT_CODE)
    assert get_scores(grade_and_read_rows(directory, "--trusted", "--memory", 576)) == {"a": 1}
