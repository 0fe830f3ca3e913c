"""``python -m tests.write_answers DIRECTORY``: correct answers, for the scripts in .ci/.

``LAB.py`` holds the definitions alone, and ``LAB_lesson.py`` the completed French lesson.
"""

import ast
import re
import sys
from pathlib import Path

from tests.ranking.answers import CORRECT
from tests.tme8.answers import VECTORISED
from tp_common.i18n import use_language
from tp_course import lesson
from tp_ranking.exercise import LAB as RANKING_LAB
from tp_tme8.exercise import LAB as USPS_LAB

ANSWERS = {"ranking": CORRECT["fast"], "tme8": VECTORISED}


def fill_stubs(code, stem, answer=None):
    """Replace each stub in `code` by the definition from the correct answer."""
    for node in ast.parse(answer or ANSWERS[stem]).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            pattern = rf"^(def|class) {node.name}\b.*?raise NotImplementedError\S*$(?!\n\n    def)"
            code = re.sub(pattern, lambda _, n=node: ast.unparse(n), code, flags=re.S | re.M)
    return code


if __name__ == "__main__":
    for lab in (RANKING_LAB, USPS_LAB):
        with use_language("fr"):
            completed_lesson = fill_stubs(lesson.render_script(lab), lab.stem)
        Path(sys.argv[1], f"{lab.stem}.py").write_text(ANSWERS[lab.stem], "utf-8")
        Path(sys.argv[1], f"{lab.stem}_lesson.py").write_text(completed_lesson, "utf-8")
