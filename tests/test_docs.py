"""The examples in the manual and in docstrings run, and the manual's links lead somewhere."""

import doctest
import re
from importlib import import_module

import pytest

from tests.helpers import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = {
    page.name: blocks
    for page in PAGES
    if (blocks := re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S))
}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): text
    for path in sorted(ROOT.glob("tp_*/**/*.py"))
    if ">>>" in (text := path.read_text("utf-8"))
}


@pytest.mark.slow
@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_in_the_manual(page, backend):
    """A page's examples build on each other, and hold their own assertions."""
    namespace = {}
    for block in EXAMPLES[page]:
        if backend == "keras" or "import keras" not in block:
            exec(compile(block, page, "exec"), namespace)
    assert "X" in namespace


@pytest.mark.parametrize("name", MODULES)
def test_examples_in_docstrings(name, request):
    if "import keras" in MODULES[name]:
        request.getfixturevalue("keras")
    failed, attempted = doctest.testmod(import_module(name))
    assert attempted and not failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = (page.parent / (file or page.name)).read_text("utf-8")
        titles = re.findall(r"^#+ (.*)", re.sub(r"[`.,']", "", target.lower()), re.M)
        assert not anchor or anchor in [title.replace(" ", "-") for title in titles]
