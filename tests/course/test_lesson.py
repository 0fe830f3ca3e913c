"""The lessons, their French translation, and the student edition."""

import ast
import importlib.metadata
import json
import re
import shutil
import sys
from importlib import import_module
from string import Formatter

import pytest
from babel.messages.pofile import read_po
from packaging.requirements import Requirement

from tests.course.leaks import SOLUTIONS, find_solution_sources, find_solving_functions
from tests.helpers import ROOT, find_imports, replace_all, run_main, run_python, skip_unavailable
from tests.ranking.answers import CORRECT, LAI, PSI, build_answer
from tests.ranking.test_exercise import LAI_MISTAKES, PSI_MISTAKES
from tests.tme8.answers import LOOPS, VECTORISED
from tests.tme8.test_exercise import GRADIENT, GUARDED, MISTAKES
from tests.write_answers import ANSWERS, fill_stubs
from tp_common.exercise.source import read_source
from tp_common.exercise.worker import PACKAGES
from tp_common.i18n import use_language
from tp_course import cli, lesson
from tp_course.grading.migrations import get_mistake_hint
from tp_course.release.message_catalog import CATALOG_PATH, extract_messages
from tp_course.release.student_edition import extract_lesson_messages
from tp_course.release.wheel_builder import read_package_files
from tp_ranking.exercise import LAB
from tp_tme8.exercise import LAB as USPS_LAB

FOR_EACH_LAB = pytest.mark.parametrize("lab", [LAB, USPS_LAB], ids=list(ANSWERS))


def run_exercise(lab, *arguments):
    return run_main(lambda argv: cli.main(lab.package, argv), *arguments)


def test_every_message_has_its_french_with_the_same_fields():
    expected = (
        extract_messages(read_package_files())
        | extract_lesson_messages(LAB)
        | extract_lesson_messages(USPS_LAB)
    )
    with (ROOT / CATALOG_PATH).open("rb") as file:
        french = {entry.id: entry.string for entry in read_po(file) if entry.id and entry.string}
    assert (sorted(expected - french.keys()), sorted(french.keys() - expected)) == ([], [])
    for message in extract_messages(read_package_files()):
        fields = [
            sorted((name, form) for _, name, form, _ in Formatter().parse(text) if name is not None)
            for text in (message, french[message])
        ]
        assert fields[0] == fields[1], message


@pytest.mark.parametrize(
    ("settings", "word"),
    [
        ({"LC_MESSAGES": "fr_FR.UTF-8"}, "Tâche"),
        ({"LC_MESSAGES": "fr_FR", "TP_LANG": "en"}, "Task"),
    ],
)
def test_the_language_follows_the_locale(tmp_path, settings, word):
    run_python("-m", "tp_tme8.exercise", "start", tmp_path, **settings)
    assert f'"""{word} reject' in (tmp_path / "tme8.py").read_text("utf-8")


@pytest.mark.slow
def test_exercise_directory_records_its_language(tmp_path):
    assert run_exercise(LAB, "start", tmp_path, "--lang", "fr") == 0
    (tmp_path / "ranking.py").write_text(
        build_answer(replace_all(PSI["loops"], "else -1", "else 0"))
    )
    printed = run_python("-m", "pytest", cwd=tmp_path, PYTHONUTF8="1").stdout
    assert "Indice : y_ij vaut ici 0 ou 1" in printed and "Ensuite : corrigez psi" in printed
    run_exercise(LAB, "start", tmp_path, "--notebook")
    assert "Réponse 1." in (tmp_path / "ranking.ipynb").read_text("utf-8")


@FOR_EACH_LAB
@pytest.mark.parametrize("language", ["en", "fr"])
def test_the_script_and_the_notebook_hold_the_same_code_as_the_template(lab, language):
    def extract_definitions(text):
        tree = ast.parse(text)
        definitions = [n for n in tree.body if isinstance(n, ast.FunctionDef | ast.ClassDef)]
        return sorted(re.sub(r'(?s)""".*?"""', "", ast.unparse(node)) for node in definitions)

    with use_language(language):
        script, notebook = (
            lesson.render_script(lab),
            read_source("a.ipynb", lesson.render_notebook(lab).encode()),
        )
    assert (
        extract_definitions(script)
        == extract_definitions(notebook.text)
        == extract_definitions(lab.template)
    )


@FOR_EACH_LAB
def test_every_mistake_id_has_a_hint(lab):
    keys = import_module(f"{lab.package}.exercise.key").KEYS.values()
    solutions = [
        solution for key in keys for solution in key.get_diagnostic_cases(0).incorrect_solutions
    ]
    used_ids = {mistake_id for solution in solutions for mistake_id in solution.mistake_ids}
    stored_ids = json.loads((ROOT / "tp_course/grading/format_1_mistakes.json").read_bytes())
    assert used_ids and used_ids <= set(lab.mistake_hints)
    assert all(get_mistake_hint(lab, id_) for id_ in stored_ids[lab.package].values())


@pytest.fixture(scope="module")
def edition(tmp_path_factory):
    """The directory in which the student edition lies unpacked. Python finds it there first."""
    directory = tmp_path_factory.mktemp("edition")
    assert run_exercise(LAB, "release", directory / "release") == 0
    assert run_exercise(LAB, "release", directory / "release") == 2
    (wheel,) = (directory / "release").glob("*.whl")
    shutil.unpack_archive(wheel, directory / "site", "zip")
    return directory / "site"


@pytest.mark.slow
def test_the_edition_holds_no_solution_and_no_answer(edition):
    files = [
        path for path in edition.rglob("*") if path.is_file() and "__pycache__" not in path.parts
    ]
    text = " ".join(
        " ".join(p.read_text("utf-8").split()) for p in files if p.suffix in (".py", ".po", ".md")
    )
    for package in ("tp_ranking", "tp_tme8"):
        for explanation in import_module(f"{package}.lab.explanations").EXPLANATIONS.values():
            assert explanation[:30] not in text
    assert "granuleuses" not in text and "Indice" in text
    assert find_solution_sources(edition) == find_solving_functions(edition) == []
    for path in (path for path in files if path.suffix == ".pickle"):
        assert b"cloudpickle" not in path.read_bytes() and b"reference" not in path.read_bytes()


@pytest.mark.slow
def test_the_leak_detectors_find_the_solutions_of_the_full_package():
    assert len(find_solution_sources(ROOT)) == len(SOLUTIONS)
    solved_tasks = {task for _function, task in find_solving_functions(ROOT)}
    scored_tasks = {task.name for task in (*LAB.tasks, *USPS_LAB.tasks) if task.scored}
    assert solved_tasks >= scored_tasks - {"generate"}


@pytest.mark.slow
def test_the_edition_requires_exactly_what_it_imports(edition):
    (metadata,) = importlib.metadata.distributions(path=[str(edition)])
    required = {Requirement(line).name for line in metadata.requires}
    imported = {name.split(".")[0] for path in edition.rglob("*.py") for name in find_imports(path)}
    aliases = {"bs4": "beautifulsoup4", "PIL": "pillow", "sklearn": "scikit-learn"}
    aliases |= {"markdown_it": "markdown-it-py", "mdit_py_plugins": "mdit-py-plugins"}
    libraries = imported - sys.stdlib_module_names - set(PACKAGES)
    assert required == {aliases.get(name, name).lower() for name in libraries} | {"tensorflow"}


CHECK_SCRIPT = """
import json, sys, tp_common
from importlib import import_module
from tp_common.exercise.checker import Checker
from tp_common.exercise.source import read_source
from tp_common.exercise.spec import Limits
verdicts = []
for package, tasks, code in json.load(open(sys.argv[1])):
    lab = import_module(package + ".exercise").LAB
    with Checker(lab, read_source("a.py", code.encode()), limits=Limits(3)) as checker:
        results = [checker.check_task(lab.get_task(task)) for task in tasks]
    verdicts.append([(r.status, r.reason, r.hint) for r in results])
print(json.dumps([tp_common.__file__, verdicts]))
"""


def check_answers(answers, site, tmp_path):
    (tmp_path / "answers.json").write_text(json.dumps(answers))
    run = run_python("-c", CHECK_SCRIPT, tmp_path / "answers.json", cwd=site)
    assert run.returncode == 0, run.stderr
    origin, verdicts = json.loads(run.stdout)
    assert origin.startswith(str(site))
    return verdicts


@pytest.mark.slow
def test_the_edition_gives_the_same_verdicts_and_hints(edition, tmp_path):
    def list_task_names(lab):
        return [task.name for task in lab.tasks]

    uses_psi = build_answer(
        "        raise NotImplementedError", "        self.psi(X, Y)" + LAI["table"]
    )
    incomplete = replace_all(
        VECTORISED, GUARDED, "return None", GRADIENT, "raise NotImplementedError"
    )
    no_ascent = replace_all(VECTORISED, "    L = [", "    raise NotImplementedError\n    L = [")
    answers = [
        ("tp_ranking", list_task_names(LAB), code)
        for code in (CORRECT["fast"], CORRECT["float32"], uses_psi)
    ]
    answers += [("tp_ranking", ["psi", "lai"], code) for code in CORRECT.values()]
    answers += [
        ("tp_ranking", ["psi"], build_answer(replace_all(PSI["loops"], *c)))
        for c in PSI_MISTAKES.values()
    ]
    answers += [
        ("tp_ranking", ["lai"], build_answer(lai=replace_all(LAI["table"], *c)))
        for _, c in LAI_MISTAKES
    ]
    answers += [
        ("tp_tme8", list_task_names(USPS_LAB), code)
        for code in (VECTORISED, LOOPS, incomplete, no_ascent)
    ]
    answers += [("tp_tme8", [task], replace_all(VECTORISED, *c)) for task, _, *c in MISTAKES]
    assert check_answers(answers, edition, tmp_path) == check_answers(answers, ROOT, tmp_path)


@pytest.mark.slow
def test_no_file_of_the_edition_passes_a_task(edition, tmp_path):
    answers = [
        (lab.package, tasks, text)
        for path in edition.rglob("*.py")
        for text in [path.read_text("utf-8")]
        for lab in (LAB, USPS_LAB)
        if (tasks := [task.name for task in lab.tasks if f"def {task.name}(" in text])
    ]
    answers += [("tp_ranking", ["psi", "lai"], "from tp_ranking import *")]
    answers += [("tp_tme8", ["learnGauss", "logpobs", "reject"], "from tp_tme8 import *")]
    statuses = [
        verdict[0] for verdicts in check_answers(answers, edition, tmp_path) for verdict in verdicts
    ]
    assert len(statuses) > 15 and not {"passed", "edge case"} & set(statuses)


@FOR_EACH_LAB
@pytest.mark.slow
def test_completed_notebook_runs_in_the_edition(lab, edition, usps, tmp_path, monkeypatch):
    try:
        import nbclient
        import nbformat
    except ImportError:
        skip_unavailable("needs nbclient")
    monkeypatch.setenv("PYTHONPATH", str(edition))
    monkeypatch.delenv("MPLBACKEND")
    run_python(
        "-m", f"{lab.package}.exercise", "start", ".", "--notebook", "--lang", "fr", cwd=tmp_path
    )
    path = tmp_path / f"{lab.stem}.ipynb"
    notebook = nbformat.reads(path.read_text("utf-8"), 4)
    nbformat.validate(notebook)
    for cell in notebook.cells:
        cell.source = fill_stubs(cell.source, lab.stem)
    nbformat.write(notebook, path)
    nbclient.execute(notebook, cwd=str(tmp_path))
    outputs = json.dumps([cell.get("outputs") for cell in notebook.cells], ensure_ascii=False)
    assert outputs.count("image/png") >= 8 and "Remarque" not in outputs
    assert re.search(r"réussies : (\d) sur \1 ", outputs) and "faux" not in outputs

    (line,) = re.findall(r"```sh\npython (.*)", lesson.render_handout(lab))
    run = run_python(*line.split(), "--backend", "numpy", "--out", "out", cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert '<html lang="fr">' in page and "pourquoi" not in page
    models = json.loads((tmp_path / "out/results.json").read_text())["models"]
    number, expected = ("test_ap", 0.8) if lab is LAB else ("test_accuracy", 0.9)
    assert models["logistic"][number] == pytest.approx(expected, abs=0.01)
    assert run_python("-m", f"{lab.package}.run", cwd=tmp_path).returncode == 2
