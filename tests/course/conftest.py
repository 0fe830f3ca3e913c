"""Fixtures of the grading tests."""

import pytest

from tests.course.term import Term, check_by_marker
from tp_course.grading import parallel


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "class").mkdir()
    return tmp_path / "class"


@pytest.fixture
def term(tmp_path, monkeypatch, capsys):
    """An empty gradebook, whose submissions are judged by `check_by_marker`."""
    monkeypatch.setattr(parallel, "_check_versions", check_by_marker)
    monkeypatch.setattr(parallel, "read_package_files", dict)
    return Term(tmp_path, capsys)
