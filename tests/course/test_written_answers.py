"""Written answers are extracted wherever students put them, and no other text is."""

import json
import re
import zipfile
from dataclasses import replace
from pathlib import PurePosixPath

import pytest

from tests.helpers import ROOT
from tests.ranking.answers import CORRECT
from tp_common.exercise.discovery import find_candidate_answers
from tp_common.i18n import get_language, use_language
from tp_course import lesson
from tp_course.grading.inputs.written_answers import extract_written_answers
from tp_ranking.exercise import LAB
from tp_tme8.exercise import LAB as USPS

TEXT = "It ranks by a score, so no threshold matters."
LABEL = r"\*\*(Answer|Réponse) 1\.\*\*"


@pytest.fixture(params=["en", "fr"], autouse=True)
def language(request):
    with use_language(request.param):
        yield


def extract_answers(files, lab=LAB):
    files = {PurePosixPath(name): text.encode() for name, text in files.items()}
    return extract_written_answers(lab, find_candidate_answers(lab, files, []), files)


@pytest.mark.parametrize("heading", ["## Question 1\n", "Q1) ", "**Réponse 1 :** "])
def test_only_this_labs_answers_are_taken_and_none_is_truncated(heading):
    files = {
        "a.py": CORRECT["fast"],
        "a_tme8.md": "Answer 2. Other",
        "notes.md": heading + 200 * TEXT,
    }
    assert extract_answers(files) == {"1": 200 * TEXT}


@pytest.fixture(params=["current", "reworded", "0.2"])
def read_lesson(request, language, tmp_path):
    """Return a function from a lab and a file suffix to the text of that form of the lesson."""

    def read(lab, suffix):
        if request.param == "0.2":
            path = f"{lab.stem}-{get_language()}/{lab.stem}{suffix}"
            return zipfile.Path(ROOT / "tests/stored/0.2/lessons.zip", path).read_text("utf-8")
        if request.param == "reworded":
            handout = (lab.directory / "handout.md").read_text("utf-8")
            handout = re.sub(
                r"^(#+ |> \S+ \S+ |(?=[A-Z]\w+ ))", r"\1Reworded ", handout, flags=re.M
            )
            (tmp_path / "handout.md").write_text(handout, "utf-8")
            (tmp_path / "template.py").write_text(lab.template, "utf-8")
            lab = replace(lab, directory=tmp_path)
        forms = {
            ".py": lesson.render_script,
            ".ipynb": lesson.render_notebook,
            "_handout.md": lesson.render_handout,
        }
        return forms[suffix](lab)

    return read


@pytest.mark.parametrize("lab", [LAB, USPS])
@pytest.mark.parametrize("suffix", [".py", ".ipynb"])
def test_every_answer_is_extracted_exactly(lab, suffix, read_lesson):
    text = re.sub(r"\*\*\w+ (\d)\.\*\*(?! )", r"\g<0> Text \1.", read_lesson(lab, suffix))
    assert extract_answers({f"a{suffix}": text}, lab) == {
        number: f"Text {number}." for number in "12345"
    }


def test_a_marked_answer_continues_after_code():
    script = re.sub(LABEL, r"\g<0> Before.\nprint(1)\n# After.", lesson.render_script(LAB))
    assert extract_answers({"a.py": script}) == {"1": "Before.\nAfter."}


def test_a_marked_answer_of_the_other_lab_is_ignored():
    other_lab = re.sub(LABEL, rf"\g<0> {TEXT}", lesson.render_script(USPS))
    assert extract_answers({"ranking.py": lesson.render_script(LAB), "tme8.py": other_lab}) == {}


@pytest.mark.parametrize("lab", [LAB, USPS])
def test_an_untouched_lesson_holds_no_answer(lab, read_lesson):
    script = read_lesson(lab, ".py")
    exported = re.sub(r"# %%.*", "# In[3]:", script)
    for name, text in {
        "a.py": script,
        "a.py.txt": script,
        "exported.py": exported,
        "a.ipynb": read_lesson(lab, ".ipynb"),
    }.items():
        assert (
            extract_answers({name: text, "handout.md": read_lesson(lab, "_handout.md")}, lab) == {}
        )


@pytest.mark.parametrize("name", ["a.py", "a.py.txt"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (LABEL, rf"\g<0> {TEXT}"),
        (LABEL, rf"\g<0>\n# {TEXT}"),
        (LABEL, rf"\g<0>\n{TEXT}"),
        (LABEL, rf'\g<0>\n"""{TEXT}"""'),
        (LABEL, TEXT),
        (rf"\n+# %% \[markdown\]\n# {LABEL}", rf"\n# {TEXT}\g<0>"),
    ],
    ids=["same line", "comment", "no #", "string", "over the label", "above the label"],
)
def test_answers_in_a_script(name, old, new, read_lesson):
    assert extract_answers({name: re.sub(old, new, read_lesson(LAB, ".py"))}) == {"1": TEXT}


@pytest.mark.parametrize("new", [rf"\g<0> {TEXT}", TEXT])
@pytest.mark.parametrize("beside", [{}, {"ranking.py": CORRECT["fast"]}], ids=["alone", "beside"])
def test_answers_in_a_notebook(new, beside, read_lesson):
    content = json.loads(read_lesson(LAB, ".ipynb"))
    for cell in content["cells"]:
        cell["source"] = re.sub(LABEL, new, "".join(cell["source"]))
    assert extract_answers({"ranking.ipynb": json.dumps(content), **beside}) == {"1": TEXT}


def test_an_answer_of_several_paragraphs_is_kept_whole():
    script = re.sub(
        LABEL, r"\g<0> The top\n# of the list.\n#\n# Really.", lesson.render_script(LAB)
    )
    assert extract_answers({"a.py": script}) == {"1": "The top\nof the list.\n\nReally."}
