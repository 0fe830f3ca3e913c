"""Fixtures of the grading tests."""

import pytest


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "class").mkdir()
    return tmp_path / "class"
